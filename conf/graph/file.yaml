# A graph from a file, an archive or a folder; see docs/graph-files.md. null means "work it out".
target: gcnbench.graphs.readers:read_graph
generated: false
path: null
separator: null  # comma, semicolon, tab, space, pipe, or one punctuation mark
header: null  # whether the first row names the columns
columns: null  # FROM:TO or FROM:TO:WEIGHT, by name or by number from 1; rows for 2 x E
skip_lines: 0
comments: null  # whether #word begins a comment
names: false  # take every id as it is written
decimal: null  # point or comma
bipartite: false  # each of the two columns has ids of its own
member: null  # the file in an archive, the array in an NPZ, or the split of an OGB folder
max_expanded: null  # the most to unpack; null is 100 times the packed size, and at least 128MiB
max_isolated: 10000000  # how far a declared size may exceed what the entries can use

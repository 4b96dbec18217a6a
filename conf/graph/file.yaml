# A graph from a file, an archive or a folder; see docs/graph-files.md.
target: gcnbench.graphs.readers:read_graph
_keys_: gcnbench.graphs.readers.options:Options
generated: false
path: null

"""How a table is laid out as text, be it of edges, of nodes or a matrix.

sample.py reads the first lines, with their comments (comments.py) and separator (separators.py).
header.py finds the titles and the header among them, by the clues that edges or nodes give. A
matrix shows by its values (matrix.py).
"""

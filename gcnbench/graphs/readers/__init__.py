"""`graph=file`: graphs from the files that people have. docs/graph-files.md gives the rules."""

from gcnbench.graphs.readers.dispatch import read_graph

__all__ = ["read_graph"]

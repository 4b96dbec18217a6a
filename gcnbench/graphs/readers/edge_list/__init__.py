"""Edge lists as people save them. The top of a file gives its layout; the rest is held to it."""

from gcnbench.graphs.readers.edge_list.reader import read_edge_list

__all__ = ["read_edge_list"]

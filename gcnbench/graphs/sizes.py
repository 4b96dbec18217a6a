"""How large a graph can be."""

MAX_NODES = 2**31 - 1  # node numbers are int32; edge offsets are int64


def pairs(nodes: int) -> int:
    return nodes * (nodes - 1) // 2

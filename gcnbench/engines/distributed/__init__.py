"""`engine=distributed`: one graph, with its rows divided among several processes."""

from gcnbench.distributed.rank.engine import DistributedEngine

__all__ = ["DistributedEngine"]

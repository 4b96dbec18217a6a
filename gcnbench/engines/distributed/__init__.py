"""`engine=distributed`: one graph, with its rows divided among several processes."""

from gcnbench.engines.distributed.engine import DistributedEngine

__all__ = ["DistributedEngine"]

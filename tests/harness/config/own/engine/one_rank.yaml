target: gcnbench.engines.distributed:DistributedEngine

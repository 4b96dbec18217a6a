target: gcnbench.engines.distributed:DistributedEngine
workers: 3.0

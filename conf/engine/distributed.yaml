target: gcnbench.engines.distributed:DistributedEngine
cuda_target: gcnbench.engines.distributed.cuda:DistributedCudaEngine
cuda_install: pip install triton
workers: 2

target: gcnbench.engines.distributed:DistributedEngine
_keys_: gcnbench.harness.case:DistributedOptions
_ranks_: ${.workers}
_variants_:
  cuda:
    unless: {device: cpu}
    target: gcnbench.engines.distributed.cuda:DistributedCudaEngine
    install: pip install triton

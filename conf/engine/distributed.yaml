target: gcnbench.engines.distributed:DistributedEngine
_keys_: gcnbench.harness.case:DistributedOptions
_ranks_: ${.workers}
# Freed arrays go back to the kernel at once. Left to itself, glibc keeps those of up to 32 MiB,
# which can nearly double a rank's peak. Huge pages make it cheaper to take them anew.
env:
  MALLOC_MMAP_THRESHOLD_: 1048576
  THP_MEM_ALLOC_ENABLE: 1
_variants_:
  cuda:
    unless: {device: cpu}
    target: gcnbench.engines.distributed.cuda:DistributedCudaEngine
    install: pip install triton

# Every peer gets huge pages, as fused does. NumPy asks for them by itself.
THP_MEM_ALLOC_ENABLE: 1
# With huge pages alone, glibc returns mid-sized tensors to the kernel after each use, which can
# make an epoch four times slower. These two keep them for reuse.
MALLOC_MMAP_THRESHOLD_: 33554432
MALLOC_TRIM_THRESHOLD_: 268435456

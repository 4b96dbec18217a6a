defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.torch_bag:BagTorchEngine
_keys_: gcnbench.engines.keys:TorchOptions
# Never return memory to the kernel: no page faults, at the price of a higher peak.
env:
  MALLOC_MMAP_MAX_: 0
  MALLOC_TRIM_THRESHOLD_: 1099511627776

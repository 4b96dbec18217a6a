defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.torch_tuned:TunedTorchEngine
_keys_: gcnbench.engines.keys:TorchOptions
_variants_:
  cuda:
    unless: {device: cpu}
    target: gcnbench.engines.torch_tuned_cuda:TunedCudaEngine

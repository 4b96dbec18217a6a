defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.torch_plain:TorchEngine
_keys_: gcnbench.engines.keys:TorchOptions

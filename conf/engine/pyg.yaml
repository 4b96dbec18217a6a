defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.pyg:PygEngine
_keys_: gcnbench.engines.keys:TorchOptions
install: pip install torch-geometric

defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.pyg:PygEngine
install: pip install torch-geometric

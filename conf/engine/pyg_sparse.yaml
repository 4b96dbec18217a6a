defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.pyg:PygSparseEngine
install: pip install torch-geometric

defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.scipy_manual:ScipyEngine

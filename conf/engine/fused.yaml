# The models that run through torch get the allocator that the peers get.
defaults:
  - /allocator@torch_env: peer
  - _self_

target: gcnbench.engines.fused:FusedEngine
cuda_target: gcnbench.engines.fused_cuda:FusedCudaEngine
cuda_install: pip install triton

defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.torch_tuned:TunedTorchEngine
cuda_target: gcnbench.engines.torch_tuned_cuda:TunedCudaEngine

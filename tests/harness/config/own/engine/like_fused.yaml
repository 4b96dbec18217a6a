defaults: [fused, _self_]
cuda_target: mine:CudaEngine
torch_env: {LEVEL: 1}

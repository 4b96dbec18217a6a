target: mine:Engine
cuda_target: mine:CudaEngine
cuda_install: pip install mine
torch_env: {LEVEL: 1, SHARED: torch}
env: {SHARED: own}
workers: many
ranks: 7

# @package _global_
# More and more layers, up to where memory runs out.
hydra:
  sweeper:
    params:
      model.layers: 1,2,4,8,16,32
      engine: fused,torch_tuned
graph:
  nodes: 200_000
  features: 32
model:
  hidden: 64
train:
  warmup: 1
  seconds: 1
limits:
  memory: 1GiB

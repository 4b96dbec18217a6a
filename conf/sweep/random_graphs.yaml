# @package _global_
# Size and density, up to where memory runs out. torch_bag is the fastest peer on this model.
hydra:
  sweeper:
    params:
      graph.nodes: 5000,50_000,500_000,5_000_000
      graph.edges_per_node: 2,8,32
      engine: fused,torch_bag,torch
also_on_gpu: [torch]
train:
  warmup: 1
  seconds: 1
limits:
  memory: 4GiB

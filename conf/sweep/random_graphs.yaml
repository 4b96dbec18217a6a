# @package _global_
# Size and density, up to where memory runs out.
hydra:
  sweeper:
    params:
      graph.nodes: 500,5000,50_000,500_000,5_000_000
      graph.edges_per_node: 2,8,32
      engine: fused,torch
also_on_gpu: [torch]
train:
  seconds: 2
limits:
  memory: 4GiB

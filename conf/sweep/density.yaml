# @package _global_
# More and more edges on the same nodes.
hydra:
  sweeper:
    params:
      graph.edges_per_node: 1,4,16,64,256
      engine: fused,torch
also_on_gpu: [torch]
graph:
  nodes: 20_000
train:
  seconds: 2

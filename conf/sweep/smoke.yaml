# @package _global_
# A quick check of an installation.
hydra:
  sweeper:
    params:
      graph.nodes: 500,5000
      engine: fused,torch
train:
  epochs: 10

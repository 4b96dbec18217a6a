# @package _global_
# Every generator at equal size, on the paper's model.
hydra:
  sweeper:
    params:
      graph: random,power_law,rmat,small_world,blocks
      graph.nodes: 5000,50_000,500_000
      engine: fused,torch_tuned
graph:
  features: 0
  classes: 2
  labels: random
  train_share: 1
train:
  seconds: 1
report:
  baseline: torch_tuned

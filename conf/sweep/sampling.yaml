# @package _global_
# Full-batch training beside mini-batches, under one memory limit.
hydra:
  sweeper:
    params:
      graph: blocks
      model: gcn,fastgcn,sage,sage_sampled
      graph.nodes: 10_000,100_000,1_000_000
      engine: torch_tuned
graph:
  edges_per_node: 4
  train_share: 0.05
model:
  hidden: 128
train:
  epochs: 30
  warmup: 1
  seconds: 3
limits:
  memory: 768MiB

# @package _global_
# Every full-batch model, up to where memory runs out.
hydra:
  sweeper:
    params:
      model: gcn,mlp,sgc,first_order_term,single_parameter,first_order,chebyshev,sage,gin,gat
      graph.nodes: 10_000,100_000,1_000_000,3_000_000
graph:
  edges_per_node: 4
  features: 32
  classes: 4
  labels: random
train:
  warmup: 1
  seconds: 1
limits:
  memory: 1GiB

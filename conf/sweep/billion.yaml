# @package _global_
# Figure 2 of Kipf & Welling 2017 continued: at its 2 edges per node, and at as many as give a billion.
hydra:
  sweeper:
    params:
      graph.nodes: 30_000,300_000,3_000_000,30_000_000
      graph.edges_per_node: 2,33.333333333333336
      engine: fused
train:
  warmup: 1
  seconds: 2
limits:
  memory: 20GiB
cache_size: 10GiB
report:
  paper: true

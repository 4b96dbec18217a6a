# @package _global_
# One graph on 1 to 4 ranks, from 100k to 1M edges.
hydra:
  sweeper:
    params:
      engine: distributed
      engine.workers: 1,2,3,4
      graph.nodes: 50_000,500_000
train:
  seconds: 3

# @package _global_
# The sizes of ogbn-papers100M. Edges and training nodes are shares, so they follow graph.nodes.
graph:
  nodes: 111_059_956
  edges_per_node: ${gcnbench.ratio:1_615_685_872,111_059_956}
  edges: null
  density: null
  features: 128
  classes: 172
  labels: random
  train_share: ${gcnbench.ratio:1_207_179,111_059_956}

# @package _global_
# The sizes of ogbn-products. Edges and training nodes are shares, so they follow graph.nodes.
graph:
  nodes: 2_449_029
  edges_per_node: ${gcnbench.ratio:61_859_140,2_449_029}
  edges: null
  density: null
  features: 100
  classes: 47
  labels: random
  train_share: ${gcnbench.ratio:196_615,2_449_029}

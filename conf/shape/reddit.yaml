# @package _global_
# The sizes of Reddit. Edges and training nodes are shares, so they follow graph.nodes.
graph:
  nodes: 232_965
  edges_per_node: ${gcnbench.ratio:57_307_946,232_965}
  edges: null
  density: null
  features: 602
  classes: 41
  labels: random
  train_share: ${gcnbench.ratio:153_431,232_965}

# @package _global_
# The sizes of Flickr. Edges and training nodes are shares, so they follow graph.nodes.
graph:
  nodes: 89_250
  edges_per_node: ${gcnbench.ratio:449_878,89_250}
  edges: null
  density: null
  features: 500
  classes: 7
  labels: random
  train_share: ${gcnbench.ratio:44_625,89_250}

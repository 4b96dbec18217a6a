# @package _global_
# The sizes of ogbn-arxiv. Edges and training nodes are shares, so they follow graph.nodes.
graph:
  nodes: 169_343
  edges_per_node: ${gcnbench.ratio:1_166_243,169_343}
  edges: null
  density: null
  features: 128
  classes: 40
  labels: random
  train_share: ${gcnbench.ratio:90_941,169_343}

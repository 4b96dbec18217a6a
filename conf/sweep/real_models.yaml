# @package _global_
# OGB's 3 x 256 models on graphs of real shapes. An engine that is not installed is `unsupported`.
hydra:
  sweeper:
    params:
      shape: flickr,arxiv
      recipe: ogb
      model: gcn,sage,gat
      engine: fused,torch_bag,pyg,dgl
train:
  epochs: 3
  warmup: 1
limits:
  memory: 8GiB

# @package _global_
# The hidden width, at 100k edges.
hydra:
  sweeper:
    params:
      model.hidden: 8,16,32,64,128,256,512
      engine: fused,torch_tuned
graph:
  nodes: 50_000
train:
  seconds: 2
report:
  baseline: torch_tuned

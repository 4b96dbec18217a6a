# @package _global_
# Accuracy against training time.
hydra:
  sweeper:
    params:
      graph: blocks,cora
      model: gcn,mlp,sgc,sage,gat,sage_sampled,fastgcn
graph:
  nodes: 30_000
  normalise_features: "${gcnbench.pick:${graph.name},{blocks:false},true}"
model:
  hidden: 16
  dropout: 0.5
train:
  epochs: 150
  warmup: 0
  seconds: 10
  weight_decay: 5e-4
  validate: true

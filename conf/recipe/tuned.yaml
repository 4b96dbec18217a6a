# @package _global_
# Luo et al. 2024, for any model. They tune depth, width, dropout and skip for each model and data
# set: these are their GCN's on Amazon Computers, and conf/study/tuned.yaml has the others.
graph:
  normalise_features: true
model:
  hidden: 512
  layers: 3
  dropout: 0.5
  input_dropout: false
  bias: true
  norm: layer
  head: true
train:
  epochs: 1000
  warmup: 0
  lr: 0.001
  weight_decay: 5e-5
  stop: best

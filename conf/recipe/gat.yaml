# @package _global_
# Veličković et al. 2018: 8 heads of 8 units, with the dropout and biases of their code.
defaults:
  - override /model: gat

graph:
  normalise_features: true
model:
  hidden: 64
  dropout: 0.6
  head_dropout: true
  bias: true
train:
  epochs: 10_000
  warmup: 0
  lr: 0.005
  weight_decay: 5e-4
  stop: patience
  patience: 100

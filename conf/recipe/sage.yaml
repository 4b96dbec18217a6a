# @package _global_
# GraphSAGE, full-batch. Its paper has no set-up for the Planetoid splits, so this follows the GCN's.
defaults:
  - override /model: sage

graph:
  normalise_features: true
model:
  hidden: 16
  dropout: 0.5
train:
  epochs: 200
  warmup: 0
  weight_decay: 5e-4
  validate: true

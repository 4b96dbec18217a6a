# @package _global_
# Kipf & Welling 2017, section 5.2, with the stopping rule of their code.
graph:
  normalise_features: true
model:
  hidden: 16
  dropout: 0.5
train:
  epochs: 200
  warmup: 0
  weight_decay: 5e-4
  decay_layers: first
  stop: window

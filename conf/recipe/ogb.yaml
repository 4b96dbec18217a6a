# @package _global_
# The full-batch example of the Open Graph Benchmark (Hu et al. 2020), for any model.
model:
  hidden: 256
  layers: 3
  dropout: 0.5
  input_dropout: false
  bias: true
  norm: batch
train:
  lr: 0.01
  weight_decay: 0

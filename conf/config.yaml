# docs/keys.md explains every key.
defaults:
  - _self_
  - graph: random
  - model: gcn
  - engine: fused

graph:
  nodes: 5000
  edges_per_node: 2
  edges: null
  density: null
  weighted: false
  features: 0
  feature_density: 1
  classes: 2
  labels: constant
  train_share: 1
  labels_per_class: null
  normalise_features: false

model:
  hidden: 32
  layers: 2
  dropout: 0

engine:
  python: null
  install: null
  env: {}

train:
  epochs: 100
  warmup: 2
  seconds: null
  lr: 0.01
  weight_decay: 0
  decay_layers: all
  validate: false
  stop: null
  patience: 10
  parts: false

device: cpu
threads: auto
seed: 0

limits:
  memory: auto
  gpu_memory: auto
  seconds: 3600
  skip_larger: true

repeats: 1
redo: false
also_on_gpu: []
save_arrays: false

name: null
out: null
data_dir: null
cache_dir: null
cache_size: 8GiB

report:
  baseline: null
  paper: false

tracking:
  enabled: true
  uri: null
  experiment: null

# `gcnbench --cfg job` prints every key with its default, and docs/keys.md explains them.
defaults:
  - gcnbench_defaults  # made from the keys' declarations, which gcnbench/harness/config/schema.py gathers
  - graph: random
  - model: gcn
  - engine: fused
  - _self_

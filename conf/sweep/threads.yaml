# @package _global_
# 1, 2, 4, ... threads, up to the usable cores, at 1M edges.
hydra:
  sweeper:
    params:
      threads: ${gcnbench.thread_counts:}
      engine: fused,torch_tuned
graph:
  nodes: 500_000
train:
  seconds: 3
report:
  baseline: torch_tuned

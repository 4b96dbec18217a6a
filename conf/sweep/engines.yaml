# @package _global_
# Every engine on the paper's workload.
hydra:
  sweeper:
    params:
      graph.nodes: 500,5000,50_000,500_000
      engine: fused,torch_tuned,torch_bag,torch,pyg,pyg_sparse,dgl,scipy
train:
  seconds: 2
report:
  baseline: torch_tuned

# @package _global_
hydra:
  sweeper:
    params:
      graph: cora
      recipe: gcn
threads: 1
study:
  target: gcnbench.studies.smoothing:run
  seeds: 5
  steps: 1024
  quick_form: [study.seeds=2, study.steps=16]

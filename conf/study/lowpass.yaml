# @package _global_
hydra:
  sweeper:
    params:
      graph: cora
      recipe: gcn
train:
  stop: null
threads: 1
study:
  target: gcnbench.studies.lowpass:run
  seeds: 5
  quick_form: [study.seeds=1, train.epochs=10]

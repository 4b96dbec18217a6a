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
  target: gcnbench.studies.cotraining:run
  seeds: 20
  quick_form: [study.seeds=2, train.epochs=10]

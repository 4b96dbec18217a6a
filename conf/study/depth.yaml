# @package _global_
hydra:
  sweeper:
    params:
      graph: cora
      recipe: gcn
model:
  inner_dropout: false
train:
  stop: null
  epochs: 400
threads: 1
study:
  target: gcnbench.studies.depth:run
  folds: 5
  layers: 10
  quick_form: [study.folds=2, study.layers=3, train.epochs=10]

# @package _global_
hydra:
  sweeper:
    params:
      graph: cora,citeseer
      recipe: sgc,gat,sage
threads: 1
study:
  target: gcnbench.studies.recipes:run
  seeds: 5
  quick_form: [study.seeds=2, train.epochs=10]

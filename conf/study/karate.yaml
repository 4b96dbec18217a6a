# @package _global_
hydra:
  sweeper:
    params:
      graph: karate
      engine: torch
model:
  hidden: 4
  layers: 3
train:
  epochs: 300
  warmup: 0
threads: 1
study:
  target: gcnbench.studies.karate:run
  seeds: 20
  quick_form: [study.seeds=2, train.epochs=30]

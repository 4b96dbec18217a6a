# @package _global_
hydra:
  sweeper:
    params:
      graph: cora,citeseer
threads: 1
study:
  target: gcnbench.studies.spectrum:run
  quick_form: [graph=karate]

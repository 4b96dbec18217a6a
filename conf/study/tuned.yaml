# @package _global_
hydra:
  sweeper:
    params:
      graph: amazon_computers,amazon_photo
      recipe: tuned
      model: gcn,sage,gat
      engine: fused,pyg_sparse
      model.heads: 1
      precision: float32,bfloat16
# Luo et al. 2024. Any other graph gets the settings for Amazon Computers.
model:
  layers: >-
    ${gcnbench.pick:${graph.name},{amazon_photo:6},${gcnbench.pick:${model.name},{sage:4,gat:2},3}}
  hidden: >-
    ${gcnbench.pick:${model.name},{gcn:${gcnbench.pick:${graph.name},{amazon_photo:256},512}},64}
  dropout: >-
    ${gcnbench.pick:${model.name},{sage:${gcnbench.pick:${graph.name},{amazon_photo:0.2},0.3}},0.5}
  skip: ${gcnbench.pick:${graph.name},{amazon_photo:true},false}
threads: 1
study:
  target: gcnbench.studies.tuned:run
  seeds: 3
  timed_seeds: 1
  timed_seconds: 3000
  margin: 1
  stored_only: false
  quick_form: [graph=amazon_photo, model=sage, study.seeds=2, train.epochs=3]

"""The text of `gcnbench --help`."""

HELP = """\
gcnbench: how large a graph can you train a GCN on, how fast, and where does memory run out?

Usage
  gcnbench [KEY=VALUE ...]             run a case; comma lists and range(a,b,step) sweep
  gcnbench +sweep=NAME [KEY=VALUE ...] run a preset; a key that you give replaces its axis
  gcnbench capacity [KEY=VALUE ...]    find the largest graph within limits.memory
  gcnbench predict DIR --nodes N --edges M   estimate time and memory at another size
  gcnbench compare OLD NEW             ratios case by case; exit 1 on a regression
  gcnbench inspect FILE [--json]       how a graph file is read
  gcnbench study NAME [--quick]        an experiment from the papers, beside its published figures
  gcnbench report DIR...               rebuild tables and figures from results.jsonl
  gcnbench ui                          start the MLflow UI on this machine
  gcnbench sync DIR                    log the stored results that MLflow lacks
  gcnbench COMMAND --help              a command's own options

Examples
  gcnbench +sweep=smoke
  gcnbench +sweep=random_graphs
  gcnbench graph.nodes=1e5,1e6 engine=fused,torch limits.memory=2GiB
  gcnbench graph.nodes=170000 graph.features=128 model.hidden=256 model.dropout=0.5
  gcnbench graph=file graph.path=links.csv engine=fused,torch
  gcnbench graph=cora +recipe=gcn
  gcnbench capacity engine=fused,torch limits.memory=2GiB
  gcnbench +sweep=paper out=runs/paper       naming an existing folder resumes it

Presets
  +sweep=   smoke, random_graphs, paper, density, engines, threads, width, topologies,
            models, depth, sampling, learning, workers
  +recipe=  gcn, sgc, gat, sage
  study     accuracy, recipes, propagation, depth, smoothing, spectrum, lowpass, cotraining, karate

Keys, with their defaults
  engine=fused       or torch, torch_tuned, torch_bag, scipy, pyg, pyg_sparse, dgl
                     engine.python=PATH runs it under another interpreter
                     distributed divides the graph among engine.workers=2 processes
  graph=random       or power_law, rmat, small_world, blocks, cora, citeseer, pubmed, karate
                     file reads graph.path; where it is ambiguous, its message names a key
  graph.nodes=5000   graph.edges_per_node=2, or graph.edges, or graph.density
  graph.features=0   0 is the identity; graph.feature_density=1, graph.weighted=false
  graph.classes=2    graph.labels=constant (or random), graph.train_share=1
                     graph.labels_per_class=null, graph.normalise_features=false
  model=gcn          or mlp, sgc, first_order_term, single_parameter, first_order, chebyshev,
                     sage, gin, gat, and in mini-batches sage_sampled, fastgcn
                     gcn: model.residual=false, model.drop_edge=0, model.self_loop=1,
                     model.learn_self_loop=false; the others' keys are in docs/models.md
  model.hidden=32    model.layers=2, model.dropout=0
  train.epochs=100   train.warmup=2, train.seconds=null, train.parts=false
  train.lr=0.01      train.weight_decay=0, train.decay_layers=all (or first)
  train.stop=null    or window, patience; train.patience=10, train.validate=false
  device=cpu         threads=auto, seed=0, repeats=1, redo=false, also_on_gpu=[]
  limits.memory=auto limits.gpu_memory=auto, limits.seconds=3600, limits.skip_larger=true
  out=runs/NAME-TIME name, save_arrays=false, cache_dir, cache_size=8GiB, data_dir
  hydra/launcher     basic, submitit_local or submitit_slurm, with hydra.launcher.partition,
                     cpus_per_task, mem_gb, timeout_min and the others in docs/cluster.md
  report.baseline    report.paper=false
  tracking.uri       MLFLOW_TRACKING_URI, else sqlite:///mlflow.db
  tracking.experiment  MLFLOW_EXPERIMENT_NAME or _ID, else gcnbench; tracking.enabled=true

Options
  --config-dir DIR   also look there for engine/, graph/ and sweep/ YAML files and their code
  --plan             print the plan and stop
  --version

Exit status
  0 done (out-of-memory, time-outs and divergence are results),
  1 a case crashed or was incorrect, 2 a wrong call or unreadable input, 130 Ctrl-C
"""

"""The text of `gcnbench --help`."""

HELP = """\
gcnbench: how large a graph can you train a GCN on, how fast, and where does memory run out?

Usage
  gcnbench [KEY=VALUE ...]             run a case; comma lists and range(a,b,step) sweep
  gcnbench +sweep=NAME [KEY=VALUE ...] run a preset; a key that you give replaces its axis
  gcnbench capacity [KEY=VALUE ...]    find the largest graph within limits.memory
  gcnbench predict DIR --nodes N --edges M   estimate time and memory at another size
  gcnbench compare OLD NEW             ratios case by case; exit 1 on a regression
  gcnbench report DIR...               rebuild tables and figures from results.jsonl
  gcnbench ui                          start the MLflow UI on this machine
  gcnbench sync DIR                    log the stored results that MLflow lacks
  gcnbench COMMAND --help              a command's own options

Examples
  gcnbench +sweep=smoke
  gcnbench +sweep=random_graphs
  gcnbench graph.nodes=1e5,1e6 engine=fused,torch limits.memory=2GiB
  gcnbench graph.nodes=170000 graph.features=128 model.hidden=256 model.dropout=0.5
  gcnbench capacity engine=fused,torch limits.memory=2GiB
  gcnbench +sweep=paper out=runs/paper       naming an existing folder resumes it

Presets
  smoke, random_graphs, paper, density, engines, threads, width

Keys, with their defaults
  engine=fused       or torch, torch_tuned, torch_bag, scipy, pyg, pyg_sparse, dgl
                     engine.python=PATH runs it under another interpreter
  graph.nodes=5000   graph.edges_per_node=2, or graph.edges, or graph.density
  graph.features=0   0 is the identity; graph.feature_density=1, graph.weighted=false
  graph.classes=2    graph.labels=constant (or random), graph.train_share=1
  model.hidden=32    model.layers=2, model.dropout=0
  train.epochs=100   train.warmup=2, train.seconds=null, train.parts=false
  train.lr=0.01      train.weight_decay=0
  device=cpu         threads=auto, seed=0, repeats=1, also_on_gpu=[]
  limits.memory=auto limits.gpu_memory=auto, limits.seconds=3600, limits.skip_larger=true
  out=runs/NAME-TIME name, save_arrays=false, cache_dir, cache_size=8GiB
  report.baseline    report.paper=false
  tracking.uri       MLFLOW_TRACKING_URI, else sqlite:///mlflow.db
                     tracking.experiment=gcnbench, tracking.enabled=true

Options
  --config-dir DIR   also look there for engine/, graph/ and sweep/ YAML files and their code
  --plan             print the plan and stop
  --version

Exit status
  0 done (out-of-memory and time-outs are results), 1 a case crashed or was incorrect,
  2 a wrong call or unreadable input, 130 Ctrl-C
"""

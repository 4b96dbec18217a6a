target: gcnbench.graphs.planetoid:read_planetoid
generated: false
takes: [data_dir]
dataset: pubmed

target: gcnbench.graphs.planetoid:read_planetoid
generated: false
takes: [data_dir]
dataset: citeseer
url: https://github.com/kimiyoung/planetoid/raw/master/data

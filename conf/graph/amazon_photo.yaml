target: gcnbench.graphs.amazon:read_amazon
generated: false
takes: [data_dir]
dataset: amazon_photo

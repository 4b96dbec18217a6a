target: gcnbench.models.fastgcn:FastGCN
batch_size: 1024
samples: 4096
inductive: false

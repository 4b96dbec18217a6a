target: gcnbench.models.fastgcn:FastGCN

target: gcnbench.models.mlp:MLP

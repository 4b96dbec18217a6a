target: gcnbench.models.mlp:MLP
activation: relu

target: gcnbench.models.gat:GAT

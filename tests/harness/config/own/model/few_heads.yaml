target: gcnbench.models.gat:GAT
heads: 4.0

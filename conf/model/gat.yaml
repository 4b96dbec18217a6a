target: gcnbench.models.gat:GAT
heads: 8

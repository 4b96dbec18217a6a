target: gcnbench.models.gat:GAT
heads: 8
head_dropout: false
bias: false

target: gcnbench.models.gcn:GCN
activation: relu
self_loop: 1
learn_self_loop: false
residual: false
drop_edge: 0
inner_dropout: true

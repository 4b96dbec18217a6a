target: gcnbench.models.gcn:GCN
self_loop: 2
drop_edge: 0

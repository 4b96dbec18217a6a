target: gcnbench.models.gcn:GCN

target: gcnbench.graphs.rmat:rmat_graph

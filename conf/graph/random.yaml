target: gcnbench.graphs.uniform:random_graph

target: gcnbench.graphs.power_law:power_law_graph

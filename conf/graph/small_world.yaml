target: gcnbench.graphs.small_world:small_world_graph
rewire: 0.1

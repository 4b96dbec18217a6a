target: gcnbench.graphs.small_world:small_world_graph

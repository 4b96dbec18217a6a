target: edge_list:EdgeListEngine

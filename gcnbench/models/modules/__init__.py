"""Each model as a `torch.nn.Module`. Its file in `gcnbench.models` gives paper, formula and shapes.

A module is made from that description, its initial weights and a dropout rate, and is called as
`module(features, adjacency)`. The adjacency is anything that multiplies a tensor with `@`, which is
how an engine brings its own sparse product; `gat` takes `torch_parts.edges.Edges` in its place.
`building.build_network` also adds bias, skip, norm and head, which a module need not know of.
`module.parameters()` come in the order of the weights.
"""

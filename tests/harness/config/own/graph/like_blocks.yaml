defaults: [blocks, _self_]
target: mine:graph
exponent: 1

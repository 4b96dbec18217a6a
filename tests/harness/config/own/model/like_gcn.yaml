defaults: [gcn, _self_]
target: mine:Model

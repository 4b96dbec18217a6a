defaults: [distributed, _self_]
workers: 3.0

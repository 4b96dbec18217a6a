target: gcnbench.graphs.communities:planted_communities
takes: [classes, features]
classes: 4
features: 32
train_share: 0.1

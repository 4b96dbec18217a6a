"""Ways to train: one module each, behind the protocol in `gcnbench.training.engine`."""

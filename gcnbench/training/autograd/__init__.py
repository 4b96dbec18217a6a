"""Training a model's torch module with autograd. The rest of `training` needs no torch."""

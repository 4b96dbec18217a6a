"""The layers of `engine=fused`, on our own kernels."""

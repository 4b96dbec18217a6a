"""Triton kernels, and their replay as a CUDA graph. None uses atomics: sums have a fixed order."""

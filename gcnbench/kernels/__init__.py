"""Compiled kernels: free functions over arrays."""

"""What both the library and the harness need, and is about neither graphs nor benchmarks."""

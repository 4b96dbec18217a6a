"""Benchmarks of gcnbench itself. Run each as `python -m bench.NAME`, on an idle machine."""

"""The problem, the epoch loop and early stopping. It imports nothing of the harness."""

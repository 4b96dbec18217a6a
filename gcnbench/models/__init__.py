"""What each model is: its keys, shapes and matrix. `gcnbench.nn.models` has the torch modules."""

"""Small kernels that each do one thing to a tile of rows. `passes` chains them."""

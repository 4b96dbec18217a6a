"""What the torch modules are made of: sparse matrices, products, dropout and attention."""

"""What runs in each of several ranks: their process group, and the engine that trains on it."""

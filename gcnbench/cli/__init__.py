"""The commands. `arguments` declares them all, and each runs from a module of its own."""

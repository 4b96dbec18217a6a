"""From a model's operations and the sizes to passes and arrays. Nothing here allocates or computes.

`rewriting` picks the cheapest equal form of the model, `gradients` adds the way back, and `fusion`
joins operations into the `nodes` that our steps compute. The `scheduler` splits those into passes,
and `placement` lets arrays share memory. `planning` does all that in turn.
"""

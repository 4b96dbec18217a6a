"""One layer at a time, on a caller's arrays. `gcnbench.nn` makes torch operators of these.

An operator is built for one call. `forward` gives its result and what `backward` needs besides the
inputs, and `backward` gives the gradients by the inputs' names. An array of uint16 holds bfloat16.
"""

"""`torchrun -m gcnbench.torchrun`: `engine=distributed` across machines.

The first process on each machine is its harness, and starts that machine's ranks afresh for every
case. Machine 0 leads: it runs the ordinary command, and the others follow its orders.
"""

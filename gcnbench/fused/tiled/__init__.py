"""GCN, GraphSAGE and GAT with all their options, as chains of the steps in `kernels.cpu.steps`.

Nothing here computes during an epoch. Each part adds its steps to a `Program` once, at set-up.
"""

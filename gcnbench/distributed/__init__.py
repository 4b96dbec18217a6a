"""`engine=distributed`: one graph, with its rows divided among several processes, the ranks.

The modules here are the parent's half, which starts the ranks. `rank/` is what each one runs.
"""

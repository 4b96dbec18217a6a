"""`engine=distributed`: one graph, with its rows divided among several processes, the ranks.

Each rank runs `job`, and talks to the others through `group`. The other modules start the ranks.
"""

"""`engine=distributed`: one graph, with its rows divided among several processes, the ranks.

Each rank runs `job`. The other modules start the ranks.
"""

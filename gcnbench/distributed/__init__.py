"""`engine=distributed`: one graph, with its rows divided among several processes."""

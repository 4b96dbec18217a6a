"""Graphs: the type, the generators and their files."""

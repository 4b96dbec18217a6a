"""Child processes: starting one, holding it to its limits, and telling how it ended.

Both sides of the pipe import this package, so it needs only the standard library on Linux.
"""

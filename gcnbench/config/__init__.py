"""From overrides to typed settings. It starts no process, reads no result, and alone uses Hydra.

`sweep` parses the `overrides` and has Hydra `compose` a config for each case. `cases` makes a
Case of each config, by `validation` against the `schema`. runner/planning.py goes on from there.
"""

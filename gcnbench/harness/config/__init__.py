"""From overrides to typed settings. It starts no process, reads no result, and alone uses Hydra.

`sweep` parses the `overrides` and has a `private_hydra` `compose` a config for each case. `cases`
makes a Case of each, by `validation` against the `schema`. runner/planning.py goes on from there.
"""

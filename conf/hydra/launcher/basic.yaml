# The cases run in turn, in children of the gcnbench process.
cluster: null

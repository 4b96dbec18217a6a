from gcnbench.process.child import Child  # noqa: F401  # TEMPORARY: use gcnbench.process.child

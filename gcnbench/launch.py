# TEMPORARY: use gcnbench.process.bootstrap
from gcnbench.process.bootstrap import Channel, on_parent_death  # noqa: F401

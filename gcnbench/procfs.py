# TEMPORARY: use gcnbench.process.procfs
from gcnbench.process.procfs import *  # noqa: F403

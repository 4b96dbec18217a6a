# TEMPORARY: use gcnbench.process.resources
from gcnbench.process.resources import *  # noqa: F403

# TEMPORARY: use gcnbench.process.supervise
from gcnbench.process.supervise import *  # noqa: F403

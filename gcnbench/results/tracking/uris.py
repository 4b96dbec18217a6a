from gcnbench.results.tracking.connection import QUIET_MLFLOW  # noqa: F401  # TEMPORARY
from gcnbench.uris import *  # noqa: F403  # TEMPORARY: use gcnbench.uris

# TEMPORARY: Tracker is in tracker.py, and the others are in connection.py
from gcnbench.results.tracking.connection import (  # noqa: F401
    START_SECONDS,
    Connection,
    TrackingError,
)
from gcnbench.results.tracking.tracker import Tracker  # noqa: F401

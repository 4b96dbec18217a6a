from gcnbench.uris import Tracking, choose_tracking  # noqa: F401  # TEMPORARY: use gcnbench.uris

# TEMPORARY: cli/sync.py is to call tracking_of and report_files, in results/tracking/sync.py. They
# replace its choice of the store, _sweeps_store, _report_files and UNLISTED.
from gcnbench.results.tracking.sync import find_store  # noqa: F401
from gcnbench.results.tracking.tracker import note_store  # noqa: F401

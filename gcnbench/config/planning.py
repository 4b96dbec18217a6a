# TEMPORARY: use gcnbench.runner.planning
from gcnbench.runner.planning import make_capacity_plan, make_plan  # noqa: F401

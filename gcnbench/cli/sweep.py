"""The commands that run what overrides describe: the bare sweep, `capacity` and `study`."""

from argparse import Namespace

from gcnbench.base.resources import usable_cores
from gcnbench.harness.config.commands import CapacitySweep, StudySweep
from gcnbench.harness.config.compose import ConfigFiles
from gcnbench.harness.config.show import show_config, show_info
from gcnbench.harness.config.sweep import Sweep
from gcnbench.harness.ranks.launcher import LOCAL
from gcnbench.harness.runner.capacity import find_capacities
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.planning import plan_sweep
from gcnbench.harness.runner.sweep import run_sweep
from gcnbench.results.record import FAILURES


def sweep(options: Namespace) -> int:
    asked = Sweep(options.overrides, config_files(options))
    if only_shown(asked, options):
        return 0
    plan, display = plan_sweep(asked), Display()
    if options.plan:
        display.plan(plan)
        return 0
    results = run_sweep(plan, display, options.launcher or LOCAL)
    return int(any(result.status in FAILURES for result in results))


def capacity(options: Namespace) -> int:
    asked = CapacitySweep(options.overrides, config_files(options))
    if only_shown(asked, options):
        return 0
    searches = find_capacities(plan_sweep(asked), Display(), options.launcher or LOCAL)
    return int(any(search.stopped_by in FAILURES for search in searches))


def study(options: Namespace) -> int:
    from gcnbench.harness.runner.study import run_study  # it loads Matplotlib, which takes a second

    asked = StudySweep(options.name, options.quick, options.overrides, config_files(options))
    if only_shown(asked, options):
        return 0
    return 0 if run_study(options.name, plan_sweep(asked), options.quick, Display()) else 1


def config_files(options: Namespace) -> ConfigFiles:
    return ConfigFiles(options.config_dir, options.config_path, options.config_name)


def only_shown(asked: Sweep, options: Namespace) -> bool:
    if options.info:
        show_info(asked, options.info)
    elif options.cfg or options.package or options.resolve:
        show_config(asked, options.cfg or "job", options.package, options.resolve, usable_cores())
    else:
        return False
    return True

"""Run an experiment from the papers, and set our figures beside the published ones."""

from gcnbench.cli.arguments import Parser
from gcnbench.config.studies import STUDIES, make_study_plan
from gcnbench.runner.display import Display
from gcnbench.runner.study import run_study


def run(words: list[str]) -> int:
    parser = Parser("study", __doc__)
    parser.add_argument("name", metavar="NAME", help=", ".join(STUDIES))
    parser.add_overrides()
    parser.add_argument("--quick", action="store_true", help="a few short runs, to try it out")
    options = parser.parse_intermixed_args(words)
    plan = make_study_plan(options.name, options.overrides, options.config_dir, options.quick)
    return 0 if run_study(options.name, plan, options.quick, Display()) else 1

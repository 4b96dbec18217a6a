"""Run one case, or a sweep."""

from gcnbench.cli.arguments import Parser
from gcnbench.cli.main import COMMANDS
from gcnbench.config.overrides import suggestion
from gcnbench.config.planning import make_plan
from gcnbench.errors import UsageError
from gcnbench.result import FAILURES
from gcnbench.runner.display import Display
from gcnbench.runner.sweep import run_sweep


def run(words: list[str]) -> int:
    if words and words[0].isalpha():
        hint = suggestion(words[0], COMMANDS)
        raise UsageError(f"{words[0]}: not a command, nor KEY=VALUE.{hint} See gcnbench --help.")
    parser = Parser("", __doc__)
    parser.add_overrides()
    parser.add_argument("--plan", action="store_true")
    parser.add_argument("--multirun", "-m", action="store_true")  # Hydra's flag; always on
    options = parser.parse_intermixed_args(words)
    plan = make_plan(options.overrides, options.config_dir)
    if options.plan:
        Display().plan(plan)
        return 0
    return int(any(result.status in FAILURES for result in run_sweep(plan, Display())))

"""The commands and their options."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from gcnbench.base.errors import UsageError
from gcnbench.harness.config.schema import bundled_choices
from gcnbench.version import __version__

INFO_TOPICS = "all", "config", "defaults", "defaults-tree", "plugins", "searchpath"


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def make_parsers() -> tuple[Parser, Parser, dict[str, Parser]]:
    """That of `gcnbench --help`, that of the bare sweep, and the commands' by name."""
    sweep = Parser(prog="gcnbench", add_help=False)
    _add_config_options(sweep)
    sweep.add_argument("--plan", action="store_true", help="print the plan and stop")
    sweep.add_argument("--multirun", "-m", action="store_true", help="Hydra's flag; always on")
    sweep.add_argument("--version", action="version", version=f"gcnbench {__version__}")
    sweep.set_defaults(command=None)
    top = Parser(
        prog="gcnbench",
        usage="gcnbench [COMMAND] [KEY=VALUE ...] [options]",
        description="How large a graph can you train a GCN on, how fast, and where does memory run "
        "out?\nWithout a command, it runs a case. Comma lists, range(a,b,step) and glob(*) sweep.",
        parents=[sweep],
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_overrides(sweep)
    commands = top.add_subparsers(prog="gcnbench", title="commands", metavar="COMMAND --help")

    def add(name: str, summary: str) -> Parser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(command=name)
        return command

    command = add("size", "say whether a case of any size fits, and how long it takes")
    _add_overrides(command)
    command.add_argument("--memory", help="such as 64GB; by default limits.memory, or what is free")
    command.add_argument("--budget", default="3m", help="the most time to take (%(default)s)")
    command.add_argument("--json", action="store_true")
    _add_config_options(command)

    command = add("capacity", "find the largest graph within limits.memory")
    _add_overrides(command)
    _add_config_options(command)

    command = add("predict", "estimate time and memory at another size")
    command.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="of finished sweeps")
    command.add_argument("--nodes", required=True, help="such as 5000000, 5e6 or 5M")
    command.add_argument("--edges", required=True, help="undirected, each counted once")
    command.add_argument("--memory", help="such as 64GB; the default is the sweep's own limit")
    command.add_argument("--json", action="store_true")

    summary = "compare two sweeps, or two sides of one; exit 1 on a regression"
    command = add("compare", summary)
    command.add_argument("old", type=Path, metavar="OLD", help="or the one sweep, with --by")
    command.add_argument("new", type=Path, metavar="NEW", nargs="?")
    command.add_argument("--by", metavar="KEY", help="compare each later value with the first")
    strict = "exit 3 if a regression is not ruled out, or NEW lacks a case of OLD"
    command.add_argument("--strict", action="store_true", help=strict)
    command.add_argument("--json", action="store_true")
    command.add_argument("--threshold", default="15%", help="the rise that counts (%(default)s)")

    command = add("inspect", "show how a graph file is read")
    command.add_argument("path", metavar="FILE", help="a file, an archive or an OGB folder")
    _add_overrides(command, "as for graph=file; see gcnbench --help")
    command.add_argument("--json", action="store_true")

    command = add("study", "repeat an experiment, beside its published figures")
    command.add_argument("name", metavar="NAME", help=", ".join(bundled_choices("study")))
    _add_overrides(command)
    command.add_argument("--quick", action="store_true", help="a few short runs, to try it out")
    _add_config_options(command)

    command = add("report", "rebuild tables and figures from results.jsonl")
    command.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    command.add_argument("--out", type=Path, metavar="DIR", help="write one joint report there")
    command.add_argument("--baseline", metavar="ENGINE", help="the engine to give speed-ups over")
    command.add_argument("--x", metavar="FIELD", help="the x axis: nodes, edges or a swept key")
    only = "keep only these results, as in engine=fused,torch; it may be repeated"
    command.add_argument("--only", metavar="KEY=A,B", action="append", default=[], help=only)
    formats = "also write figures as PDF, and LaTeX for each table and figure"
    command.add_argument("--format", metavar="pdf,tex", default="", help=formats)

    command = add("ui", "start the MLflow UI on this machine's loopback address")
    _add_overrides(command, "tracking.uri and tracking.experiment")
    command.add_argument("--port", type=int, help="by default MLflow's usual one, or any free one")

    command = add("sync", "log the stored results that MLflow lacks")
    command.add_argument("folder", type=Path, metavar="DIR")
    _add_overrides(command, "tracking.uri and tracking.experiment")
    return top, sweep, commands.choices


def _add_overrides(parser: Parser, meaning: str = "see gcnbench --help") -> None:
    parser.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE", help=meaning)


def _add_config_options(parser: Parser) -> None:
    add = parser.add_argument_group("Hydra's options").add_argument
    folder: dict[str, Any] = {"type": Path, "metavar": "DIR"}
    more = "also look there for YAML files, such as engine/NAME.yaml, and for their code"
    add("--config-dir", "-cd", **folder, action="append", default=[], help=more)
    add("--config-path", "-cp", **folder, help="look there first, also for config.yaml")
    add("--config-name", "-cn", metavar="NAME", help="take keys and choices from your NAME.yaml")
    add("--cfg", "-c", choices=("job", "hydra", "all"), help="print the config and stop")
    add("--package", "-p", metavar="SECTION", help="print only that section, such as model")
    add("--resolve", action="store_true", help="print it with interpolations resolved")
    topics = f"print how it is composed and stop: {', '.join(INFO_TOPICS)}"
    add("--info", "-i", nargs="?", const="all", choices=INFO_TOPICS, metavar="TOPIC", help=topics)

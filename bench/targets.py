"""What the benchmarks share: their arguments, and a page that sets figures beside targets."""

import argparse
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from gcnbench.harness.runner.machine import describe_machine
from gcnbench.results.analysis.points import machine_name
from gcnbench.results.report.pages import markdown_page
from gcnbench.results.report.tables import Table

UNTRACKED = "tracking.enabled=false"


def arguments(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m bench.{name}", description=description)
    parser.add_argument("--out", type=Path, default=Path("runs", f"bench-{name}"))
    return parser


def given_options() -> list[str]:
    """What the command line holds beside `--out`, which changes no figure."""
    return arguments("", None).parse_known_args()[1]


@dataclass
class Scorecard:
    name: str
    title: str
    rows: list[list[str]] = field(default_factory=list)

    def add(self, what: str, measured: str, target: str, met: bool) -> None:
        self.rows.append([what, measured, target, "met" if met else "MISSED"])

    def report(self, what: str, measured: str) -> None:
        """A figure that has no target."""
        self.rows.append([what, measured, "", ""])

    def at_least(self, what: str, factor: float, target: float, detail: str = "") -> None:
        self.add(what, f"{factor:.1f}×{detail}", f"at least {target:g}×", factor >= target)

    def at_most(self, what: str, factor: float, target: float) -> None:
        self.add(what, f"{factor:.1f}×", f"at most {target:g}×", factor <= target)

    @property
    def missed(self) -> bool:
        return any(row[-1] == "MISSED" for row in self.rows)

    def publish(self, out: Path, *details: Table) -> int:
        """Print the page and write it to out/README.md. Returns the exit status."""
        machine = describe_machine()
        setup = [
            ["Command", shlex.join(["python", "-m", f"bench.{self.name}", *given_options()])],
            ["Hardware", machine_name(machine)],
            ["Commit", str(machine["commit"])],
        ]
        targets = Table("Targets", ["What", "Measured", "Target", "Verdict"], self.rows)
        tables = [targets, *details, Table("Set-up", ["What", "Value"], setup)]
        page = markdown_page(self.title, [], [], [table for table in tables if table.rows])
        out.mkdir(parents=True, exist_ok=True)
        (out / "README.md").write_text(page, "utf-8")
        print(page)
        return int(self.missed)

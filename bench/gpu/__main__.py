"""`python -m bench.gpu`: runs the parts in turn, and keeps the page of verdicts up to date."""

import io
import os
import subprocess
import sys
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import bench.gpu
from bench.gpu.cases import Cases
from bench.gpu.suite import FAILED, UNFINISHED, Suite
from bench.gpu.verdicts import COLUMNS, judge_device, judge_outcomes, judge_tests, row
from bench.gpu.workloads import PARTS, TESTS
from bench.targets import Scorecard, arguments
from gcnbench.harness.runner.machine import present_code
from gcnbench.harness.sizing.cutoff import within
from gcnbench.results.report.tables import Table

MINUTES = 7.5
NAMES = [*PARTS, *(name for workloads in PARTS.values() for name in workloads)]


class Bench:
    def __init__(self, out: Path, cache: Path, gpu: str | None, only: list[str]) -> None:
        """Without a `gpu` it is a rehearsal. `only` names parts and workloads."""
        self.out, self.gpu = out, gpu
        self.cases = {part: Cases(part, out, cache, gpu) for part in PARTS if part != TESTS}
        # The outer conftest needs libraries that a bare node lacks, so it is cut off.
        tests = ["tests/gpu", "--confcutdir=tests/gpu"]
        tests += ["-m", "gpu"] if gpu else ["-k", "fused_kernels and paper"]
        self.suite = Suite(out / TESTS, f"{present_code()} on {gpu}", tests)
        self.chosen = {
            part: [name for name in workloads if part in only or name in only]
            for part, workloads in PARTS.items()
            if {part, *workloads} & {*only}
        }

    def run(self, part: str) -> str:
        """Returns how the part ended."""
        if part == TESTS:
            print(f"The tests write to {self.suite.folder / 'pytest.log'}", flush=True)
            self.suite.run()
        else:
            for name, result in self.cases[part].run(self.chosen[part]):
                print(*row(name, result), result.error or "", flush=True)
                self.save()
        return "is done"

    def save(self) -> None:
        with redirect_stdout(io.StringIO()):
            self.publish()

    def publish(self) -> int:
        """All that the folder holds, from earlier commands too."""
        title = f"fused on {self.gpu}" if self.gpu else "A rehearsal, which says nothing of a GPU"
        card, rows, record = Scorecard("gpu", title), [], self.suite.record()
        if TESTS in self.chosen or record.outcomes:
            judge_tests(card, record)
        for part, cases in self.cases.items():
            outcomes = cases.outcomes()
            rows += [row(name, one) for name, own in outcomes.items() for one in own.values()]
            whole = {n: own for n, own in outcomes.items() if len(own) == len(cases.plan[n])}
            if left := [name for name in self.chosen.get(part, ()) if name not in whole]:
                card.add(f"The part {part}", f"lacks {', '.join(left)}", "complete", False)
            judge_outcomes(card, whole)
            if self.gpu:
                judge_device(card, whole)
        failed = [[test, record.outcomes[test]] for test in record.having(FAILED, UNFINISHED)]
        tests = Table("Tests that did not pass", ["Test", "Outcome"], failed)
        return card.publish(self.out, Table("Cases", COLUMNS, rows), tests)


def gpu_name() -> str | None:
    """From a child, so that this process holds none of the device's memory."""
    command = sys.executable, "-c", "import torch; print(torch.cuda.get_device_name(0))"
    found = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if found.returncode else found.stdout.splitlines()[-1]


def main(words: list[str] | None = None) -> int:
    parser, start = arguments("gpu", bench.gpu.__doc__), time.monotonic()
    parser.add_argument(
        "--only", nargs="+", choices=NAMES, default=list(PARTS), metavar="NAME",
        help=f"parts ({', '.join(PARTS)}), or workloads of theirs",
    )  # fmt: skip
    parser.add_argument(
        "--minutes", type=float, default=MINUTES, help=f"the most for each part ({MINUTES})"
    )
    parser.add_argument(
        "--rehearse", action="store_true", help="tiny sizes on the CPU, under Triton's interpreter"
    )
    options = parser.parse_args(words)
    out, gpu = options.out, None
    if not 0 < options.minutes < 10**6:
        parser.error("--minutes: give a number above 0")
    if options.rehearse and out == parser.get_default("out"):
        out = out.with_name(f"{out.name}-rehearsal")
    if options.rehearse:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or the tests would take a device that is there
    elif not (gpu := gpu_name()):
        parser.error("torch finds no GPU here; --rehearse tries this command without one")
    with TemporaryDirectory() as cache:
        benchmark = Bench(out, Path(cache), gpu, options.only)
        for part in benchmark.chosen:
            benchmark.save()
            seconds = 60 * options.minutes - (time.monotonic() - start)
            late = f"ran out of time; the same command with --out={out} goes on from here"
            ending = within(seconds, partial(benchmark.run, part)) or late
            print(f"After {(time.monotonic() - start) / 60:.1f} min, {part} {ending}.", flush=True)
            start = time.monotonic()
        return benchmark.publish()


if __name__ == "__main__":
    sys.exit(main())

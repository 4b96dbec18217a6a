"""Run cases on any checkout of gcnbench, through the interface that all of them share."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.targets import UNTRACKED
from gcnbench import Result, load_results
from gcnbench.base.atomic import write_whole

ROOT = Path(__file__).resolve().parents[1]
# One parent for all of a checkout's cases, since it takes longer to start than a small case runs.
PARENT = """
import json, sys, gcnbench
for line in sys.stdin:
    gcnbench.run(json.loads(line), quiet=True)
    print("done", flush=True)
"""


def find_checkout(name: str, kept: Path) -> Path:
    """`name` is a folder or a commit. A commit's files stay in `kept`, with their kernels once
    those are compiled."""
    if Path(name, "gcnbench").is_dir():
        return Path(name).resolve()
    git = "git", "-C", str(ROOT)
    commit = subprocess.check_output([*git, "rev-parse", "--verify", f"{name}^{{commit}}"])
    folder = kept.resolve() / commit.decode().strip()
    if not (whole := folder / "extracted").exists():
        archive = subprocess.check_output([*git, "archive", folder.name, "gcnbench", "conf"])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        write_whole(whole, b"")
    return folder


@contextmanager
def open_checkout(checkout: Path) -> Iterator[Callable[[Sequence[str]], Result]]:
    """A function from the overrides of one case to its result, which is measured anew each time."""
    with subprocess.Popen(
        [sys.executable, "-c", PARENT],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as parent:

        def run(overrides: Sequence[str]) -> Result:
            assert parent.stdin and parent.stdout
            with tempfile.TemporaryDirectory() as out:
                words = [*overrides, UNTRACKED, f"out={out}"]
                print(json.dumps(words), file=parent.stdin, flush=True)
                if "done\n" not in parent.stdout:
                    raise RuntimeError(f"{checkout} could not run {' '.join(overrides)}")
                (result,) = load_results(out)
            return result

        yield run

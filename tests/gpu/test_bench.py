"""`python -m bench.gpu`: its rehearsal on a bare node, and its verdicts."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench import gpu
from bench.targets import Scorecard

ROOT = Path(__file__).parents[2]
ABSENT = (
    "hydra omegaconf mlflow rich psutil yaml hypothesis pandas matplotlib platformdirs "
    "threadpoolctl pyarrow pooch submitit pydantic charset_normalizer"
)
GIB = 2**30


@pytest.mark.slow
def test_a_rehearsal_without_the_other_libraries_gives_results_that_report_takes(tmp_path):
    pytest.importorskip("matplotlib")
    blocker = f"import sys\nsys.modules.update(dict.fromkeys({ABSENT.split()}))"
    (tmp_path / "sitecustomize.py").write_text(blocker)
    bare, out = {**os.environ, "PYTHONPATH": str(tmp_path)}, tmp_path / "out"

    def python(*words, env):
        command = sys.executable, *words
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    assert "ModuleNotFoundError" in python("-c", "import yaml", env=bare).stderr
    chosen = "--only", "too-large", "skewed"
    done = python("-m", "bench.gpu", "--rehearse", f"--out={out}", *chosen, env=bare)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 passed" in done.stdout
    rows = [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]
    found = [(row["engine"], row["status"]) for row in rows]
    assert found == [("fused", "oom"), ("torch_tuned", "ok"), ("fused", "ok")]

    assert python("-m", "gcnbench", "report", str(out), env=None).returncode == 0
    assert "torch_tuned" in (out / "report.md").read_text()


@pytest.mark.parametrize("engine", [gpu.FUSED, gpu.TUNED, *gpu.OTHER_PEERS])
def test_it_runs_the_engines_that_the_configs_name(engine):
    config = (ROOT / f"conf/engine/{engine.name}.yaml").read_text()
    assert f"target: {engine.target}\n" in config


def missed(**changes):
    """The targets missed by made-up results that meet them all but for the changes to fused."""

    def result(engine, seconds, peak, **fields):
        usual = {
            "engine": engine,
            "status": "ok",
            "error": None,
            "losses": [0.7, 0.6],
            "epoch_median_seconds": seconds,
            "peak_gpu_bytes": peak,
            "reserved_gpu_bytes": peak + GIB,
            "gpu_limit_bytes": 12 * GIB,
        }
        return SimpleNamespace(**{**usual, **fields})

    fused, tuned = result("fused", 1, 4 * GIB, **changes), result("torch_tuned", 3, 8 * GIB)
    refused = {"status": "oom", "error": "OutOfMemoryError: CUDA out of memory."}
    outcomes = {
        "too-large": {"fused": result("fused", None, 0, **{**refused, **changes})},
        "1M": {"fused": fused, "torch_tuned": tuned, "pyg": result("pyg", 2, 9 * GIB)},
        "12GiB": {"fused": fused, "torch_tuned": result("torch_tuned", None, 0, **refused)},
    }
    card = Scorecard("gpu", "")
    gpu.judge_outcomes(card, outcomes)
    gpu.judge_device(card, outcomes)
    return [row[0] for row in card.rows if row[-1] != "met"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"epoch_median_seconds": 1.01}, ["1M: speed over the fastest peer's"]),
        ({"epoch_median_seconds": None}, ["1M: speed over the fastest peer's"]),
        ({"reserved_gpu_bytes": 9 * GIB}, ["1M: reserved over the leanest peer's"]),
        ({"losses": [0.7, 0.61]}, ["1M: gap in the first losses"]),
        ({"losses": [0.7, None]}, ["1M: gap in the first losses"]),
        ({"gpu_limit_bytes": 80 * GIB}, ["12GiB: the limit"]),
        ({"error": "over the host's limit"}, ["too-large: CUDA refuses fused"]),
    ],
)
def test_verdicts(changes, expected):
    assert missed(**changes) == expected

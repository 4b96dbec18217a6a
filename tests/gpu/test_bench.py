"""`python -m bench.gpu`: its rehearsal on a bare node, its parts, and its verdicts."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench.gpu.__main__ import main
from bench.gpu.suite import Suite
from bench.gpu.verdicts import judge_device, judge_outcomes
from bench.gpu.workloads import FUSED, OTHER_PEERS, TUNED
from bench.targets import Scorecard

ROOT = Path(__file__).parents[2]
ABSENT = (
    "hydra omegaconf mlflow rich psutil yaml hypothesis pandas matplotlib platformdirs "
    "threadpoolctl pyarrow pooch submitit pydantic charset_normalizer"
)
GIB = 2**30
PAPERS_ENGINES = "torch_tuned", "fused", "torch"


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
    chosen = "--only", "tests", "too-large", "paper-1k"
    done = python("-m", "bench.gpu", "--rehearse", f"--out={out}", *chosen, env=bare)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| The tests | 1 passed |" in (out / "README.md").read_text()
    assert stored(out, "paper") == [("torch_tuned", "ok"), ("fused", "ok")]
    assert stored(out, "peers") == [("fused", "oom")]

    assert python("-m", "gcnbench", "report", str(out / "paper"), env=None).returncode == 0
    assert "torch_tuned" in (out / "paper/report.md").read_text()


def stored(out, part):
    rows = map(json.loads, (out / part / "results.jsonl").read_text().splitlines())
    return [(row["engine"], row["status"]) for row in rows]


@pytest.fixture
def device_stand_in(monkeypatch):
    """Each case ends as the next of `endings` says, or else is `ok`. `ran` lists them."""
    state = SimpleNamespace(endings=[], ran=[], name="H100", source="first")

    def run(runner, planned, repeat):
        state.ran.append((planned.case.graph.edges, planned.case.engine.name))
        status = state.endings.pop(0) if state.endings else "ok"
        if status == "too slow":
            signal.raise_signal(signal.SIGALRM)
        elif status == "killed":
            raise SystemExit
        return runner.result(planned, repeat, status=status, source=state.source)

    monkeypatch.setattr("bench.gpu.cases.CaseRunner.run", run)
    monkeypatch.setattr("bench.gpu.__main__.gpu_name", lambda: state.name)
    monkeypatch.setattr("gcnbench.harness.runner.machine.source_hash", lambda: state.source)
    return state


def test_the_papers_out_of_memory_comes_first_and_is_saved_before_the_next_case(
    device_stand_in, tmp_path
):
    device_stand_in.endings = ["oom", "ok", "killed"]
    with pytest.raises(SystemExit):
        main([f"--out={tmp_path}"])
    assert device_stand_in.ran[:2] == [(4 * 10**7, "torch_tuned"), (4 * 10**7, "fused")]
    assert stored(tmp_path, "paper") == [("torch_tuned", "oom"), ("fused", "ok")]
    assert "| 12GiB | fused | ok |" in (tmp_path / "README.md").read_text()


def test_a_part_ends_with_its_time_and_the_next_run_does_what_is_left(device_stand_in, tmp_path):
    def run(*endings):
        device_stand_in.endings, device_stand_in.ran = list(endings), []
        main([f"--out={tmp_path}", "--only", "paper-1k", "largest"])
        return [engine for _, engine in device_stand_in.ran]

    assert run("crashed", "ok", "too slow") == [*PAPERS_ENGINES, "torch_tuned", "fused"]
    assert stored(tmp_path, "paper") == [("torch_tuned", "crashed"), ("fused", "ok")]
    assert "| lacks paper-1k | complete | MISSED |" in (tmp_path / "README.md").read_text()
    assert run() == ["torch", "torch_tuned"]
    assert sorted(stored(tmp_path, "paper")) == [(name, "ok") for name in sorted(PAPERS_ENGINES)]
    assert run() == [] and "lacks" not in (tmp_path / "README.md").read_text()
    device_stand_in.name = "H200"
    assert len(run()) == 5 and len(stored(tmp_path, "paper")) == 6
    device_stand_in.source = "edited"
    assert len(run()) == 5 and len(stored(tmp_path, "paper")) == 9 and run() == []


POISONED = """
import os, pathlib
spoilt = []
def test_passes(): pathlib.Path(__file__).with_name("runs").open("a").write("x")
def test_spoils_the_device():
    if not pathlib.Path(__file__).with_name("mended").exists():
        spoilt.append(True)
        raise RuntimeError("CUDA " + "error: an illegal memory access was encountered")
def test_after_that(): assert not spoilt
def test_dies(): pathlib.Path(__file__).with_name("mended").exists() or os._exit(1)
def test_last(): pass
"""


def test_the_tests_go_on_after_a_cuda_error_or_a_crash_and_none_that_passed_runs_again(tmp_path):
    (tmp_path / "test_it.py").write_text(POISONED)
    suite = Suite(tmp_path / "out", "code", [f"--rootdir={tmp_path}", str(tmp_path / "test_it.py")])
    suite.run()
    outcomes = list(suite.record().outcomes.values())
    assert outcomes == ["passed", "failed", "passed", "unfinished", "passed"]
    assert "illegal memory access" in (tmp_path / "out/pytest.log").read_text()
    (tmp_path / "mended").touch()
    suite.run()
    assert list(suite.record().outcomes.values()) == ["passed"] * 5
    assert (tmp_path / "runs").read_text() == "x"
    assert not Suite(tmp_path / "out", "other code", []).record().outcomes


@pytest.mark.parametrize("engine", [FUSED, TUNED, *OTHER_PEERS])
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
    judge_outcomes(card, outcomes)
    judge_device(card, outcomes)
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

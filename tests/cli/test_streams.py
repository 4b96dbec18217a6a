"""A sweep that loses its output or its terminal still leaves the report."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import PLUGINS, QUICK, UNTRACKED, heed_hang_ups, rows, start, sweep, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and SIGHUP")
SWEEP = PLUGINS, *QUICK, UNTRACKED, "engine=faulty"


@pytest.mark.parametrize(
    ("redirection", "status", "message"),
    [
        ("| head -1", 0, ""),
        (">&- 2>&-", 0, ""),
        ("> /dev/full", 2, "cannot write to standard output (No space left on device)"),
    ],
)
def test_lost_output(redirection, status, message):
    script = f'set -o pipefail; "$@" {redirection}'
    words = "bash", "-c", script, "-", sys.executable, "-m", "gcnbench", *SWEEP
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == status and message in done.stderr
    assert "Error" not in done.stderr
    assert [row["status"] for row in rows()] == ["ok"] and Path("out/report.md").exists()


def test_a_terminal_that_hangs_up():
    terminal, ours = os.openpty()
    words = sys.executable, "-m", "gcnbench", *SWEEP, "engine.fault=none,hang"
    process = subprocess.Popen(words, stdout=ours, stderr=ours, preexec_fn=heed_hang_ups)
    os.close(ours)
    wait_for(Path("hanging").exists)
    os.close(terminal)
    for _ in range(2):
        process.send_signal(signal.SIGHUP)
    assert process.wait(120) == 129
    assert len(rows()) == 1 and Path("out/report.md").exists()


def test_nohup_is_respected():
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    process = start(*SWEEP, "engine.fault=slow", preexec_fn=nohup)
    process.stdout.readline()
    process.send_signal(signal.SIGHUP)
    process.communicate(timeout=120)
    assert (process.returncode, len(rows())) == (0, 1)


def test_stopping_without_labels_says_that_it_has_no_effect(capsys):
    (row,) = sweep("engine=scipy", "train.stop=patience", "train.patience=1")
    assert len(row["epoch_seconds"]) == 3
    assert "train.stop=patience has no effect, since the graph has no" in capsys.readouterr().err

"""A sweep that loses its output or its terminal still leaves the report."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from tests.helpers import PLUGINS, QUICK, UNTRACKED, heed_hang_ups, rows, sweep, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and SIGHUP")
SWEEP = PLUGINS, *QUICK, UNTRACKED, "engine=faulty"


def redirected(redirection, *words, **options):
    script = "bash", "-c", f'"$@" {redirection}', "-", sys.executable, "-m", "gcnbench"
    return subprocess.run([*script, *words], stderr=subprocess.PIPE, text=True, **options)


def test_output_that_cannot_be_written():
    done = redirected("> /dev/full", *SWEEP)
    assert done.returncode == 2 and "Error" not in done.stderr
    assert "cannot write to standard output (No space left on device)" in done.stderr
    assert [row["status"] for row in rows()] == ["ok"] and Path("out/report.md").exists()


@pytest.mark.parametrize("redirection", ["", ">&- 2>&-"], ids=["as after head", "closed"])
def test_output_that_nobody_reads(redirection):
    reading, writing = os.pipe()
    os.close(reading)
    done = redirected(redirection, "--version", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, "")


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
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert main(["--version"]) == 0
    assert signal.signal(signal.SIGHUP, before) == signal.SIG_IGN


def test_stopping_without_labels_says_that_it_has_no_effect(capsys, no_report):
    (row,) = sweep("engine=scipy", "train.stop=patience", "train.patience=1")
    assert len(row["epoch_seconds"]) == 3
    assert "train.stop=patience has no effect, since the graph has no" in capsys.readouterr().err

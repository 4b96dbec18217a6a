"""Sweeps of real children, for tests that are not about the graph cache."""

import subprocess
import sys

import pytest

from tests import helpers

SHARED_CACHE = "cache_dir=../shared-cache"  # beside each test's folder: a graph is made only once
FAULTY = helpers.PLUGINS, *helpers.QUICK, SHARED_CACHE, "engine=faulty"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def sweep(*words, status=0):
    """On the engine that starts fastest, unless `words` name another."""
    return helpers.sweep(SHARED_CACHE, "engine=scipy", *words, status=status)


def with_faults(faults, *words, status=0):
    """A case for each of these faults of tests/plugins/faulty.py."""
    return sweep("engine=faulty", f"engine.fault={faults}", *words, status=status)


def start_without_report(*words, **options):
    """In a process of its own, which the `no_report` fixture would not reach."""
    script = (
        "from gcnbench.cli.main import main; from gcnbench.harness.runner.session import Session; "
        "Session.conclude = lambda _: None; raise SystemExit(main())"
    )
    return subprocess.Popen([sys.executable, "-c", script, *words], **options)


def statuses(rows):
    return [row["status"] for row in rows]

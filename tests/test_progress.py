"""Long steps say how far they are, and how long they still take."""

from itertools import count
from pathlib import Path
from types import SimpleNamespace

from gcnbench.base import progress
from gcnbench.harness.runner.graph_cache import GraphCache
from gcnbench.harness.runner.planning import make_plan
from tests.helpers import QUICK


def shown(monkeypatch, seconds_per_piece):
    clock, lines, pieces = count(0, seconds_per_piece), [], ["ab", "cd", "ef", "gh"]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock.__next__))
    with progress.showing(lines.append):
        assert list(progress.tracked("sorting", pieces, 8)) == pieces
    return lines


def test_only_a_long_step_is_shown_with_the_time_left(monkeypatch):
    assert shown(monkeypatch, 0.1) == []
    left = ["25%, 3 min left", "50%, 120 s left", "75%, 60 s left"]
    assert shown(monkeypatch, 60) == [*(f"sorting: {text}" for text in left), ""]


def test_the_progress_of_a_child_reaches_the_parent():
    Path("g.py").write_text(
        "from gcnbench.base import progress\n"
        "from gcnbench.graphs.uniform import random_graph\n"
        "def make(**sizes):\n"
        "    progress.QUIET_SECONDS = 0\n"
        "    return random_graph(**sizes)\n"
    )
    plan, lines = make_plan([*QUICK, "graph.target=g:make", "graph.nodes=3e5"], [Path()]), []
    with progress.showing(lines.append):
        made = GraphCache(plan.settings).provide(plan.cases[0].case)
    assert made.ok and "progress" not in made.measurements
    assert any(line.startswith("ordering the rows: ") for line in lines) and lines[-1] == ""

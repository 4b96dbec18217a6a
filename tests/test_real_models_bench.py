"""`python -m bench.real_models`: its choice of peers, its verdicts and its floor."""

import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from bench.contest import FUSED, Entrant, Entry, Round
from bench.real_floor import epoch_work
from bench.real_models import BFLOAT16, Bench, has_bfloat16_instructions, judge
from bench.targets import Scorecard
from tests.helpers import MIB, ROOT, case_of, made_up

ARXIV = "+shape=arxiv", "+recipe=ogb"
TUNED, BAG, DGL = map(Entrant, ("torch_tuned", "torch_bag", "dgl"))


def round_of(entries):
    """Each entry is a status, or seconds and MiB."""
    own = Round(Path("out"), ())
    for entrant, found in entries.items():
        machine = {"blas": "mkl" if entrant.engine.startswith("torch") else "openblas 0.3"}
        if isinstance(found, str):
            result = made_up(status=found)
        else:
            result = made_up(seconds=found[0], peak=found[1] * MIB, machine=machine)
        own.entries[entrant] = Entry(case_of(*ARXIV), [result])
    return own


def missed(changes, name="gcn", native=False):
    entries = {FUSED: (1, 100), BFLOAT16: (1, 60), TUNED: (3.1, 400), DGL: (9, 170), **changes}
    card = Scorecard("", "")
    judge(card, name, round_of(entries), native)
    return [row[0].partition("edges")[2].strip(":, ") for row in card.rows if row[-1] == "MISSED"]


def test_verdicts():
    assert missed({}) == missed({BAG: "oom"}) == []
    assert missed({BAG.compiled(): (2.9, 900)}) == ["speed"]
    assert missed({BAG: (50, 160)}) == ["peak"]
    assert missed({DGL: "oom"}) == ["speed on the same BLAS"]
    assert missed({BFLOAT16: (1, 71)}) == ["bfloat16: peak"]
    assert missed({}, native=True) == ["bfloat16: speed"]
    assert missed({}, "gat") == ["speed"]
    assert missed({FUSED: "crashed"}, "sage") == ["speed", "peak"]
    assert missed({TUNED: "oom", DGL: "oom"}, "sage") == ["speed", "peak"]
    assert missed({FUSED: (30, 8000), BFLOAT16: (30, 5200)}, "products") == ["bfloat16: peak"]


def test_the_fastest_a_close_second_and_the_leanest_go_on():
    bench, pyg = Bench(Namespace(all_peers=False)), Entrant("pyg")
    first = round_of({pyg: (9, 900), DGL: (5, 100), TUNED: (1.05, 300), BAG: (1, 300)})
    bench.first_rounds = {"gcn": first}
    assert bench.finalists("gcn") == [BAG, TUNED, DGL]
    assert bench.finalists("rmat") == [BAG]
    bench.options.all_peers = True
    assert bench.finalists("gcn") == [BAG, TUNED, DGL, pyg]


def test_the_floor_counts_each_product():
    case = case_of(*ARXIV, "graph.nodes=100", "graph.edges=300")
    work = epoch_work(case, 0.5)
    first, later = 2 * 100 * 128 * 256, 2 * (100 * 256 * 256 + 50 * 256 * 40)
    assert epoch_work(case, 0.5, skips_zeros=False).flops == 2 * first + 3 * later
    assert work.flops == first + (first + 3 * later) / 4  # ReLU and dropout each keep half
    assert work.gathered == 2 * 4 * (600 * 256 + 300 * 40)
    assert work.seconds(work) == 3


def test_bfloat16_instructions_are_read_from_the_flags():
    for flags, expected in ("avx2 f16c", False), ("avx2 avx512_bf16", True):
        Path("cpuinfo").write_text(f"flags : {flags}\n")
        assert has_bfloat16_instructions(Path("cpuinfo")) is expected


@pytest.mark.slow
def test_a_rehearsal_resumes(tmp_path):
    words = "--rehearse", "--only", "products", f"--out={tmp_path}"
    stored = []
    for _ in range(2):
        subprocess.run([sys.executable, "-m", "bench.real_models", *words], cwd=ROOT, check=True)
        stored.append((tmp_path / "rehearsal/products/results.jsonl").read_text())
    assert stored[0] == stored[1] and len(stored[0].splitlines()) == 2
    assert "Share of the floor" in (tmp_path / "rehearsal/README.md").read_text()

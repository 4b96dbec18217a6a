"""The study `tuned`: its settings, its verdicts, and parts that add up."""

import json
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from gcnbench.harness.config.commands import StudySweep
from gcnbench.harness.config.compose import ConfigFiles
from tests.helpers import UNTRACKED
from tests.results.reports import study_report, table
from tests.studies.test_studies import means, run

TINY = (
    "graph=blocks", "graph.nodes=400", "graph.edges_per_node=4", "model=gcn", "model.hidden=16",
    "model.layers=2", "train.lr=0.05", "train.epochs=60", "precision=float32", "engine=torch_tuned",
)  # fmt: skip
STORED = "study.stored_only=true"


def test_the_settings_are_the_published_ones():
    found = {
        (config["graph"]["name"][7:], model["name"]): tuple(
            model[key] for key in ("layers", "hidden", "dropout", "skip")
        )
        for config in StudySweep("tuned", False, [], ConfigFiles([])).configs(1)
        for model in [config["model"]]
    }
    del found["photo", "gat"]  # the study passes over it
    assert found == {
        ("computers", "gcn"): (3, 512, 0.5, False),
        ("computers", "sage"): (4, 64, 0.3, False),
        ("computers", "gat"): (2, 64, 0.5, False),
        ("photo", "gcn"): (6, 256, 0.5, True),
        ("photo", "sage"): (6, 64, 0.2, True),
    }


@pytest.mark.parametrize(
    ("mean", "published", "verdict"),
    [(92.6, 94, "within 1.5"), (92.4, 94, "NOT within 1.5"), (-1.6, None, "NOT within 1.5")],
)
def test_verdicts(mean, published, verdict):
    row = {"table": "Accuracy", "graph": "cora", "name": "GCN", "standard_error": None, "runs": 1}
    text = study_report(rows=[row | {"mean": mean, "published": published, "tolerance": 1.5}])
    assert verdict in table(text, "Accuracy")[0].values()


def test_parts_add_up():
    log = Path("trials.jsonl")
    exact = means(run("tuned", *TINY))
    first = log.read_text()
    log.unlink()
    rounded = means(run("tuned", *TINY, "precision=bfloat16", "threads=2"))
    log.write_text(both := first + log.read_text())
    findings = run("tuned", *TINY, "precision=float32,bfloat16", "study.seeds=3", STORED)
    assert means(findings, "Test accuracy") == exact | rounded and min(exact.values()) > 40
    (gap,) = (row for row in findings.rows if row.table == "bfloat16 against float32")
    assert gap.mean == pytest.approx(sum(rounded.values()) - sum(exact.values()))
    assert (gap.runs, gap.tolerance) == (2, 0.5) and log.read_text() == both


@pytest.mark.slow
def test_engines_are_timed_to_a_validation_accuracy():
    words = *TINY, "engine=torch_tuned,torch", "study.seeds=1", "study.margin=10", "out=out"
    assert main(["study", "tuned", *words, UNTRACKED]) == 0
    full, *timed = map(json.loads, Path("out/trials.jsonl").read_text().splitlines())
    for trial in timed:
        assert trial["validation"] >= full["validation"] - 10.01 and trial["epochs"] < 60
    *_, ratio = json.loads(Path("out/study.json").read_text())["rows"]
    assert (ratio["table"], ratio["unit"]) == ("Time to reach the validation accuracy", "×")
    assert ratio["mean"] == pytest.approx(timed[1]["seconds"] / timed[0]["seconds"])


def test_nothing_stored_is_refused(capsys):
    assert main(["study", "tuned", *TINY, STORED, UNTRACKED]) == 2
    assert "trials.jsonl has no run" in capsys.readouterr().err

"""`mode=inference` and `profile=true`, from the call to the stored row."""

import json
from pathlib import Path

import pytest

from gcnbench import UsageError
from gcnbench.cli.main import main
from gcnbench.harness.runner.least_memory import least_bytes
from gcnbench.harness.runner.planning import make_plan
from tests.harness.runner.sweeps import statuses, sweep, with_faults
from tests.helpers import QUICK, UNTRACKED, case_of, command, engine_class, rows

pytestmark = pytest.mark.usefixtures("no_report")
INFERENCE, PROFILE = "mode=inference", "profile=true"


def trace(row):
    return json.loads(Path("out", row["profile_file"]).read_text())["traceEvents"]


def test_both_modes_in_one_sweep():
    words = "graph=blocks", "train.stop=best", "train.warmup=0", "save_model=true", PROFILE
    trained, inferred = sweep("mode=train,inference", *words)
    assert "mode" not in trained["config"] and inferred["config"]["mode"] == "inference"
    assert (inferred["checked"], len(inferred["epoch_seconds"])) == ("reference", 3)
    assert inferred["initial_loss"] == pytest.approx(trained["losses"][0], rel=1e-5)
    for name in "losses", "test_accuracy", "validation_accuracies", "model_file":
        assert inferred[name] is None and trained[name] is not None
    for row in trained, inferred:
        seconds = [operation["seconds"] for operation in row["profile_operations"]]
        assert (
            seconds == sorted(seconds, reverse=True)
            and sum(seconds) <= row["profile_seconds"] * 1.001
        )
        assert row["profile_operations"][0]["name"] in {event["name"] for event in trace(row)}
    assert len(trained["profile_operations"]) == 10
    assert sweep("mode=train,inference", *words) == [trained, inferred]


@pytest.mark.slow
def test_wrong_logits_are_incorrect(capsys):
    small, large = with_faults("wrong_logits,infinite_logits", INFERENCE, status=1)
    assert statuses([small, large]) == ["incorrect"] * 2
    assert "logits of pass 1" in small["error"] and "plain torch's stays finite" in large["error"]
    assert "engine=faulty has no infer(), so its logits() is timed" in capsys.readouterr().err


def test_resuming_profiles_a_case_that_lacks_it_and_changes_nothing_else():
    (plain,) = sweep("graph=blocks")
    assert plain["profile_operations"] is None and not Path("out/profiles").exists()
    (profiled,) = sweep("graph=blocks", PROFILE)
    assert profiled["profile_file"] == f"profiles/{plain['case_id']}.json"
    assert all(profiled[name] == plain[name] for name in ("case_id", "losses", "test_accuracy"))
    assert len(profiled["epoch_seconds"]) == 3
    Path("out", profiled["profile_file"]).unlink()
    assert sweep("graph=blocks") == [profiled]
    assert trace(sweep("graph=blocks", PROFILE)[0])


def test_a_failure_under_the_profiler_loses_no_measurement(capsys):
    raised, died, large = with_faults(
        "raise,segfault,profiled_spike", "engine.when=profile", PROFILE
    )
    for row, cause in (raised, "RuntimeError"), (died, "signal 11"):
        assert (row["status"], row["phase"], row["profile_file"]) == ("ok", None, None)
        assert cause in row["profile_error"] and row["peak_cpu_bytes"] is not None
        assert len(row["epoch_seconds"]) == 3
    assert "was measured, but not profiled" in capsys.readouterr().err
    assert [file.stem for file in Path("out/profiles").iterdir()] == [large["case_id"]]
    assert large["peak_cpu_bytes"] < 2**25 < large["profile_operations"][0]["bytes"]


@pytest.mark.parametrize(
    "word",
    [
        "train.stop=best",
        "train.stop_accuracy=0.9",
        "train.validate=true",
        "train.parts=true",
        "save_model=true",
    ],
)
def test_a_key_of_training_is_refused_by_name(word):
    with pytest.raises(UsageError, match=f"^{word}: mode=inference"):
        make_plan([INFERENCE, word])


def test_a_recipe_may_set_such_a_key():
    plan = make_plan([INFERENCE, "+recipe=tuned"])
    assert plan.cases[0].case.train.stop is None
    assert "The cases with mode=inference run without train.stop." in plan.notes


@pytest.mark.parametrize("word", [INFERENCE, PROFILE])
def test_a_study_refuses_both(word, capsys):
    assert main(["study", "karate", word, UNTRACKED]) == 2
    assert f"{word}: a study" in capsys.readouterr().err


def test_only_the_mode_changes_an_id():
    assert case_of().id == case_of("mode=train", PROFILE).id != case_of(INFERENCE).id


def test_the_bound_of_inference_does_not_grow_with_depth():
    words = "+shape=products", "+recipe=ogb", "engine=pyg_sparse"
    shallow, deep = (least_bytes(case_of(*words, INFERENCE, f"model.layers={n}")) for n in (2, 9))
    assert shallow == deep < least_bytes(case_of(*words)) / 3


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["torch_bag", "pyg", "pyg_sparse"])
def test_the_bound_is_below_the_peak(engine):
    engine_class(engine)
    words = "+shape=products", "+recipe=ogb", f"engine={engine}", "model=gcn,sage,gat", INFERENCE
    words += "graph.edges_per_node=3", "graph.nodes=8000", "model.layers=2", "train.epochs=1"
    for planned, row in zip(make_plan(words).cases, sweep(*words), strict=True):
        assert least_bytes(planned.case) < row["peak_cpu_bytes"], row["model"]


@pytest.mark.slow
def test_on_ranks():
    alone, ranks = sweep("engine=scipy,distributed", "graph.labels=random", INFERENCE, PROFILE)
    assert ranks["initial_loss"] == pytest.approx(alone["initial_loss"], rel=1e-6)
    calls = {own["name"]: own["calls"] for own in ranks["profile_operations"]}
    assert calls["sparse product"] == calls["exchange with other ranks"] == 2 and trace(ranks)


@pytest.mark.slow
def test_a_rank_whose_profiler_fails_leaves_no_other_waiting():
    Path("own/engine").mkdir(parents=True)
    Path("own/engine/mine.yaml").write_text("target: mine:Mine\n_ranks_: 2")
    Path("own/mine.py").write_text(
        "from gcnbench.engines.distributed import DistributedEngine\n"
        "class Mine(DistributedEngine):\n"
        "    def name_operations(self): raise ValueError('no profiler')"
    )
    (row,) = sweep("--config-dir=own", "engine=mine", PROFILE)
    assert (row["status"], row["profile_error"]) == ("ok", "ValueError: no profiler")
    assert len(row["rank_peak_cpu_bytes"]) == 2


@pytest.mark.slow
def test_as_jobs():
    pytest.importorskip("submitit")
    words = "engine=scipy", "hydra/launcher=submitit_local", INFERENCE, PROFILE, "repeats=2"
    assert command(*QUICK, UNTRACKED, *words).returncode == 0
    first, second = sorted(rows(), key=lambda row: row["repeat"])
    assert trace(first) and second["profile_file"] is None

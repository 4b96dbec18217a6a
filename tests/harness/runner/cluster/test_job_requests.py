"""From the launcher's keys to what a job asks for. Nothing is submitted."""

import sys
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from gcnbench.harness.config.job_requests import GIB, Request
from gcnbench.harness.runner.planning import make_plan
from tests.helpers import QUICK

LOCAL, SLURM = "hydra/launcher=submitit_local", "hydra/launcher=submitit_slurm"


def keys(*pairs):
    return [f"hydra.launcher.{pair}" for pair in pairs]


def requests(*words):
    plan = make_plan(words)
    return [plan.launcher.request(planned.case) for planned in plan.cases]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("hydra/launcher=submitit_slrum", "Did you mean submitit_slurm?"),
        (f"{SLURM} hydra.launcher.partiton=a", "partiton: no such key. Did you mean partition?"),
        ("hydra.launcher.partition=a", "needs hydra/launcher=submitit_slurm"),
        (f"{SLURM} hydra.launcher.exclude=a,b", "in quotes if it has commas"),
        (f"{LOCAL} hydra.launcher.mem_gb=4GB", "mem_gb=4GB: give a number above 0"),
        (f"{SLURM} hydra.launcher.nodes=2", "one task on one node"),
        (f"{SLURM} hydra.launcher.setup=ls", "give a list of texts"),
        (f"{SLURM} hydra.launcher.additional_parameters.array=1", "sets --array itself"),
        (f"{LOCAL} hydra.launcher.submitit_folder='~no-such-user/x'", "no user's home folder"),
        (f"capacity {LOCAL}", "capacity runs on one machine"),
        (SLURM, "sbatch is not on the path"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(words, expected, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert main(words.split()) == 2
    assert expected in capsys.readouterr().err and not list(Path().iterdir())


def test_a_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "submitit", None)
    assert main([LOCAL]) == 2
    assert "gcnbench[slurm]" in capsys.readouterr().err


def test_launcher_keys_reach_neither_the_id_nor_the_config():
    many = keys("partition=a", "mem_gb=3", "cpus_per_task=8", "setup=['module load x']")
    launchers = [], ["hydra/launcher=basic"], [LOCAL, *many], [SLURM, *many]
    first, *others = (make_plan([*QUICK, *words]).cases for words in launchers)
    assert all(cases == first for cases in others)


def test_a_job_is_sized_for_its_case_and_not_for_the_login_node():
    assert requests(SLURM, "device=cuda:1") == [Request(1, 65, None, 2)]
    assert requests(SLURM, "threads=96", "limits.memory=500GiB", "limits.seconds=7200") == [
        Request(96, 125, 557 * GIB, 0)
    ]
    ranks = "engine=distributed", "engine.workers=4", "device=cpu,cuda,cuda:1"
    assert requests(SLURM, *ranks) == [Request(4, 65, None, gpus) for gpus in (0, 4, 5)]
    sized = keys("cpus_per_task=6", "gres=gpu:1")
    plan = make_plan([SLURM, *sized, "+sweep=threads", "also_on_gpu=[fused]"])
    assert {planned.case.threads for planned in plan.cases} == {1, 2, 4, 6}
    assert {planned.case.device for planned in plan.cases} == {"cpu", "cuda"}


def test_a_preset_can_choose_the_launcher():
    Path("conf/sweep").mkdir(parents=True)
    Path("conf/sweep/site.yaml").write_text(
        "# @package _global_\ndefaults: [{override /hydra/launcher: submitit_slurm}]\n"
        "hydra: {launcher: {partition: long, qos: low}}"
    )
    plan = make_plan(["+sweep=site", *keys("qos=high")], [Path("conf")])
    assert plan.launcher.sbatch == {"partition": "long", "qos": "high"}
    assert make_plan(["+sweep=site", "hydra/launcher=basic"], [Path("conf")]).launcher is None

"""`model=net.py:Net`, from the overrides to the plan."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gcnbench import UsageError
from gcnbench.cli.main import main
from gcnbench.harness.runner.planning import make_plan
from tests.helpers import cases_of

GAT = "torch_geometric.nn.models:GAT"


@pytest.fixture(autouse=True)
def net():
    Path("net.py").write_text("raise SystemExit('the parent imported it')")


def test_arguments_sweep_over_own_models_and_leave_built_in_ones_alone():
    cases = cases_of(f"model=gcn,net.py:Net,{GAT}", "model.args.heads=1,4", "model.args.act.a=[1]")
    own = [{"heads": heads, "act": {"a": [1]}} for heads in (1, 4)]
    expected = [("gcn", {})] + [(name, args) for name in ("net.py:Net", GAT) for args in own]
    assert [(case.model.name, case.model.options) for case in cases] == expected
    assert cases[0] == cases_of("model=gcn")[0]


@pytest.mark.parametrize("typed", ["Mes Réseaux (2)/Net v1.0.py:Net", "'a,b/Net.py:Net'"])
def test_a_path_is_taken_as_typed(typed):
    file = Path(typed.strip("'").removesuffix(":Net"))
    file.parent.mkdir()
    file.touch()
    assert [case.model.name for case in cases_of(f"model={typed},gat")] == [f"{file}:Net", "gat"]


def test_the_id_survives_a_move_of_the_folder():
    (before,) = cases_of("model=net.py:Net")
    os.mkdir("moved")
    os.rename("net.py", "moved/net.py")
    os.chdir("moved")
    assert [case.id for case in cases_of("model=./net.py:Net")] == [before.id]


@pytest.mark.parametrize("graph", ["graph=random", "graph=karate"])
def test_identity_features_become_random_ones_with_a_note(graph):
    plan = make_plan([graph, "model=gcn,net.py:Net"])
    widths = [(p.case.graph.features, p.config["graph"]["features"]) for p in plan.cases]
    assert widths == [(0, 0), (64, 64)] and "64 random ones" in " ".join(plan.notes)
    plan = make_plan([graph, "model=net.py:Net", "graph.features=5"])
    assert plan.cases[0].case.graph.features == 5 and "Your own model" not in " ".join(plan.notes)


@pytest.mark.parametrize(("recipe", "key", "hidden"), [("ogb", "norm", 256), ("gat", "bias", 64)])
def test_a_recipe_gives_what_a_module_takes_and_the_rest_is_noted(recipe, key, hidden):
    plan = make_plan(["model=net.py:Net", f"+recipe={recipe}"])
    (planned,) = plan.cases
    assert (planned.case.model.hidden, planned.case.model.options) == (hidden, {})
    assert key not in planned.config["model"] and f"model.{key}" in plan.notes[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model=net.py", "a class or function in it"),
        ("model=net.py:", "a class or function in it"),
        ("model=a/b:Net", "a class or function in it"),
        ("model=other.py:Net", "there is no file .*other.py"),
        ("model=Net", "name your own as FILE.py:CLASS"),
        ("model=net.py:Net model.norm=batch", "write model.args.norm"),
        ("model=net.py:Net model.args=3", "name each argument"),
        ("model=net.py:Net model.args.a=[inf]", "finite numbers"),
        ("model=net.py:Net model.hidden=0", "model.hidden=0"),
        ("model=gat model.args.heads=2", "Only your own model takes it"),
        ("model=_own_", "no such model"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(words, message):
    with pytest.raises(UsageError, match=message):
        make_plan(words.split())


@pytest.mark.parametrize("word", ["model=net.py:Net", "save_model=true"])
def test_a_study_refuses_it(word, capsys):
    assert main(["study", "propagation", "--quick", word]) == 2
    assert f"{word}: a study" in capsys.readouterr().err


def test_what_cfg_prints_is_a_config_of_the_same_case(capsys):
    words = "model=net.py:Net", "model.args.heads=2"
    assert main(["--cfg", "job", *words]) == 0
    Path("mine.yaml").write_text(capsys.readouterr().out)
    assert main(["--config-name", "mine", "--cfg", "job", "--package", "model"]) == 0
    printed = capsys.readouterr().out
    assert "target: net.py:Net" in printed and "heads: 2" in printed


def test_the_parent_imports_neither_torch_nor_the_model():
    script = f"""
import sys
from gcnbench.harness.runner.fingerprint import code_hash
from gcnbench.harness.runner.planning import make_plan
own, library = (code_hash(p.case, ()) for p in make_plan(["model=net.py:Net,{GAT}"]).cases)
assert own.startswith("model=") and library is None
assert not {{"torch", "torch_geometric", "net"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)

"""The help and the manual agree with the keys' declarations."""

import re

import pytest
import yaml

from gcnbench.base.keys import keys_of
from gcnbench.cli.main import main
from gcnbench.harness.config.schema import GROUPS, KEYS, SWEEP_KEYS, own_keys
from gcnbench.models.model import Model
from gcnbench.results.record import is_sweep_wide
from tests.helpers import ROOT, choices


def declared(group):
    """The own keys of each bundled choice."""
    for choice in choices(group):
        written = yaml.safe_load((ROOT / "conf" / group / f"{choice}.yaml").read_text())
        yield from ((f"{group}.{name}", key) for name, key in own_keys(group, written).items())


def page(name):
    """Without the marks of links and code."""
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    return re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text).replace("`", "")


@pytest.fixture
def in_help(capsys):
    """Its words, among which each key stands as KEY=DEFAULT."""
    assert main(["--help"]) == 0
    return set(re.split(r"[\s,]+", capsys.readouterr().out))


def test_the_tables_of_the_manual_hold_each_key_with_its_default_and_meaning(in_help):
    tables = page("keys.md").partition("## Keys of a case")[2].partition("## Paths")[0]
    rows = {
        key: rest for key, *rest in re.findall(r"(?m)^\| ([a-z]\S*) \| (.*) \| (.*) \|$", tables)
    }
    keys = KEYS | dict(declared("engine")) | keys_of(Model, "model.")
    assert rows.keys() == {*keys, *GROUPS}
    for name, declaration in keys.items():
        default, meaning = rows[name]
        assert f"{name}={default}" in in_help
        assert meaning.startswith(declaration.key.meaning.replace("`", "")), name


@pytest.mark.parametrize(
    ("group", "pages"),
    [("model", ["models.md"]), ("graph", ["graphs.md", "graph-files.md", "node-data.md"])],
)
def test_the_manual_has_the_keys_of_each_graph_and_model(group, pages, in_help):
    text = "".join(map(page, pages))
    for name, _ in declared(group):
        assert name in text
        stated = re.findall(
            rf"{re.escape(name)}(?: \||,| \() ?(true|false|null|\d+(?:\.\d+)?)", text
        )
        assert {f"{name}={default}" for default in stated} <= in_help


def test_the_manual_lists_the_keys_that_are_taken_as_typed(capsys):
    def as_typed(key):
        main([f"{key}=a(b", "--cfg", "job"])
        return "cannot read the value" not in capsys.readouterr().err

    keys = {"graph.path", *KEYS, *(name for group in GROUPS for name, _ in declared(group))}
    listed = page("keys.md").partition("Those keys are ")[2].partition(". Only")[0]
    assert set(re.split(r",\s|\sand\s", listed)) == set(filter(as_typed, keys))


def test_the_help_has_every_key_and_choice(in_help):
    keys = {*KEYS, *(name for group in GROUPS for name, _ in declared(group))}
    assert keys <= {word.partition("=")[0] for word in in_help if "=" in word}
    groups = *GROUPS, "sweep", "recipe", "shape", "study"
    names = {name for group in groups for name in choices(group)}
    assert names <= {word.rpartition("=")[2] for word in in_help}


def test_results_know_which_keys_belong_to_the_sweep():
    assert set(filter(is_sweep_wide, KEYS)) == SWEEP_KEYS.keys()

"""The help and the manual agree with the keys' declarations."""

import re

import pytest
import yaml

from gcnbench.base.keys import keys_of
from gcnbench.cli.help import default_text
from gcnbench.cli.main import main
from gcnbench.harness.config.overrides import VERBATIM
from gcnbench.harness.config.schema import CONF, GROUPS, KEYS, SWEEP_KEYS, bundled_choices, own_keys
from gcnbench.models.model import Model
from gcnbench.results.record import is_sweep_wide
from tests.helpers import ROOT


def declared(group):
    """The own keys of each bundled choice."""
    for choice in bundled_choices(group):
        written = yaml.safe_load((CONF / group / f"{choice}.yaml").read_text())
        yield from ((f"{group}.{name}", key) for name, key in own_keys(group, written).items())


def page(name):
    """Without the marks of links and code."""
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    return re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text).replace("`", "")


def test_the_tables_of_the_manual_hold_each_key_with_its_default_and_meaning():
    tables = page("keys.md").partition("## Keys of a case")[2].partition("## Paths")[0]
    rows = {
        key: rest for key, *rest in re.findall(r"(?m)^\| ([a-z]\S*) \| (.*) \| (.*) \|$", tables)
    }
    keys = KEYS | dict(declared("engine")) | keys_of(Model, "model.")
    assert rows.keys() == {*keys, *GROUPS}
    for name, declaration in keys.items():
        default, meaning = rows[name]
        assert default == default_text(declaration), name
        assert meaning.startswith(declaration.key.meaning.replace("`", "")), name


@pytest.mark.parametrize(
    ("group", "pages"),
    [("model", ["models.md"]), ("graph", ["graphs.md", "graph-files.md", "node-data.md"])],
)
def test_the_manual_has_the_keys_of_each_graph_and_model(group, pages):
    text = "".join(map(page, pages))
    for name, declaration in declared(group):
        assert name in text
        stated = re.findall(
            rf"{re.escape(name)}(?: \||,| \() ?(true|false|null|\d+(?:\.\d+)?)", text
        )
        assert set(stated) <= {default_text(declaration)}, name


def test_the_manual_lists_the_keys_that_are_taken_as_typed():
    listed = page("keys.md").partition("Those keys are ")[2].partition(". Only")[0]
    assert set(re.split(r",\s|\sand\s", listed)) == VERBATIM


def test_the_help_has_every_key_and_choice(capsys):
    assert main(["--help"]) == 0
    words = re.split(r"[\s,]+", capsys.readouterr().out)
    keys = [*KEYS.items(), *(item for group in GROUPS for item in declared(group))]
    assert {f"{name}={default_text(key)}" for name, key in keys} <= {*words}
    groups = *GROUPS, "sweep", "recipe", "shape", "study"
    choices = {name for g in groups for name in bundled_choices(g)}
    assert choices <= {word.rpartition("=")[2] for word in words}


def test_results_know_which_keys_belong_to_the_sweep():
    assert set(filter(is_sweep_wide, KEYS)) == SWEEP_KEYS.keys()

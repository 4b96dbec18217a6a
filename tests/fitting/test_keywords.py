from dataclasses import replace

import numpy as np
import pytest

from gcnbench import UsageError
from gcnbench.fitting.keywords import read_keywords
from gcnbench.training.inputs import make_model
from tests.fitting.graphs import HIDDEN, TILED, fit
from tests.helpers import bundled, case_of, choices


@pytest.mark.parametrize("group", ["model", "recipe"])
def test_fit_offers_the_choices_of_the_command(group):
    with pytest.raises(UsageError, match=f"give one of {', '.join(choices(group))}$"):
        fit(**{group: "../config"})


@pytest.mark.parametrize("name", choices("model"))
def test_a_name_is_the_same_model_in_both(name):
    assert type(make_model(read_keywords(name, None, {}).model)) is bundled("model", name)


@pytest.mark.parametrize("recipe", [None, *choices("recipe")])
def test_defaults_and_recipes_are_the_harnesses(recipe):
    case, ours = case_of(*[f"+recipe={recipe}"] * bool(recipe)), read_keywords(None, recipe, {})
    assert make_model(ours.model) == make_model(case.model)
    assert replace(ours.model, options={}) == replace(case.model, options={})
    assert ours.train == replace(case.train, warmup=0)
    assert replace(ours.graph, nodes=case.graph.nodes, edges=case.graph.edges) == case.graph
    assert (ours.seed, ours.precision) == (case.seed, case.precision)


def test_a_keyword_overrides_the_recipe_and_may_come_from_numpy():
    fitted = fit(recipe="ogb", hidden=np.int64(HIDDEN), layers=2, epochs=3.0)
    assert fitted.arrays["norm_weight_0"].shape == (HIDDEN,) and len(fitted.losses) == 3
    plain = fit(**TILED, input_dropout=False, epochs=3)
    assert fitted.losses == plain.losses
    assert "norm_weight_0" not in fit(recipe="ogb", norm=None, layers=2).arrays


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"hiden": 4}, "no keyword hiden. Did you mean hidden"),
        ({"label": [1]}, "Did you mean labels"),
        ({"heads": 4}, "no keyword heads. It belongs to model=gat"),
        ({"model": "gcn", "recipe": "gat"}, "head_dropout, which recipe=gat sets"),
        ({"model": "net.py:Net"}, "model=net.py:Net: give one of chebyshev"),
        ({"model": []}, "model=list: give one of"),
        ({"dropout": 1}, "dropout=1: give a share"),
        ({"epochs": 0}, "epochs=0: give a whole number, 1 or more"),
        ({"threads": 0}, "threads=0"),
        ({"precision": "float16"}, "give float32 or bfloat16"),
        ({"model": "sgc", "norm": "batch"}, "has no hidden layer"),
        ({"parts": True}, "fit times nothing"),
    ],
)
def test_bad_keywords_are_refused_by_name(keywords, message):
    with pytest.raises(UsageError, match=message):
        fit(**keywords)

"""`+shape=`, and the recipes that leave the model to the user."""

import pytest

from gcnbench import UsageError
from tests.helpers import case_of, cases_of

SHAPES = {
    "flickr": (89_250, 449_878, 500, 7, 44_625),
    "arxiv": (169_343, 1_166_243, 128, 40, 90_941),
    "reddit": (232_965, 57_307_946, 602, 41, 153_431),
    "products": (2_449_029, 61_859_140, 100, 47, 196_615),
    "papers100m": (111_059_956, 1_615_685_872, 128, 172, 1_207_179),
}


def counts(case):
    graph = case.graph
    training = round(graph.train_share * graph.nodes)
    return graph.nodes, graph.edges, graph.features, graph.classes, training


def test_each_shape_has_the_real_graphs_counts():
    cases = cases_of(f"+shape={','.join(SHAPES)}", "graph=blocks")
    assert list(map(counts, cases)) == list(SHAPES.values())
    assert {case.graph.labels for case in cases} == {"random"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("graph.nodes=2000", (2000, 13_774, 128, 40, 1074)),
        ("graph.edges_per_node=2", (169_343, 338_686, 128, 40, 90_941)),
        ("graph.edges=5 graph.features=3", (169_343, 5, 3, 40, 90_941)),
        ("+sweep=topologies graph=rmat engine=fused", SHAPES["arxiv"]),
    ],
)
def test_a_typed_key_replaces_the_shapes_and_the_shape_replaces_a_presets(words, expected):
    assert counts(case_of("+shape=arxiv", *words.split())) == expected


def test_a_graph_that_is_read_takes_no_shape():
    with pytest.raises(UsageError, match=r"\+shape=arxiv: graph=karate is read"):
        cases_of("+shape=arxiv", "graph=karate")


@pytest.mark.parametrize(("recipe", "norm"), [("ogb", "batch"), ("tuned", "layer")])
def test_a_recipe_holds_for_the_users_model(recipe, norm):
    cases = [case_of(f"+recipe={recipe}"), case_of(f"+recipe={recipe}", "model=gat")]
    assert [case.model.name for case in cases] == ["gcn", "gat"]
    for case in cases:
        assert case.model.options.items() >= {"norm": norm, "bias": True}.items()

"""Tables whose values may mean more than one thing are read right, or refused with the key."""

import json
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

from gcnbench.cli.main import main
from gcnbench.graphs.dataset import TEST, TRAIN, UNUSED, VALIDATION
from tests.graphs.readers.test_edge_lists import INPUTS, inspected, read, refusal
from tests.graphs.readers.test_formats import parquet, weights
from tests.graphs.readers.test_node_files import joined, refused

TABLES = INPUTS / "tables"
SAMPLES = json.loads((TABLES / "expected.json").read_text())["inspect"]
LABELS, FEATURES = {"labels_from": "nodes"}, {"features_from": "nodes"}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: " ".join(sample["arguments"]))
def test_the_samples_through_inspect(sample, capfd, monkeypatch):
    monkeypatch.chdir(TABLES)
    status, told = main(["inspect", *sample["arguments"], "--json"]), capfd.readouterr()
    if status or "refused_naming" in sample:
        assert status and sample.get("refused_naming", sample.get("or_refused_naming")) in told.err
    else:
        found, counts = json.loads(told.out), {k: n for k, n in sample.items() if type(n) is int}
        assert {name: found[name] for name in counts} == counts and not found["guesses"]


def column(*cells, name="kind"):
    return f"id,{name}\n" + "".join(f"{k},{cell}\n" for k, cell in zip("abcd", cells, strict=True))


@pytest.mark.parametrize("classes", [(-1, 0, 1), ("NA", "EU", "AS"), ("-", "+", "0"), (-2, -1, 3)])
def test_a_marker_that_could_be_a_class(classes):
    table = column(*classes, classes[0])
    assert "graph.unlabelled=none" in refused(table, **LABELS, at="graph.txt")
    assert joined(table, **LABELS, unlabelled="none").class_names == sorted(classes)
    found = inspected("graph.txt", **LABELS, unlabelled=classes[0])
    assert (found["classes"], found["labelled"]) == (2, 2)
    Path("split").write_text(column("train", "train", "train", "test"))
    assert joined(table, **LABELS, split_from="split").class_names == sorted(classes)


@pytest.mark.parametrize(
    ("cells", "guessed"),
    [((1, 2, "NA", 1), False), ((5, 7, -1, 5), False), (("cat", "dog", "?", "cat"), True)],
)
def test_a_marker_that_is_unlike_the_classes(cells, guessed):
    dataset = joined(column(*cells), **LABELS)
    assert (dataset.labels.tolist(), dataset.class_names) == ([0, 1, -1, 0], list(cells[:2]))
    assert bool(dataset.guesses) == guessed


def test_a_stray_word_among_class_numbers():
    assert "'x1' among the labels" in joined(column(0, 1, "x1", 0), **LABELS).guesses[0]
    assert joined(column(0, "\uff11", "#DIV/0!", 1), **LABELS).labels.tolist() == [0, 1, -1, 1]


def test_new_labels_replace_what_was_said_of_the_graph_s_own():
    graph = nx.path_graph("abcd")
    nx.set_node_attributes(graph, dict(zip("abcd", "xxyy", strict=True)), "value")
    text = "\n".join(nx.generate_graphml(graph))
    assert "Took the labels from the nodes' 'value'" in read(text).guesses[0]
    dataset = joined(column(0, 1, 0, 1), text, **LABELS)
    assert (dataset.labels.tolist(), dataset.guesses) == ([0, 1, 0, 1], [])


def test_names_are_never_guessed_to_be_the_classes():
    table = column("Ann", "Bo", "Cy", "Di", name="Label")
    assert "'Label' holds names" in refused(table, **LABELS)
    assert len(joined(table, labels_from="nodes:label").class_names) == 4


@pytest.mark.parametrize("form", ['"{}, {}, 0"', '"[{},{},0]"', "{} {} 0", "[{}. {}. 0.]"])
def test_a_vector_in_one_cell(form):
    table = column(*(form.format(k, -k) for k in range(4)), name="v")
    dataset = joined(table, **FEATURES)
    assert dataset.features.tolist() == [[k, -k, 0] for k in range(4)]
    assert inspected("graph.txt", **FEATURES)["feature_density"] == 0.5
    assert "line 6: the column 'v' holds 2 numbers" in refused(table + "e,1 2\n", **FEATURES)


def test_columns_of_true_and_false_are_a_split_and_no_features():
    table = (
        "id,p,train_mask,is_val,test_mask\na,1,True,0,no\nb,2,False,1,no\nc,3,false,0,yes\nd,4,,,\n"
    )
    dataset = joined(table, split_from="nodes", **FEATURES)
    assert dataset.split.tolist() == [TRAIN, VALIDATION, TEST, UNUSED]
    unsplit = joined(table, **FEATURES)
    assert dataset.columns == unsplit.columns == {"p": 1}
    assert not dataset.guesses and "graph.split_from" in unsplit.guesses[0]
    assert "line 2: the node is in two" in refused(table.replace("e,0", "e,1"), split_from="nodes")


@pytest.mark.parametrize("bad", ["12x", "1.2.3", '"1,5"'])
def test_one_bad_number_names_its_cell(bad):
    message = refused(column(0.5, 1.125, bad, 4), **FEATURES)
    assert f"line 4: the column 'kind' holds {bad.strip(chr(34))!r}" in message
    assert "drop_columns" not in message


def test_an_edge_with_several_weights():
    text = "a b 5\nb a 7\na b 1\nb a 2\nb c 4\n"
    assert "line 4: the edge between 'b' and 'a'" in refusal(text, weighted=True)
    table = parquet(pd.DataFrame(map(str.split, text.splitlines()), columns=["from", "to", "w"]))
    for rule, weight in {"sum": 15, "mean": 3.75, "max": 7}.items():
        for content in text, table:
            assert weights(read(content, weighted=True, repeated_edges=rule)) == [weight, 4]
    both_ways = "a b 5\nb a 5\nb c 4\nc b 4\n"
    for rule in None, "sum":
        dataset = read(both_ways, weighted=True, repeated_edges=rule)
        assert weights(dataset) == [5, 4] and not dataset.guesses
    assert "graph.repeated_edges=sum" in read("a b 5\na b 5\n", weighted=True).guesses[0]
    assert "no weights" in refusal("a b\nb c\n", weighted=True)

"""What has a name is matched by name: nodes, columns and classes."""

import random
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gcnbench
from gcnbench import UsageError
from tests.fitting.graphs import HIDDEN, ROOT, WIDTH, arrays

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
GIVEN = arrays()
EDGES, X, Y = GIVEN["data"], GIVEN["features"], GIVEN["labels"]
IDS = pd.Index([f"n{k * 7 % 150}" for k in range(150)], name="id")
COLUMNS = list("abcdefgh")[:WIDTH]
KINDS = pd.Series(np.array(["cat", "dog", "eel"])[Y], IDS, name="kind")
NODES = pd.DataFrame(X, IDS, COLUMNS).assign(kind=KINDS)
SHUFFLED = NODES.sample(frac=1, random_state=0)
LINKS = pd.DataFrame({"source": IDS[EDGES[0]], "target": IDS[EDGES[1]]})
TEAMS = ROOT / "tests/fixtures/inputs/tables"


def fit(data=LINKS, **keywords):
    return gcnbench.fit(data, **{"hidden": HIDDEN, "epochs": 20, "threads": 1, **keywords})


def saved(model):
    model.save("m.npz")
    return gcnbench.load_model("m.npz")


def written(frame, name="n.csv", **options):
    (frame.to_parquet if name.endswith("parquet") else frame.to_csv)(name, **options)
    return name


def assert_alike(found, expected):
    """Whatever the order of the rows."""
    assert sorted(found.index) == sorted(expected.index)
    found = found.loc[expected.index]
    np.testing.assert_allclose(found.iloc[:, 1:], expected.iloc[:, 1:], atol=2e-4)


@pytest.fixture(scope="module")
def expected():
    """From plain arrays, which no join touches."""
    return fit(EDGES, features=X, labels=KINDS.to_numpy()).to_frame().set_axis(IDS)


@pytest.fixture(scope="module")
def model():
    return fit(features=NODES, labels=KINDS)


def test_predictions_come_with_their_ids(model, expected):
    frame = model.to_frame()
    assert list(frame) == ["prediction", "cat", "dog", "eel"] and frame.index.name == "id"
    assert_alike(frame, expected)
    assert (frame["prediction"] == frame.iloc[:, 1:].idxmax(axis=1)).all()
    assert (frame["prediction"] == model.predict()).all()
    np.testing.assert_allclose(model.predict_proba().sum(axis=1), 1, atol=1e-6)
    assert len(gcnbench.node_ids(LINKS)) == 149  # one node is only in the table
    assert_alike(saved(model).to_frame(LINKS, SHUFFLED), expected)


FLAT = SHUFFLED.reset_index()
TABLES = {
    "indexed": lambda: {"features": SHUFFLED[COLUMNS], "labels": KINDS[::-1]},
    "whole frame": lambda: {"features": SHUFFLED, "labels": SHUFFLED["kind"]},
    "id column": lambda: {"features": FLAT, "labels": FLAT["kind"]},
    "id column, reordered": lambda: {"features": FLAT[::-1], "labels": FLAT["kind"]},
    "other id": lambda: {"features": FLAT.rename(columns={"id": "who"}), "labels": FLAT.kind},
    "labels in a frame": lambda: {"features": FLAT, "labels": FLAT[["id", "kind"]]},
    "the frame's values": lambda: {"features": SHUFFLED, "labels": FLAT["kind"].to_numpy()},
    "file and Series": lambda: {"features": written(SHUFFLED), "labels": FLAT["kind"]},
    "listed and Series": lambda: {
        "features": f"{written(SHUFFLED)}:{','.join(COLUMNS)}",
        "labels": FLAT["kind"],
    },
    "two files": lambda: {"features": written(SHUFFLED), "labels": written(KINDS, "y.csv")},
    "Parquet index": lambda: {
        "features": written(SHUFFLED.rename_axis("who"), "n.parquet"),
        "labels": "n.parquet:kind",
    },
    "one-hot": lambda: {"features": SHUFFLED, "labels": pd.get_dummies(KINDS)},
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_is_joined_by_id_and_its_labels_are_no_feature(form, expected):
    fitted = fit(**TABLES[form]())
    assert fitted.feature_names == COLUMNS and list(fitted.classes) == ["cat", "dog", "eel"]
    assert any("8 columns" in note and "'a', 'b'" in note for note in fitted.notes)
    assert_alike(fitted.to_frame(), expected)


@pytest.mark.parametrize("ids", [np.arange(150), 1000 + 3 * np.arange(150), 1 + np.arange(150)])
def test_integer_ids_are_joined_too(ids, expected):
    nodes = NODES.set_axis(pd.Index(ids, name="paper")).sample(frac=1, random_state=1)
    links = written(pd.DataFrame({"source": ids[EDGES[0]], "target": ids[EDGES[1]]}), index=False)
    expected, flat = expected.set_axis(ids), nodes.reset_index()
    forms = [
        (links, nodes, nodes["kind"], {}),
        (links, written(nodes, "n.parquet"), "n.parquet:kind", {}),
        (links, written(nodes.sort_index()[::-1], "r.parquet"), "r.parquet:kind", {}),
        (ids[EDGES], flat.rename(columns={"paper": "id"}), flat["kind"], {}),
        (pd.read_csv(links), nodes, nodes["kind"], {"id_column": "index"} if ids[0] < 2 else {}),
    ]
    for data, features, labels, keys in forms:
        assert_alike(fit(data, features=features, labels=labels, **keys).to_frame(), expected)


def test_row_numbers_and_an_index_in_another_order_are_refused_with_both_ways_out(expected):
    order = np.random.default_rng(0).permutation(150)
    frame, labels = pd.DataFrame(X), KINDS.to_numpy()
    expected = expected.reset_index(drop=True)
    for given in {"features": frame.iloc[order]}, {"labels": pd.Series(labels).iloc[order]}:
        given = {"features": X, "labels": labels, **given}
        with pytest.raises(UsageError, match=r'id_column="index" .* id_column="none"'):
            fit(EDGES, **given)
        with pytest.warns(UserWarning, match="by row in the order of gcnbench.node_ids"):
            assert_alike(fit(EDGES, **given, id_column="index").to_frame(), expected)
    by_row = fit(EDGES, features=frame.set_axis(order), labels=labels, id_column="none")
    assert_alike(by_row.to_frame(), expected)


def test_row_numbers_into_a_table_of_names(expected):
    rows = LINKS.apply(SHUFFLED.index.get_indexer)
    with pytest.warns(UserWarning, match="Joined the features by row"):
        fitted = fit(rows, features=SHUFFLED, labels=SHUFFLED["kind"])
        with pytest.raises(UsageError, match="labels are in another order than the features"):
            fit(rows, features=SHUFFLED, labels=KINDS)
    assert list(fitted.node_ids) == list(SHUFFLED.index)
    assert_alike(fitted.to_frame(), expected)
    with pytest.raises(UsageError, match="the edges hold -1"):
        fit(rows.replace(0, -1), features=FLAT[COLUMNS], labels=FLAT["kind"])


def test_labels_without_ids_that_may_follow_a_table_are_refused(expected):
    for features in SHUFFLED[COLUMNS], written(SHUFFLED[COLUMNS]):
        for labels in FLAT["kind"], FLAT["kind"].to_numpy():
            with pytest.raises(UsageError, match="labels: its rows have no ids, and may follow"):
                fit(features=features, labels=labels)
    in_order = KINDS[[*gcnbench.node_ids(LINKS), IDS[-1]]].to_numpy()
    with pytest.warns(UserWarning, match="Joined labels by row in the order of gcnbench.node_ids"):
        assert_alike(fit(features=SHUFFLED[COLUMNS], labels=in_order).to_frame(), expected)


def test_parts_of_the_split_are_matched_by_id():
    train = IDS[GIVEN["train"]]
    mask = pd.Series(GIVEN["train"], IDS)[::-1]
    for nodes, given in [
        *((SHUFFLED, form) for form in (mask, train, list(train), train.to_series())),
        (FLAT, FLAT["id"].isin(train)),
        (FLAT, FLAT.index[FLAT["id"].isin(train)]),
    ]:
        fitted = fit(features=nodes, labels=nodes["kind"], train=given)
        assert set(fitted.node_ids[fitted.dataset.split == 1]) == set(train)
    plain = {"labels": FLAT["kind"].to_numpy(), "train": FLAT["id"].isin(train).to_numpy()}
    fitted = fit(features=SHUFFLED, **plain)  # whose column of labels shows the order
    assert set(fitted.node_ids[fitted.dataset.split == 1]) == set(train)
    with pytest.warns(UserWarning, match="Joined train by row in the order of gcnbench.node_ids"):
        fit(features=NODES, labels=KINDS, train=GIVEN["train"])
    with pytest.raises(UsageError, match="train: 'nobody' is no node"):
        fit(features=NODES, labels=KINDS, train=["n1", "nobody"])


@pytest.mark.parametrize(
    ("column", "labels", "guessed"),
    [
        ({"churned": Y}, Y, False),
        ({"churned": np.where(GIVEN["test"], np.nan, Y)}, Y, False),
        ({"churned": Y}, np.where(GIVEN["test"], -1, Y), False),
        ({"label": Y}, Y > 0, False),
        ({"code": 5 - Y}, KINDS.to_numpy(), True),
        ({"score": X[:, 0] + 1}, pd.Series(X[:, 0] > 0, name="score"), True),
    ],
)
def test_a_column_with_the_labels_is_left_out_unless_it_is_listed(column, labels, guessed):
    frame, (name,) = pd.DataFrame(X, columns=COLUMNS).assign(**column), column
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted = fit(EDGES, features=frame, labels=labels)
    assert fitted.feature_names == COLUMNS
    assert [repr(name) in str(warning.message) for warning in caught] == [True] * guessed
    keys = {"feature_columns": ",".join([*COLUMNS[1:], name]), "missing_features": "zero"}
    assert fit(EDGES, features=frame, labels=labels, **keys).feature_names[-1] == name


def test_columns_are_matched_by_name(model, expected):
    model, turned = saved(model), SHUFFLED[["kind", *COLUMNS[::-1]]].assign(town="Ulm", z=1)
    for features in turned, written(turned), written(turned.rename(columns=str.upper), "n.parquet"):
        assert_alike(model.to_frame(LINKS, features), expected)
    for features in turned.drop(columns="c"), written(turned.drop(columns="c")):
        with pytest.raises(UsageError, match="trained on the column 'c', which the table lacks"):
            model.predict(LINKS, features)
    with pytest.warns(UserWarning, match="by position as 'a', 'b'"):
        assert_alike(model.to_frame(EDGES, X).set_axis(IDS), expected)


def test_a_graph_s_attributes_are_matched_by_name():
    def network(names):
        graph = nx.Graph(EDGES.T.tolist())
        for name, column in names.items():
            nx.set_node_attributes(graph, dict(enumerate(X[:, column].tolist())), name)
        return graph

    names = {f"f{k + 1}": k for k in range(WIDTH)}
    fitted = fit(network(names), labels=pd.Series(Y).rename_axis("id")[:149])
    assert_alike(fitted.to_frame(network({"f0": 3, **names})), fitted.to_frame())
    with pytest.raises(UsageError, match="trained on 'f8'"):
        fitted.predict(network({f"f{k}": k for k in range(WIDTH)}))


def test_a_gap_is_filled_with_the_mean_from_training():
    model = saved(fit(features=NODES, labels=KINDS, missing_features="mean"))
    later = NODES[COLUMNS] + 5
    filled = later.assign(a=later["a"].mask(GIVEN["test"], NODES["a"].mean()))
    gaps = later.assign(a=later["a"].mask(GIVEN["test"]))
    for features in gaps, written(gaps):
        assert_alike(model.to_frame(LINKS, features), model.to_frame(LINKS, filled))


def test_a_model_without_features_knows_its_nodes():
    fitted = fit(labels=KINDS)
    model, known = saved(fitted), fitted.to_frame()
    assert list(model.node_ids) == list(known.index)
    links = written(LINKS.sample(frac=1, random_state=0), index=False)
    assert_alike(model.to_frame(links), known.drop(IDS[-1]))
    with pytest.raises(UsageError, match="only its own 150 nodes, and not 1 node here, first 'x'"):
        model.predict(LINKS.replace("n7", "x"))


def test_a_model_keeps_the_keys_that_say_what_its_edges_mean():
    calls = LINKS.set_axis(["caller", "callee"], axis=1).assign(weight=1, minutes=EDGES[0] + 1)
    keys = {"columns": "caller:callee:minutes", "weighted": True, "repeated_edges": "mean"}
    fitted = fit(calls, features=NODES, labels=KINDS, **keys)
    plain = LINKS.assign(weight=calls["minutes"])
    for data in written(calls, index=False), plain:
        assert_alike(saved(fitted).to_frame(data, NODES), fitted.to_frame())
    with pytest.raises(UsageError, match="names 'caller', but the columns are"):
        fitted.to_frame(plain, NODES, columns=keys["columns"])


@pytest.mark.parametrize("features", [True, False])
def test_no_order_and_no_spelling_of_the_input_changes_a_prediction(features):
    def stored(frame, name, rng):
        frame = frame.sample(frac=1, random_state=rng.randrange(99))
        frame = frame[rng.sample(list(frame), len(frame.columns))]
        name += rng.choice(["", ".csv", ".parquet"])
        return written(frame, name, index=False) if "." in name else frame

    first = saved(fit(features=NODES if features else None, labels=KINDS))
    known = first.to_frame(LINKS, NODES if features else None)
    for seed in range(12):
        rng = random.Random(seed)
        new = rng.choice([range(-500, 10**9), [f"ü {k}" for k in range(999)]])
        ids = dict(zip(IDS, rng.sample(new, 150) if features else IDS, strict=True))
        links = LINKS.map(ids.get)
        nodes = NODES.rename(index=ids).reset_index()
        table = stored(nodes, "nodes", rng) if features else None
        found = first.to_frame(stored(links, "links", rng), table)
        assert_alike(found, known.rename(index=ids))
        assert (found["prediction"] == known.rename(index=ids)["prediction"][found.index]).all()
        if features:  # classes keep their order, since each starts from weights of its own
            pool = rng.choice([range(3, 99), ["ant", "bee", "fox", "gnu", "yak"]])
            kinds = dict(zip(first.classes, sorted(rng.sample(pool, 3)), strict=True))
            nodes["kind"] = nodes["kind"].map(kinds)
            labels = stored(nodes[["id", "kind"]], "labels", rng)
            again = saved(fit(stored(links, "links", rng), features=nodes, labels=labels))
            renamed = again.to_frame(links, table)
            assert_alike(renamed, found)
            assert list(renamed)[1:] == list(kinds.values())


def test_the_samples_of_two_teams():
    warnings.filterwarnings("ignore", "The graph was made symmetric")
    links, nodes = TEAMS / "teams_links.csv", TEAMS / "teams_nodes.csv"
    resorted = pd.read_csv(TEAMS / "teams_nodes_resorted.csv", index_col="id")
    teams, keys = resorted["team"].to_dict(), {"epochs": 100}
    fitted = fit(links, features=nodes, labels=f"{nodes}:team", **keys)
    for frame in [
        fitted.to_frame(links, TEAMS / "teams_features_swapped.csv"),
        fitted.to_frame(links, nodes),
        saved(fit(links, labels=f"{nodes}:team", **keys)).to_frame(
            Path(TEAMS, "teams_links_resorted.csv")
        ),
        fit(links, features=resorted, labels=resorted["team"], **keys).to_frame(),
    ]:
        assert frame["prediction"].to_dict() == teams
    signs = pd.read_csv(TEAMS / "teams_plus_minus.csv")["sign"].to_numpy()
    assert (fit(links, labels=signs, **keys).predict() == signs).all()

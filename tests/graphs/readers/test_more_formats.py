"""What is particular to adjacency lists, METIS, Pajek, GEXF, JSON, MATLAB, TU and the tables."""

import json
import pickle
import random
import re
import struct
import zlib
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from gcnbench.graphs.readers import read_graph
from tests.graphs.readers.test_edge_lists import (
    INPUTS,
    PATH,
    counts,
    edges,
    read,
    refusal,
    weights,
)
from tests.graphs.readers.test_formats import (
    MATRIX,
    WRITTEN,
    matlab,
    node_link,
    parquet,
    saved,
    tu_folder,
    workbook,
)


def metis(graph):
    rows = (" ".join(str(other + 1) for other in graph[node]) for node in graph)
    return f"{len(graph)} {graph.number_of_edges()}\n" + "\n".join(rows) + "\n"


WRITERS = {
    "adjlist": lambda graph: saved(lambda file: nx.write_adjlist(graph, file)),
    "metis": metis,
    "pajek": lambda graph: "\n".join(nx.generate_pajek(graph)),
    "gexf": lambda graph: "\n".join(nx.generate_gexf(graph)),
    "node-link": node_link,
    "matlab": lambda graph: matlab(network=nx.to_scipy_sparse_array(graph, dtype=float)),
    "counts": lambda graph: (
        f"{len(graph)} {graph.size()}\n" + "\n".join(nx.generate_edgelist(graph, data=False))
    ),
}


@pytest.mark.parametrize("form", WRITERS)
def test_random_graphs_come_back_whole(form):
    for seed in range(20):
        rng = random.Random(seed)
        nodes = rng.randint(4, 40)
        graph = nx.gnm_random_graph(nodes, rng.randint(nodes // 2, 2 * nodes), seed)
        graph.add_edge(0, nodes - 1)
        dataset = read(WRITERS[form](graph))
        assert (dataset.graph.nodes, edges(dataset)) == (nodes, sorted(map(sorted, graph.edges)))


@pytest.mark.parametrize(
    "text", ["a b\nb a c\nc d\nC#\n", "a: b\nb: a, c\nc: d\nC#:\n", "a;b;\nb;a;c\nc;d;\nC#;;\n"]
)
def test_an_adjacency_list_is_known_by_its_name_or_the_key(text):
    for dataset in read(text, "x.adjlist"), read(text, format="adjlist"):
        assert (dataset.graph.nodes, edges(dataset)) == (5, PATH)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a b # first, of three\n# more\nb c  ## second\nc d #\n", "abcd"),
        ("a,b # first; of three\nb,c\nc,d\n", "abcd"),
        ("1 2 #first\n2 3# second, 9\n#9 9\n3 4\n", [1, 2, 3, 4]),
        ("a,1 b,2\nb,2 c,3\nc,3 d,4\nd,4\n", ["a,1", "b,2", "c,3", "d,4"]),
        ("0,0 0,1\n0,1 1,1\n1,1 1,2\n1,2\n", ["0,0", "0,1", "1,1", "1,2"]),
        ("Lee, A\tb\nb\tKim, B\tLee, A\nKim, B\td\nd\n", ["Lee, A", "b", "Kim, B", "d"]),
        ('"Lee, A" b\nb "Room # 5"\n"Room # 5" d\n', ["Lee, A", "b", "Room # 5", "d"]),
        ("New York: b\nb: New York, c\nc: d\nd:\n", ["New York", "b", "c", "d"]),
        ("a -> b\nb -> a, c\nc -> d\n", "abcd"),
        ("1\t2\n2\t1,3\n3\t4\n", [1, 2, 3, 4]),
        ("1:2\n2:1 3\n3:4\n", [1, 2, 3, 4]),
    ],
)
def test_comments_and_marks_in_an_adjacency_list(text, names):
    dataset = read(text, "x.adjlist")
    assert (np.array(dataset.node_ids).tolist(), edges(dataset)) == (list(names), PATH)
    assert not dataset.guesses


@pytest.mark.parametrize("delimiter", " \t;|")
def test_names_that_networkx_writes_and_cannot_read(delimiter):
    names = ["Lee,A", "C#", "#tag", "Kim,B"]
    write = partial(nx.write_adjlist, nx.path_graph(names), delimiter=delimiter)
    dataset = read(saved(write))
    assert (np.array(dataset.node_ids).tolist(), edges(dataset)) == (names, PATH)
    assert not dataset.guesses


def test_what_is_doubtful_in_an_adjacency_list_names_its_key():
    tagged = "a b #c\nb d\n"
    assert "line 1: '#c' may be a node; set graph.comments" in refusal(tagged, "x.adjlist")
    assert counts(read(tagged, "x.adjlist", comments=True)) == (3, 2, 0)
    assert counts(read(tagged, "x.adjlist", comments=False)) == (4, 3, 0)
    for text in "a b#c\na d\n", "a b\n#c b\n", "a,Room # 5,b\nb,a\n":
        assert "graph.comments" in read(text, "x.adjlist").guesses[0]
        assert not read(text, "x.adjlist", comments=False).guesses
    assert "graph.separator=comma or" in refusal("a b,c\nd e,f\n", "x.adjlist")
    assert "graph.separator" in read("a b\nb Lee,A\n", "x.adjlist").guesses[0]
    assert "graph.skip_lines=1" in refusal("node friends\na b\nb c\n", "x.adjlist")
    assert "'[2' has punctuation" in refusal("1: [2, 3]\n2: [3, 1]\n", "x.adjlist")
    spaced = saved(lambda file: nx.write_adjlist(nx.path_graph(["a", "New York", "b"]), file))
    assert "line 4: 'York' has no row" in refusal(spaced)


def test_an_adjacency_list_under_another_name_is_refused_with_the_key():
    assert "graph.format=adjlist" in refusal((INPUTS / "ring.adjlist").read_bytes())


def test_metis_that_is_also_an_edge_list():
    text = metis(nx.cycle_graph(4))
    assert edges(read(text)) == [[0, 1], [0, 3], [1, 2], [2, 3]]
    assert edges(read(text, format="edge_list")) == [[0, 2], [1, 3]]
    assert weights(read_graph(str(INPUTS / "weighted.graph"), True)) == [3, 1, 2, 9]


def test_pajek_lists_matrices_and_labels():
    lists = (
        '*Network n\n*Vertices 5\n1 "x"\n2 "x"\n*Arcslist\n2 1 3\n*Edges\n3 4 c Red\n*Partition p\n'
    )
    dataset = read(lists + "*Vertices 5\n1\n2\n")
    assert (dataset.graph.nodes, edges(dataset)) == (5, PATH)
    two_modes = read("*Vertices 3 1\n*Matrix\n2 0.5\n", weighted=True)
    assert (edges(two_modes), weights(two_modes)) == ([[0, 1], [0, 2]], [2, 0.5])
    assert list(read_graph(str(INPUTS / "club.net")).node_ids) == ["a b", "c", "d", "e", "f"]


@pytest.mark.parametrize(
    "links",
    [
        '*Arcs :1 "likes"\n1 2 5\n*Edges :2 "knows well"\n2 3 6\n*Arcs:3\n3 4 7\n',
        '*Arcs :1 "likes"\n*Arcs :2 "knows"\n*Arcs\n1: 1 2 5 [1-3]\n2:2 3 6\n2 : 3 4 7\n',
        "*Matrix :1\n0 5 0 0\n0 0 6 0\n0 0 0 0\n0 0 0 0\n*Edges :2\n3 4 7\n",
    ],
)
def test_pajek_s_relations_make_one_graph(links):
    dataset = read("*Vertices 4\n" + links, weighted=True)
    assert (edges(dataset), weights(dataset), dataset.guesses) == (PATH, [5, 6, 7], [])
    assert "relations as one graph" in " ".join(dataset.notes)


def test_the_first_of_several_graphs_is_a_guess():
    pajek = "*Network a\n*Vertices 2\n*Edges\n1 2\n"
    assert "more edges follow" in read(pajek * 2).guesses[0]
    graph = '<graph><edge source="a" target="b"/>{}</graph>'
    both = graph.format("") + graph.format('<edge source="b" target="c"/>')
    assert "graph.member" in read(f"<graphml>{both}</graphml>").guesses[0]
    second = read(f"<graphml>{both}</graphml>", member="2")
    assert (counts(second), second.guesses) == ((3, 2, 0), [])


@pytest.mark.parametrize(
    ("kind", "early", "late"),
    [("double", "9.5", "10"), ("integer", "9", "10"), ("date", "2009-05-01", "2010-01-01")],
)
def test_gexf_with_open_spells_and_values_that_change(kind, early, late):
    def values(key, old, new):
        return (
            f'<attvalues><attvalue for="{key}" value="{new}" start="{late}"/>'
            f'<attvalue for="{key}" value="{old}" start="{early}" end="{late}"/></attvalues>'
            f'<spells><spell end="{early}"/><spell start="{late}"/></spells>'
        )

    nodes = (f'<node id="{k}">{values("c", "old", "xy"[k // 2])}</node>' for k in range(4))
    links = (f'<edge source="{u}" target="{v}">{values("weight", 9, v)}</edge>' for u, v in PATH)
    text = (
        f'<gexf><graph mode="dynamic" timeformat="{kind}"><attributes class="node" mode="dynamic">'
        '<attribute id="c" title="class" type="string"/></attributes>'
        f"<nodes>{''.join(nodes)}</nodes><edges>{''.join(links)}</edges></graph></gexf>"
    )
    dataset = read(text, weighted=True)
    assert (edges(dataset), weights(dataset)) == (PATH, [1, 2, 3])
    assert dataset.labels.tolist() == [0, 0, 1, 1]
    assert "Took the latest values of 'class', 'weight'." in dataset.notes


def test_matlab_4():
    for network in MATRIX, MATRIX.toarray():
        variables = {"remark": "text", "A": network, "label": [1.0, 2, 2, 1, 3]}
        dataset = read(saved(scipy.io.savemat, variables, format="4"), weighted=True)
        assert (edges(dataset), weights(dataset)) == (PATH, [1.5, 2, 0.25])
        assert dataset.labels.tolist() == [0, 1, 1, 0, 2]
    big_endian = struct.pack(">5i2s25d", 1000, 5, 5, 0, 2, b"A", *MATRIX.toarray().ravel())
    assert edges(read(big_endian)) == PATH


def test_d3_links_name_their_nodes_by_place_or_by_name():
    nodes = [
        {"name": name, "group": group} for name, group in zip("abcd", [1, 1, 2, 2], strict=True)
    ]
    for ends in PATH, ["ab", "bc", "cd"]:
        links = [{"source": u, "target": v, "value": 2} for u, v in ends]
        dataset = read(json.dumps({"nodes": nodes, "links": links}), weighted=True)
        assert (edges(dataset), weights(dataset)) == (PATH, [2, 2, 2])
        assert dataset.labels.tolist() == [0, 0, 1, 1]


def test_matlab_has_labels_and_attributes():
    classes, features = [0, 1, 1, 0, 2], np.arange(10.0).reshape(5, 2)
    for labels in {"group": sp.csc_array(np.eye(3)[classes])}, {"Label": np.add(classes, 1)}:
        dataset = read(matlab(Network=MATRIX, Attributes=features, **labels))
        assert dataset.labels.tolist() == classes and np.array_equal(dataset.features, features)
    assert read(matlab(network=MATRIX, group=sp.csc_array(np.ones((5, 2))))).labels is None
    two = matlab(p=MATRIX, q=sp.eye_array(5, k=4))
    assert "graph.member" in refusal(two) and counts(read(two, member="q")) == (5, 1, 0)


def test_a_tu_folder_is_one_graph_with_its_node_data():
    content = tu_folder(node_labels="0\n1\n1\n0\n2\n", node_attributes=" 0.5, 1\n" * 5)
    dataset = read(content)
    assert dataset.labels.tolist() == [0, 1, 1, 0, 2] and dataset.features.shape == (5, 2)
    assert counts(read(content, member="TOY_A.txt")) == (4, 3, 0)


def test_a_workbook_s_sheet_is_picked_by_its_name_or_the_key():
    assert edges(read(workbook(Nodes=[["id"], [7]], Edges=PATH))) == PATH
    two = workbook(May=PATH, June=[["a\nb", "c, d"], ["c, d", "=1"], ["e", "f"]])
    assert "graph.member" in refusal(two) and edges(read(two, member="May")) == PATH
    assert "June, line 2: one end" in refusal(two, member="June")  # a formula without its value


def with_declared_rows(rows):
    """A sparse matrix's size stands in its file as two 32-bit integers."""
    return matlab(False, network=MATRIX).replace(
        struct.pack("<ii", 5, 5), struct.pack("<ii", rows, 5), 1
    )


def packed_zeros(size):
    packed = zlib.compress(struct.pack("<II", 14, size) + bytes(size))
    return WRITTEN["matlab"][:128] + struct.pack("<II", 15, len(packed)) + packed


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (parquet({"from": [1] * 50_000, "to": 2}), {"max_expanded": "99KiB"}, "expands past"),
        (parquet({"from": ["x" * 9999] * 50, "to": 2}), {"max_expanded": "99KiB"}, "expands past"),
        (workbook(a=[[1, 2]] * 3000), {"max_expanded": "99KiB"}, "expands past"),
        (packed_zeros(2**20), {"max_expanded": "99KiB"}, "expands past"),
        (with_declared_rows(2**31 - 1), {}, "graph.max_isolated"),
        ("*Vertices 999999999\n*Edges\n1 2\n", {}, "graph.max_isolated"),
        ("*Vertices 2\n*Edges\n1 2\n2 3\n", {}, "line 4: node 3 is outside"),
        ("*Vertices 2\n*Edges\n1 b\n", {}, "line 3: '1 b' is no line"),
        ("999999999 1\n2\n1\n", {"format": "metis"}, "no line for each"),
        ("3 2\n2\n1 3\n1\n", {"format": "metis"}, "line 3: node 3 does not list"),
        ("3 2\n2\n1 3\n\n", {"format": "metis"}, "it is truncated"),
        ("0 1 1\n1 0 0\n1 0 0\n", {"format": "adjlist"}, "adjacency matrix"),
        (saved(lambda f: nx.write_multiline_adjlist(nx.path_graph(3), f)), {}, "as an edge list"),
        ('{"nodes": [{"id": 7}], "links": [{"source": 7, "target": 8}]}', {}, "ends at '8'"),
        (WRITTEN["node-link"][:-9], {}, "line 1: the JSON is truncated"),
        (WRITTEN["gexf"][:-20], {}, "the GEXF is truncated"),
        (b'<!DOCTYPE gexf [<!ENTITY a "b">]><gexf a="b"/>', {}, "entities are refused"),
        (b"MATLAB 7.3 MAT-file".ljust(512) + b"\x89HDF", {}, "-v7"),
        (tu_folder(A="1, 6\n"), {}, "TOY_A.txt, line 1: node 6 is outside"),
        (tu_folder(node_labels="1\n2\n"), {}, "2 rows in place of 5"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(content, keys, message):
    assert message in refusal(content, **keys)


def test_the_line_that_converts_a_pyg_object_works():
    torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    mask = torch.tensor([True, True, False, False, False])
    data = pyg.Data(torch.ones(5, 2), torch.tensor(PATH).T, y=mask.long(), train_mask=mask)
    torch.save(data, "graph.pt")
    for content in Path("graph.pt").read_bytes(), pickle.dumps(data):
        message = refusal(content)
        assert "DGL graph with np.savez(" in message
    exec(re.search(r"PyG object with (.*?\)\))", message)[1], {"np": np, "data": data})
    dataset = read_graph("graph.npz")
    assert (edges(dataset), dataset.features.shape) == (PATH, (5, 2))
    assert dataset.labels.tolist() == dataset.split.tolist() == [1, 1, 0, 0, 0]


def test_parquet_whose_schema_contradicts_its_statistics():
    """pyarrow aborts the process if it is asked for such a column's metadata."""
    optional, required = b"%\x02\x18\x02to", b"%\x00\x18\x02to"
    content = parquet({"from": ["a", "b"], "to": ["b", "c"]})
    assert "truncated or damaged" in refusal(content.replace(optional, required))

"""The other formats, as their own libraries write them, and the containers around them."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from gcnbench import UsageError
from gcnbench.graphs.dataset import TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION
from gcnbench.graphs.readers import read_graph
from tests.graphs.readers.test_edge_lists import PATH, counts, edges, read, refusal, weights
from tests.helpers import public_data

MAX_NODES = 2**31 - 1
VALUES = [1.5, 2, 0.25]
MATRIX = sp.coo_array((VALUES, ([0, 2, 2], [1, 1, 3])), shape=(5, 5))
BANNER = "%%MatrixMarket matrix coordinate"


def saved(write, *arguments, **options):
    write(stream := io.BytesIO(), *arguments, **options)
    return stream.getvalue()


def npz(**arrays):
    return saved(np.savez_compressed, **arrays)


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def csr_parts(prefix, matrix):
    return {prefix + k: getattr(matrix.tocsr(), k) for k in ("data", "indices", "indptr", "shape")}


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def parquet(frame, **options):
    return saved(pd.DataFrame(frame).to_parquet, **options)


def matlab(compressed=True, **variables):
    return saved(scipy.io.savemat, variables, do_compression=compressed)


def node_link(graph, key="links"):
    nodes = [{"id": node, **own} for node, own in graph.nodes(data=True)]
    links = [{"source": u, "target": v, **own} for u, v, own in graph.edges(data=True)]
    return json.dumps({"nodes": nodes, key: links}).encode()


def tu_folder(**changes):
    parts = {
        "A": "1, 2\n2, 1\n2, 3\n3, 2\n3, 4\n4, 3\n",
        "graph_indicator": "1\n1\n1\n1\n2\n",
        "edge_attributes": "1.5\n1.5\n2\n2\n0.25\n0.25\n",
        "graph_labels": "1\n-1\n",
    }
    return zipped({f"TOY/TOY_{name}.txt": text for name, text in (parts | changes).items()})


def networkx_text(generate, graph=None):
    return "\n".join(generate(graph or nx.from_scipy_sparse_array(MATRIX))).encode()


WRITTEN = {
    "mtx": saved(scipy.io.mmwrite, MATRIX),
    "mtx symmetric": saved(scipy.io.mmwrite, MATRIX + MATRIX.T, symmetry="symmetric"),
    "mtx dense": saved(scipy.io.mmwrite, MATRIX.toarray()),
    "mtx dense symmetric": saved(scipy.io.mmwrite, (MATRIX + MATRIX.T).toarray()),
    **{form: saved(sp.save_npz, MATRIX.asformat(form)) for form in ("csr", "csc", "coo", "dia")},
    "bsr": saved(sp.save_npz, MATRIX.tobsr((5, 5))),
    "gnn-benchmark": npz(**csr_parts("adj_", MATRIX)),
    "arrays": npz(edge_index=np.array(PATH).T, edge_weight=VALUES, num_nodes=5),
    "graphml": networkx_text(nx.generate_graphml),
    "gml": networkx_text(nx.generate_gml),
    "gexf": networkx_text(nx.generate_gexf),
    "pajek": networkx_text(nx.generate_pajek),
    "node-link": node_link(nx.from_scipy_sparse_array(MATRIX), "edges"),
    "metis": b"% a remark\n5 3 011 2\n7 7 2 6\n7 7 1 6 3 8\n% more\n7 7 2 8 4 1\n7 7 3 1\n7 7\n",
    "matlab": matlab(network=MATRIX, remark="text", cells=np.array([[1], "a"], object)),
    "matlab 6": matlab(False, A=MATRIX.toarray()),
    "tu": tu_folder(),
}
# Their nodes are the ids that occur, so they cannot have an isolated one.
TABLES = {
    "parquet": parquet({"to": ["b", "c", "d"], "from": ["a", "b", "c"], "weight": VALUES}),
    "parquet groups": parquet(np.c_[PATH, VALUES], row_group_size=2, compression=None),
    "xlsx": workbook(
        Sheet1=[["Links"], [], ["From", "To", "Weight"], *np.c_[PATH, VALUES].tolist()]
    ),
}
PACKERS = {
    "plain": bytes,
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda data: zipped({"a/g": data, "README.txt": "Hello", "__MACOSX/a/._g": "x"}),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_every_format_is_known_by_its_content(packer):
    for form, content in WRITTEN.items():
        dataset = read(PACKERS[packer](content), "download", weighted=True)
        values = [6, 8, 1] if form == "metis" else VALUES  # whose weights are integers
        assert (dataset.graph.nodes, edges(dataset), weights(dataset)) == (5, PATH, values), form
        assert read_graph("download").graph.weights is None
    for form, content in TABLES.items():
        dataset = read(PACKERS[packer](content), "download", weighted=True)
        assert (dataset.graph.nodes, edges(dataset), weights(dataset)) == (4, PATH, VALUES), form


@pytest.mark.parametrize("form", ["mtx", "graphml", "gml", "gexf", "pajek", "node-link", "metis"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_text_formats_in_other_encodings(form, encoding):
    text = "\r\n" + WRITTEN[form].decode().replace("\n", "\r\n")
    assert edges(read(text.encode(encoding))) == PATH


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ca-GrQc.txt", (5242, 14484, 12)),
        ("karate.mtx", (34, 78, 0)),
        ("west0067.mtx", (67, 287, 2)),
        ("jagmesh7.mtx", (1138, 3156, 1138)),
        ("cora.npz", (2708, 5278, 0)),
    ],
)
def test_public_graphs(name, expected):
    path = public_data("graphs", name)
    dataset = read_graph(str(path))
    assert counts(dataset) == expected
    if name == "cora.npz":
        assert (dataset.features.shape, dataset.labels.max()) == ((2708, 1433), 6)
    assert "truncated" in refusal(path.read_bytes()[:-90].rpartition(b"\n")[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{BANNER} pattern general\n3 3 1\n1 2\n2 3\n", "line 4: more than the 1"),
        (f"{BANNER} pattern general\n3 3 2\n1 2\n\n0 3\n", "line 5: node 0 is outside"),
        (f"{BANNER} pattern general\n3 3 2\n1 4\n2 3\n", "line 3: node 4 is outside"),
        (f"{BANNER} pattern general\n3 3 2\n1 2\n2 x\n", "line 4: the index 'x'"),
        (f"{BANNER} pattern general\n3 3 2\n1 2\n2 2.5\n", "line 4: the index '2.5'"),
        (f"{BANNER} real general\n3 3 2\n1 2 1\n2 3", "line 4: 2 values"),
        (f"{BANNER} real general\n% only this", "line 2: it is truncated"),
        (f"{BANNER} real general\n3 3\n", "line 2: '3 3' is not the size line"),
        (f"{BANNER} fancy general\n3 3 0\n", "line 1: "),
        (f"{BANNER} real general\n3 3 0\n", "no edges"),
        (f"{BANNER} pattern general\n{10**12} {10**12} 1\n1 2\n", "line 2: it declares"),
        (f"{BANNER} pattern general\n{10**9} {10**9} 1\n1 2\n", "graph.max_isolated"),
        (f"{BANNER} pattern general\n3 3 {10**15}\n1 2\n", "line 2: it declares"),
        ("%%MatrixMarket matrix array real general\n99999 99999\n1\n", "line 2: it declares"),
        ("3 3 4\n1 2 1\n2 3 1\n", "line 1 declares 4 edges, and it holds 2"),
        ("2 3 2\n1 2\n2 3\n", "graph.bipartite=true"),
    ],
)
def test_matrix_market_refusals(text, message):
    assert message in refusal(text, "graph.mtx")


def test_matrix_market_that_scipy_refuses_or_misreads():
    text = f"{BANNER.lower()} real general\n4 4 3\n1 2 1,5\n% note\n2 3.0 2\n3 4 0,25 "
    dataset = read(text, weighted=True)
    assert (edges(dataset), weights(dataset)) == (PATH, VALUES)


def test_a_matrix_that_is_not_square_needs_the_key():
    text = f"{BANNER} pattern general\n2 3 2\n1 1\n2 3\n"
    assert "graph.bipartite=true" in refusal(text)
    assert edges(read(text, bipartite=True)) == [[0, 2], [1, 4]]


def test_the_limit_on_isolated_nodes_is_a_key():
    text = f"{BANNER} pattern general\n100 100 1\n1 2\n"
    assert "graph.max_isolated" in refusal(text, max_isolated=97)
    assert counts(read(text, max_isolated=98)) == (100, 1, 0)


def test_the_most_nodes_are_those_of_a_case(monkeypatch):
    """Up to the point where the graph would be allocated."""
    monkeypatch.setattr("gcnbench.graphs.readers.assemble.assemble", lambda *given: given[1:])
    monkeypatch.setattr("gcnbench.graphs.readers.with_node_data", lambda _, given: given)
    text = f"{BANNER} pattern general\n{{0}} {{0}} 1\n{{0}} 1\n"
    nodes, found = read(text.format(MAX_NODES), max_isolated=MAX_NODES)
    assert (nodes, found.sources.tolist()) == (MAX_NODES, [MAX_NODES - 1])
    assert "the most is" in refusal(text.format(MAX_NODES + 1), max_isolated=MAX_NODES)


@pytest.mark.parametrize("dtype", ["int64", "uint8", ">i4", "float32", "U3", "S3"])
def test_edge_arrays_either_way_round(dtype):
    array = (10 * np.array(PATH)).astype(dtype)
    for content in (saved(np.save, array), saved(np.save, array.T), npz(anything=array)):
        assert edges(read(content)) == PATH


def test_arrays_that_need_a_key():
    square = saved(np.save, [[0, 1], [2, 1]])
    assert "graph.columns=rows" in refusal(square)
    assert counts(read(square, columns="1:2")) == (3, 2, 0)
    assert counts(read(square, columns="rows")) == (3, 1, 1)
    several = npz(p=PATH, q=PATH[:1])
    assert "graph.member" in refusal(several)
    assert edges(read(several, member="p")) == PATH
    assert weights(read(saved(np.save, np.c_[PATH, VALUES]), weighted=True)) == VALUES


def declaring(shape):
    header = {"descr": "<i8", "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header) + bytes(32)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (declaring((10**12, 2)), "truncated"),
        (npz(edges=PATH)[:-30], "truncated"),
        (saved(np.save, np.arange(6)), "not E x 2"),
        (saved(np.save, MATRIX.toarray()), "adjacency matrix"),
        (saved(np.save, [[0, 1], [1, 2.5], [2, 3]]), "edge 2: the id 2.5"),
        (saved(np.save, np.float32([[0, 1], [1, 2**24 + 1], [2, 3]])), "float32"),
        (saved(sp.save_npz, sp.coo_array(([1], ([0], [1])), (10**9, 10**9))), "it declares"),
        (npz(**{**csr_parts("adj_", MATRIX), "adj_indices": [1, 1, 99]}), "damaged"),
        (npz(**{**csr_parts("adj_", MATRIX), "adj_indptr": [0, 9, 0, 0, 0, 0]}), "damaged"),
        (npz(**csr_parts("adj_", MATRIX), labels=[0, 1]), "labels have 2 rows, for 5"),
        (npz(**csr_parts("adj_", MATRIX), attr_matrix=np.full((5, 1), np.nan)), "column 0 is NaN"),
        (npz(edges=PATH, features=np.ones((3, 2))), "node 3 is outside"),
        (npz(edges=PATH, train_idx=[0, 1], test_idx=[1]), "row 1 is also in train"),
        (zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}), "workbook is truncated"),
        (zipped({"content.xml": ""}), "save the sheet as .xlsx or CSV"),
        (zipped({}), "no files"),
        (gzip.compress(b"1 2\n" * 99)[:-9], "gzip data is truncated"),
        (bz2.compress(b"1 2\n" * 99)[:-9], "bzip2 data is truncated"),
        (lzma.compress(b"1 2\n" * 99)[:-9], "xz data is truncated"),
        (WRITTEN["graphml"][:-40], "line 16: the GraphML is truncated"),
        (WRITTEN["gml"][:-5], "line 35: the GML is truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(content, message):
    assert message in refusal(content)


def test_features_labels_and_split_beside_the_edges():
    features = sp.csr_array(np.arange(10.0).reshape(5, 2))
    parts = {**csr_parts("adj_", MATRIX), **csr_parts("attr_", features)}
    dataset = read(npz(**parts, labels=[7, 3, -1, 3, 7], metadata=np.array({"a": 1})))
    assert dataset.features.dtype == np.float32 and (dataset.features != features).nnz == 0
    assert dataset.labels.tolist() == [1, 0, UNLABELLED, 0, 1]
    assert "Ignored the arrays 'metadata'." in dataset.notes

    assert read(npz(edges=PATH, labels=[0, 3, 3, 1])).labels.tolist() == [0, 3, 3, 1]
    assert read(npz(edges=PATH, labels=[0, 0, 0, 0])).labels is None

    labels, mask = np.eye(2)[[0, 1, 1, 0, 1]], np.arange(5) < 2
    dataset = read(npz(edges=PATH, x=features.toarray(), y=labels, train_mask=mask, test_idx=[4]))
    assert np.array_equal(dataset.features, features.toarray())
    assert dataset.labels.tolist() == [0, 1, 1, 0, 1]
    assert dataset.split.tolist() == [TRAIN, TRAIN, UNUSED, UNUSED, TEST]


@pytest.mark.parametrize("generate", [nx.generate_graphml, nx.generate_gml])
def test_node_attributes(generate):
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, {n: {"f10": n / 2, "f2": 1.0, "x": 0.5} for n in graph})
    dataset = read(networkx_text(generate, graph))
    assert counts(dataset) == (34, 78, 0)
    assert dataset.labels.tolist() == [graph.nodes[n]["club"] == "Officer" for n in graph]
    assert dataset.features.tolist() == [[1, n / 2] for n in graph]


def test_markup_that_networkx_alone_refuses():
    gml = 'Creator "Zoë"\ngraph\n[ node [ id 1 ] node [ id 2 label "Zoë" ]\n'
    gml += "edge [ source 1 target 2 value 3 ] edge [ source 2 target 1 value 4 ] ]"
    assert weights(read(gml, weighted=True, repeated_edges="max")) == [4]
    graphml = '<graphml><graph edgedefault="undirected"><node id="a"/><node id="b"/><node id="c"/>'
    graphml += '<edge source="a" target="b" directed="true"/></graph></graphml>'
    assert counts(read(graphml)) == (3, 1, 0)


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_no_file_runs_code_or_reads_another():
    objects = np.array([MakesFolder()])
    contents = [pickle.dumps(MakesFolder(), protocol) for protocol in range(6)]
    contents += [saved(np.save, objects), npz(edges=objects), zipped({"m/data.pkl": contents[2]})]
    for content in contents:
        assert "could run code" in refusal(content)
    assert "line 1" in refusal("1 2 {'weight': __import__('os').mkdir('ran')}\n", weighted=True)
    assert not Path("ran").exists()
    for entity in ('"aaaa"', 'SYSTEM "graph.txt"'):
        text = f"<!DOCTYPE graphml [<!ENTITY a {entity}>]>\n<graphml><graph>&a;</graph></graphml>"
        assert "entities are refused" in refusal(text.encode("utf-16"))


@pytest.mark.parametrize("packer", [name for name in PACKERS if name != "plain"])
def test_the_limit_on_expansion_is_a_key(packer):
    packed = PACKERS[packer](b"1 2\n" * 1000)
    assert "limit of 3 KiB" in refusal(packed, max_expanded="3KiB")
    assert counts(read(packed, max_expanded="4KiB")) == (2, 1, 0)


def test_expansion_is_limited_by_default_and_across_layers():
    assert "limit of 128 MiB" in refusal(gzip.compress(bytes(2**22)) * 2000)
    content = b"1 2\n"
    for _ in range(9):
        content = gzip.compress(content)
    assert "layers deep" in refusal(content)


def test_the_graph_is_found_in_a_folder_or_an_archive():
    Path("konect").mkdir()
    for name, text in {"out.x": "% sym\n1 2\n", "README.x": "Hi", "meta.x": "a: b"}.items():
        Path("konect", name).write_text(text)
    for path in ("konect", shutil.make_archive("k", "bztar", ".", "konect")):
        assert counts(read_graph(path)) == (2, 1, 0)
    two = zipped({"a.txt": "1 2\n", "b.txt": "1 2\n2 3\n3\n"})
    assert "graph.member" in refusal(two, "two.zip")
    assert counts(read(two, member="a.txt")) == (2, 1, 0)
    assert refusal(two, "two.zip", member="b.txt").startswith("two.zip/b.txt, line 3")


def test_a_folder_may_hold_only_so_many_visible_files(monkeypatch):
    monkeypatch.setattr("gcnbench.graphs.folders.MAX_FILES", 2)
    Path("data/.git").mkdir(parents=True)
    for name in "edges.txt", "notes.txt", ".DS_Store", ".git/HEAD":
        Path("data", name).write_text("1 2\n")
    assert counts(read_graph("data")) == (2, 1, 0)
    Path("data/third.txt").touch()
    with pytest.raises(UsageError, match="data: the folder holds over 2 files"):
        read_graph("data")


def test_paths_that_are_no_files():
    os.mkfifo("pipe")
    for path, message in {"absent": "cannot read", "pipe": "pipe", None: "graph.path"}.items():
        with pytest.raises(UsageError, match=message):
            read_graph(path)


OGB = {
    "raw/edge": "0,1\n1,2\n2,3\n",
    "raw/num-node-list": "5\n",
    "raw/num-edge-list": "3\n",
    "raw/node-feat": "0.5,1\n2,3\n4,5\n6,7\n8,-1e-1\n",
    "raw/node-label": "1\n0\n\n2.0\nnan\n",
    "split/time/train": "0\n2\n",
    "split/time/valid": "3\n",
    "split/time/test": "1\n",
}


def ogb(changes=None):
    files = {"RELEASE_v1.txt": b"v1", "processed/data.pt": pickle.dumps(MakesFolder())}
    for name, text in {**OGB, **(changes or {})}.items():
        if text is not None:
            files[f"{name}.csv.gz"] = gzip.compress(text.encode(), mtime=0)
    return {f"ogbn_toy/{name}": content for name, content in files.items()}


def test_ogb_as_a_folder_and_as_downloaded():
    binary = ogb({name: None for name in OGB if name.startswith("raw")})
    features = np.float32([[0.5, 1], [2, 3], [4, 5], [6, 7], [8, -0.1]])
    binary["ogbn_toy/raw/node-label.npz"] = npz(node_label=[[1], [0], [np.nan], [2], [np.nan]])
    binary["ogbn_toy/raw/data.npz"] = npz(
        edge_index=np.array(PATH).T, node_feat=features, num_nodes_list=[5]
    )
    zipfile.ZipFile(io.BytesIO(zipped(ogb()))).extractall()
    for dataset in (read_graph("ogbn_toy"), read(zipped(ogb())), read(zipped(binary))):
        assert (dataset.graph.nodes, edges(dataset)) == (5, PATH)
        assert np.array_equal(dataset.features, features)
        assert dataset.labels.tolist() == [1, 0, UNLABELLED, 2, UNLABELLED]
        assert dataset.split.tolist() == [TRAIN, TEST, UNUSED, VALIDATION, UNUSED]


def test_ogb_tables_with_padding_and_in_many_blocks(monkeypatch):
    monkeypatch.setattr("gcnbench.graphs.readers.number_table.BLOCK_BYTES", 12)
    changes = {"raw/edge": '\n0, 1\n,,\n "1" ,2.0\n \n2,3', "split/time/valid": ""}
    dataset = read(zipped(ogb(changes)))
    assert edges(dataset) == PATH
    assert dataset.labels.tolist() == [1, 0, UNLABELLED, 2, UNLABELLED]
    assert dataset.split.tolist() == [TRAIN, TEST, UNUSED, UNUSED, UNUSED]
    assert "line 5: the value inf" in refusal(zipped(ogb({"raw/node-feat": "1,2\n" * 4 + "1,inf"})))


def test_one_of_several_edge_features_is_the_weight():
    content = zipped(ogb({"raw/edge-feat": "1,2\n3,1\n0.5,0\n"}))
    assert "graph.edge_feature" in refusal(content, weighted=True)
    assert weights(read(content, weighted=True, edge_feature="mean")) == VALUES
    assert weights(read(content, weighted=True, edge_feature=1)) == [1, 3, 0.5]
    assert "from 1 to 2" in refusal(content, weighted=True, edge_feature=3)


def test_ogb_splits_by_name_or_number():
    other = {
        f"split/year/{part}": f"{k}\n" for part, k in {"train": 3, "valid": 0, "test": 1}.items()
    }
    for keys in {"member": "year"}, {"split": 1}:
        dataset = read(zipped(ogb(other)), **keys)
        assert (dataset.splits, dataset.split.tolist()[3]) == (2, TRAIN)


def test_ogb_without_features_and_with_several_tasks():
    dataset = read(zipped(ogb({"raw/node-feat": None, "raw/node-label": "1,1\n" * 5})))
    assert dataset.features is dataset.labels is None
    assert "2 tasks" in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"raw/edge": "0,1\n1,2\n"}, "edge.csv.gz, line 2: it is truncated"),
        ({"raw/edge": "0,1\n1,5\n2,3\n"}, "edge.csv.gz, line 2: node 5 is outside"),
        ({"raw/edge": None}, "lacks ogbn_toy/raw/edge.csv.gz"),
        ({"raw/node-feat": "1,2\n3\n"}, "node-feat.csv.gz, line 2: it is no table of numbers"),
        ({"raw/node-feat": "1\n\n2\nx\n"}, "node-feat.csv.gz, line 4: it is no table"),
        ({"raw/edge": "0,1\n\n1,2.5\n2,3\n"}, "line 3: the value 2.5 is not a whole number"),
        ({"raw/edge": "0,1\n1,\n2,3\n"}, "line 2: the value is missing"),
        ({"raw/node-feat": "1\n2\nnan\n4\n5\n"}, "node-feat.csv.gz, line 3"),
        ({"raw/node-label": "1\n0\n"}, "2 rows in place of 5"),
        ({"raw/num-node-list": "2\n3\n"}, "2 graphs"),
        ({"raw/num-node-list": f"{10**12}\n"}, "it declares"),
        ({"raw/triplet-type-list": "a,b,c\n"}, "several kinds of node"),
        ({"split/time/test": "9\n"}, "test: 9 is out of range"),
    ],
)
def test_ogb_refusals(changes, message):
    assert message in refusal(zipped(ogb(changes)))

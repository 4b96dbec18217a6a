"""Write, vary, read back; and damage files at random, to be read or refused but never to crash."""

import csv
import io
import random
import warnings
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io

from gcnbench import UsageError
from tests.graphs.readers.test_edge_lists import INPUTS, edges, read, refusal, weights
from tests.graphs.readers.test_formats import (
    MATRIX,
    OGB,
    PACKERS,
    TABLES,
    WRITTEN,
    ogb,
    saved,
    zipped,
)

WORDS = ["C#", "NA", "null", "Zoë", "O'Neil", "50%", "n1", "n2", "x-y", "True", "a.b", "€uro"]
PHRASES = [*WORDS[:6], "New York", "Lee, A", "north; upper", 'the "one"', "a|b", "two\nlines"]
HEADERS = [("source", "target"), ("From", "To"), ("SRC", "DST"), ("FromNodeId", "ToNodeId")]


def some_graph(rng, names):
    """Connected, with loops and repeats, as (source, target, weight)."""
    nodes = rng.sample(names, rng.randint(4, len(names)))
    pairs = [(node, rng.choice(nodes[:k])) for k, node in enumerate(nodes) if k]
    pairs += [(rng.choice(nodes), rng.choice(nodes)) for _ in range(rng.randint(0, 12))]
    rng.shuffle(pairs)
    return [(u, v, rng.choice([0.25, 1.5, 2.0, 12.125])) for u, v in pairs]


def some_numbers(rng):
    start = rng.choice([0, 1, 1000, 2**53, 2**63 - 40])
    return rng.sample(range(start, start + 40), 12)


def assert_same(dataset, links, context):
    """Against NetworkX, with numbers in their order and names as they first appear."""
    graph = nx.Graph()
    for u, v, weight in links:
        graph.add_edge(u, v, weight=max(weight, graph.get_edge_data(u, v, {}).get("weight", 0)))
    order = sorted(graph) if isinstance(links[0][0], int) else list(graph)
    matrix = np.triu(nx.to_numpy_array(graph, order), 1)
    assert (dataset.graph.nodes, dataset.self_loops) == (len(graph), nx.number_of_selfloops(graph))
    assert edges(dataset) == np.argwhere(matrix).tolist(), context
    if dataset.graph.weights is not None:
        assert weights(dataset) == matrix[matrix > 0].tolist(), context


def as_people_save(rng, links, separator):
    comma = separator != "," and rng.random() < 0.3
    table = [[u, v, str(w).replace(".", ",") if comma else w] for u, v, w in links]
    top = []
    if rng.random() < 0.7:
        case = rng.choice([str, str.upper, str.lower])
        table.insert(0, [case(name) for name in (*rng.choice(HEADERS), "Weight")])
        order = rng.sample(range(3), 3)
        table = [[row[k] for k in order] for row in table]
        if rng.random() < 0.3:
            table = [[k - 1 if k else "", *row] for k, row in enumerate(table)]
        top = rng.choice([[], ["Links between the sites"], ["Export, May 2024", ""]])
    lines, quoting = top, rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    for row in table:
        csv.writer(line := io.StringIO(), delimiter=separator, quoting=quoting).writerow(row)
        lines += rng.choice([[]] * 12 + [[""], ["  "], ["# a remark, in passing"], ["% 1 2"]])
        lines.append(line.getvalue().removesuffix("\r\n"))
    end = rng.choice(["\n", "\r\n", "\r"])
    text = end.join(lines) + rng.choice(["", end, end * 3])
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("separator", ",;\t| ")
def test_a_file_as_people_save_it_reads_as_the_clean_one(separator, monkeypatch):
    for seed in range(24):
        rng = random.Random(f"{separator}{seed}")
        monkeypatch.setattr("gcnbench.graphs.readers.rows.BLOCK_BYTES", rng.choice([40, 2**20]))
        monkeypatch.setattr("gcnbench.graphs.readers.rows.BLOCK_ROWS", rng.choice([4, 2**10]))
        monkeypatch.setattr(
            "gcnbench.graphs.readers.numbering.NAMES_PER_GROUP", [5, 2**18][seed % 2]
        )
        links = some_graph(rng, rng.choice([some_numbers(rng), WORDS, PHRASES]))
        content, weighted = as_people_save(rng, links, separator), rng.random() < 0.5
        try:
            dataset = read(content, weighted=weighted, repeated_edges="max")
        except UsageError as error:
            # The one doubt that such files leave: a comma before three digits.
            assert "graph.decimal" in str(error), content
            dataset = read(content, weighted=weighted, repeated_edges="max", decimal="comma")
        assert_same(dataset, links, content)


@pytest.mark.parametrize("lines", [2, 127, 128, 400])
def test_names_are_numbered_as_they_first_appear(lines, monkeypatch):
    for seed in range(10):
        rng = random.Random(seed)
        monkeypatch.setattr(
            "gcnbench.graphs.readers.numbering.NAMES_PER_GROUP", rng.choice([1, 5, 2**18])
        )
        written = rng.choices(["", "", *PHRASES, *map(str, range(60))], k=2 * lines)
        pairs = np.reshape(written, (-1, 2)).tolist()
        dataset = read(saved(np.save, pairs), columns="1:2")
        assert np.array(dataset.node_ids).tolist() == list(dict.fromkeys(written))
        assert_same(dataset, [(u, v, 1) for u, v in pairs], pairs)


def frame(links):
    return pd.DataFrame(links, columns=["source", "target", "weight"])


def multigraph(links):
    return nx.MultiDiGraph([(u, v, {"weight": weight}) for u, v, weight in links])


WRITERS = {
    "savetxt": lambda file, links: np.savetxt(file, links),
    "savetxt header": lambda file, links: np.savetxt(file, links, "%g", ",", header="from,to,w"),
    "save": lambda file, links: np.save(file, links),
    "to_csv": lambda file, links: frame(links).to_csv(file),
    "to_csv unnamed": lambda file, links: pd.DataFrame(links).to_csv(file),
    "to_csv German": lambda file, links: frame(links).to_csv(file, sep=";", decimal=","),
    "to_csv spaces": lambda file, links: frame(links).to_csv(file, sep=" "),
    "to_string": lambda file, links: file.write(frame(links).to_string().encode()),
    "edgelist": lambda file, links: nx.write_edgelist(multigraph(links), file),
    "edgelist csv": lambda file, links: nx.write_edgelist(multigraph(links), file, delimiter=","),
    "to_parquet": lambda file, links: frame(links).to_parquet(file),
    "to_parquet shuffled": lambda file, links: frame(links).sample(frac=1).to_parquet(file),
    "weighted": lambda file, links: nx.write_weighted_edgelist(multigraph(links), file),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_what_the_libraries_write(writer):
    for seed in range(8):
        rng = random.Random(f"{writer}{seed}")
        links = some_graph(rng, rng.sample(range(60), 12))
        content = saved(WRITERS[writer], links)
        packed = rng.choice([bytes, PACKERS["gz"], PACKERS["zip"]])(content)
        dataset = read(packed, weighted=seed % 2 == 0, repeated_edges="max")
        assert_same(dataset, links, content)
        assert not dataset.guesses, content


@pytest.mark.parametrize("form", ["{} {}", "{},{}", '"{}, Jr";"{}"', "{} {} {{}}"])
def test_the_line_of_a_fault_is_exact_in_any_block(form, monkeypatch):
    monkeypatch.setattr("gcnbench.graphs.readers.rows.BLOCK_BYTES", 500)
    for seed in range(4):
        rng = random.Random(seed)
        lines = [rng.choice([form.format(k, k + 1)] * 8 + ["", "# remark"]) for k in range(500)]
        lines[place := rng.randrange(20, 500)] = "7"
        assert f"line {place + 1}: one value" in refusal("\r\n".join(lines))


SPLINTERS = [
    *(bytes([byte]) for byte in b"\"',;|\t \n\r#%{}[]<>-.e0\\\0\xff"),
    *(b"9" * 30, b"1e999", b"nan", b"-1", b"source", b"\n\n", b'""', b"sep=", "٣²".encode()),
]


def damaged(rng, content):
    data = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        place, length = rng.randint(0, len(data)), rng.choice([0, 1, 1, 3, 10])
        piece = rng.choice([b"", rng.randbytes(1), data[rng.randint(0, place) :][:12]])
        data[place : place + length] = rng.choice([piece, rng.choice(SPLINTERS)])
    return bytes(data[: rng.randint(0, len(data))] if rng.random() < 0.2 else data)


def damaged_within(rng, content):
    """Past an archive's checksums. A binary format mostly keeps its length, or little is read."""
    if content.startswith(b"PK") and rng.random() < 0.8:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(list(members))
        return zipped(members | {name: damaged(rng, members[name])})
    if rng.random() < 0.3:
        return damaged(rng, content)
    data = bytearray(content)
    data[rng.randrange(len(data))] = rng.choice([0, 1, 14, 255, *b"0129 \n", rng.randrange(256)])
    return bytes(data)


NEWER = "gexf", "pajek", "node-link", "metis", "matlab", "matlab 6", "tu"
FORMATS = {name: WRITTEN[name] for name in NEWER} | TABLES
FORMATS["matlab 4"] = saved(scipy.io.savemat, {"A": MATRIX, "remark": "text"}, format="4")
FORMATS["matrix"] = pd.DataFrame(MATRIX.toarray(), [*"abcde"], [*"abcde"]).to_csv().encode()
FORMATS["adjlist"] = saved(lambda file: nx.write_adjlist(nx.petersen_graph(), file))


def some_input(kind, rng):
    if kind == "samples":
        return damaged(rng, rng.choice(sorted(filter(Path.is_file, INPUTS.iterdir()))).read_bytes())
    if kind == "tables":
        links = some_graph(rng, rng.choice([some_numbers(rng), PHRASES]))
        return damaged(rng, as_people_save(rng, links, rng.choice(",;\t| ")))
    if kind == "libraries":
        links = some_graph(rng, list(range(6)))
        return damaged(rng, saved(rng.choice(list(WRITERS.values())), links))
    if kind == "splinters":
        return b"".join(rng.choices([*SPLINTERS, *[b"1", b"a", b" ", b"\n"] * 6], k=12))
    if kind == "ogb":
        name = rng.choice(list(OGB))
        return zipped(ogb({name: damaged(rng, OGB[name].encode()).decode("latin-1")}))
    if kind in FORMATS:
        return damaged_within(rng, FORMATS[kind])
    if kind == "arrays":  # within the archive, past its checksums
        content = rng.choice([content for content in WRITTEN.values() if b".npy" in content])
        with np.load(io.BytesIO(content)) as arrays:
            members = {f"{name}.npy": saved(np.save, array) for name, array in arrays.items()}
        name = rng.choice(list(members))
        odd = rng.choice(
            [[], [-1, 7], 2**40, "x", [[0.5]], np.zeros((2, 0)), [1j], np.ones((2, 3))]
        )
        members[name] = rng.choice([damaged(rng, members[name]), saved(np.save, odd)])
        return zipped(members)
    content = rng.choice([*WRITTEN.values(), *TABLES.values()])
    return damaged(rng, PACKERS[rng.choice(["plain"] * 6 + ["gz", "bz2", "zip"])](content))


def read_or_refuse(kind, seed):
    """Whether the input was read."""
    rng = random.Random(seed)
    content = some_input(kind, rng)
    keys = [{"header": True}, {"header": False}, {"columns": "2:1"}, {"columns": "rows"}]
    keys += [{"names": True}, {"comments": False}, {"bipartite": True}, {"separator": ","}]
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            graph = read(content, weighted=rng.random() < 0.5, **rng.choice([{}] * 12 + keys)).graph
    except UsageError as error:
        assert str(error).startswith("graph.txt") and str(error).isprintable(), content
        return False
    matrix = graph.adjacency()
    assert graph.edges and (matrix != matrix.T).nnz == 0 and not matrix.diagonal().any(), content
    assert np.isfinite(matrix.data).all() and (matrix.data > 0).all(), content
    return True


KINDS = ["samples", "tables", "libraries", "splinters", "ogb", "arrays", "formats", *FORMATS]


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_files_are_read_or_refused(kind):
    assert {read_or_refuse(kind, seed) for seed in range(70)} == {True, False}

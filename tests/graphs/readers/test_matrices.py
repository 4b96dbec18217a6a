"""Matrices as text: matched by name, and never taken for an edge list, nor one for them."""

import numpy as np
import pandas as pd
import pytest

from tests.graphs.readers.test_edge_lists import PATH, edges, read, refusal, weights
from tests.graphs.readers.test_formats import saved

INCIDENCE = ",u1,u2,u3,u4\np1,1,1,0,0\np2,0,1,1,0\np3,0,0,1,1\n"
WRITERS = {
    "to_csv": pd.DataFrame.to_csv,
    "named corner": lambda frame: frame.to_csv(index_label="name"),
    "German": lambda frame: frame.astype(float).to_csv(sep=";", decimal=","),
    "blanks": lambda frame: frame.where(frame > 0).to_csv(sep="\t"),
    "to_string": pd.DataFrame.to_string,
    "R": lambda frame: frame.to_csv(sep=" ", index_label=False, quoting=2),
    "titled": lambda frame: "Who knows whom\n\n" + frame.to_csv(),
}


def named_weights(dataset):
    ids = np.array(dataset.node_ids).tolist()
    pairs = (frozenset(str(ids[end]) for end in edge) for edge in edges(dataset))
    return dict(zip(pairs, weights(dataset), strict=True))


def cells(frame):
    return {frozenset(map(str, pair)): value for pair, value in frame.stack().items() if value}


def some_values(rng, height, width, most):
    values = rng.integers(1, most + 1, (height, width)) * (rng.random((height, width)) < 0.4)
    values[0, 1] = 1
    return values


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("spell", ["n{}".format, lambda k: 10 * k + 10], ids=["words", "numbers"])
def test_columns_are_matched_to_rows_by_name(writer, spell):
    rng = np.random.default_rng(0)
    for nodes, most in (3, 1), (4, 9), (7, 1), (12, 9):
        values, names = np.triu(some_values(rng, nodes, nodes, most), 1), map(spell, range(nodes))
        frame = pd.DataFrame(values + values.T, index := list(names), index)
        text = WRITERS[writer](frame.iloc[rng.permutation(nodes), rng.permutation(nodes)])
        dataset = read(text, weighted=True)
        assert (dataset.graph.nodes, named_weights(dataset)) == (nodes, cells(frame)), text
        assert not dataset.guesses, text


@pytest.mark.parametrize("writer", WRITERS)
def test_other_names_on_the_columns_need_the_key(writer):
    rng = np.random.default_rng(0)
    for height, width, most in (3, 4, 1), (5, 5, 1), (20, 3, 9), (4, 12, 9):
        names = [f"p{k}" for k in range(height)], [f"u{k}" for k in range(width)]
        frame = pd.DataFrame(some_values(rng, height, width, most), *names)
        text = WRITERS[writer](frame)
        assert "matrix" in (message := refusal(text)) and "graph.bipartite=true" in message
        dataset = read(text, weighted=True, bipartite=True)
        assert (dataset.graph.nodes, named_weights(dataset)) == (height + width, cells(frame)), text


@pytest.mark.parametrize(
    "text",
    [
        "0 1 0 0\n1 0 1 0\n0 1 0 1\n0 0 1 0\n",
        "0,1,0,0,\n1,0,1,0,\n0,1,0,1,\n0,0,1,0,\n",
        "Friends,,,,,\n,,,,,\nid,a,b,c,d,\na,0,1,0,0,\nb,1,0,1,0,\nc,0,1,0,1,\nd,0,0,1,0,\n",
        "0,5,0,0\n0,0,7,0\n0,0,0,2\n0,0,0,0\n",
        "9 5 0 0\n5 9 7 0\n0 7 9 2\n0 0 2 9\n",
        "a,b,c,d\n0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n",
        "a,0,1,0,0\nb,1,0,1,0\nc,0,1,0,1\nd,0,0,1,0\n",
        "0,1,2,3\n0,5,0,0\n5,0,1,0\n0,1,0,1\n0,0,1,0\n",
        ",0,1,2,3\n0,0,5,0,0\n1,5,0,1,0\n2,0,1,0,1\n3,0,0,1,0\n",
        ",1,0,3,2\n0,5,0,0,0\n1,0,5,0,1\n2,1,0,1,0\n3,0,0,0,1\n",
        '"","V1","V2","V3","V4"\n"1",0,1,0,0\n"2",1,0,1,0\n"3",0,1,0,1\n"4",0,0,1,0\n',
        ",a,b,c,d\na,-,True,False,NA\nb,,-,TRUE,\nc,,,-,true\nd,,,,-\n",
    ],
)
def test_a_path_of_four_nodes(text):
    dataset = read(text)
    assert (dataset.graph.nodes, edges(dataset), dataset.guesses) == (4, PATH, [])


def test_a_matrix_larger_than_the_sample():
    ring = np.roll(np.eye(700), 1, axis=1)
    for text in saved(np.savetxt, ring), pd.DataFrame(ring.astype(int)).to_csv():
        assert edges(read(text)) == sorted(map(sorted, np.argwhere(ring).tolist()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (INCIDENCE, "line 1: this looks like a matrix of 3 rows and 4 columns"),
        ("1 1 0 0\n0 1 1 0\n0 0 1 1\n", "a matrix of 3 rows and 4 columns"),
        ("name,51,52,53\na,0,0,3\nb,2,1,0\nc,0,0,1\nd,4,0,0\n", "4 rows and 3 columns"),
        (",u1,u2,u3\n10,5,2,3\n20,2,5,1\n", "a matrix of 2 rows and 3 columns"),
        ("u1,u2,u3,who\n1,1,0,a\n0,1,1,b\n0,0,1,c\n1,0,0,d\n", "put its rows' names first"),
        (",a,b,c,note\na,0,2,0,x\nb,2,0,3,y\nc,0,3,0,z\n", "put its rows' names first"),
        (",a,b,c\na,0,x,0\nb,1,0,1\nc,0,1,0\n", "line 2: the weight 'x'"),
        (",a,b,c\na,0,#REF!,0\nb,1,0,1\nc,0,1,0\n", "line 2: the weight '#REF!'"),
        ("id,A,B,C\na,0,2,0\nb,2,0,3\nc,0,3,0\n", "'a' names no column"),
        (INCIDENCE + ",2,1,1,0\n", "line 5: a row or column of the matrix has no name"),
        ("0 0 3\n2 0 0\n0 0 5\n0 4 1\n", "a matrix of 4 rows and 3 columns"),
        (",a,b,New.York\na,0,1,0\nb,1,0,1\nNew York,0,1,0\n", "'New York' names no column"),
        (",a,b,All\na,0,1,1\nb,1,0,1\nAll,1,1,2\n", "ends in 'All', which may hold totals"),
        (",a,b,c\na,0,1,0\nb,1,0,1\n", "'c' names no row"),
        (",a,b,c\na,0,1,0\nb,1,0,1\nb,0,1,0\n", "line 4: two of the matrix's rows are named 'b'"),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1", "line 4: 3 values"),
        (",a,b,c\na,0,1,0\nb,1,0\nc,0,1,0\n", "line 3: 3 values"),
        (",a,b,c\na,0,1,0\nb,1,0,x\nc,0,1,0\n", "line 3: the weight 'x'"),
    ],
)
def test_refusals(text, message):
    assert message in refusal(text)


def test_an_edge_list_is_no_matrix():
    rng = np.random.default_rng(0)
    star = np.c_[1:9, np.zeros(8, int), np.ones(8, int)]
    tables = [star, star[:, [1, 0, 2]], np.c_[star, 91:99]]
    tables += [np.c_[0:k, rng.permutation(k) + 1, rng.integers(0, 2, (k, 2))] for k in (5, 400)]
    for table in tables:
        for header in False, ["node1", "node2", "p", "q"][: table.shape[1]]:
            dataset = read(pd.DataFrame(table).to_csv(header=header, index=False, sep=" "))
            assert dataset.graph.nodes == len(np.unique(table[:, :2]))

"""Edge lists as people save them: read rightly, or refused with the line and the key."""

import io
import json
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from gcnbench import UsageError
from gcnbench.cli.main import main
from gcnbench.graphs.readers import read_graph

INPUTS = Path(__file__).parents[2] / "fixtures" / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
OTHER_ENDS = {"routes.dat": "3:5", "typed_edges.txt": "2:3", "numbered_links.tab": "2:4"}
PATH = [[0, 1], [1, 2], [2, 3]]


def read(content, name="graph.txt", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_graph(name, **options)


def refusal(content, name="graph.txt", **options):
    with pytest.raises(UsageError) as caught:
        read(content, name, **options)
    assert str(caught.value).startswith(name) and str(caught.value).isprintable()
    return str(caught.value)


def edges(dataset):
    return dataset.graph.edge_list().tolist()


def weights(dataset):
    graph = dataset.graph
    return graph.weights[graph.rows() < graph.indices].tolist()


def inspected(path, **keys):
    words = (f"graph.{key}={value}" for key, value in keys.items() if value is not None)
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["inspect", str(path), *words, "--json"]) == 0
    return json.loads(printed.getvalue())


def counts(dataset):
    return dataset.graph.nodes, dataset.graph.edges, dataset.self_loops


@pytest.mark.parametrize("name", [name for name in EXPECTED if "nodes" in EXPECTED[name]])
def test_samples(name):
    expected, columns = EXPECTED[name], OTHER_ENDS.get(name)
    if "or_refused_naming" in expected:
        assert "graph.columns" in (message := refusal((INPUTS / name).read_bytes(), name))
        assert f"graph.columns={columns} if so" in message
    found = inspected(INPUTS / name, columns=columns)
    assert all(found[key] == expected[key] for key in ("nodes", "edges", "self_loops"))
    assert (found["train"], found["weighted"]) == (expected.get("train"), False)
    if "train" in expected:
        assert found["splits"] == expected.get("splits", 1)
    else:
        assert found["features"] is found["classes"] is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("truncated.mtx", "line 4: it is truncated: it declares 5 entries and holds 2"),
        ("short_line.txt", "line 3: one value"),
        ("no_edges.txt", "holds no edges"),
        ("negative_weight.txt", "line 2: the weight -1 is negative"),
    ],
)
def test_refused_samples(name, message):
    assert message in refusal((INPUTS / name).read_bytes(), name, weighted=True)


def test_repeats_and_loops_leave_the_normalised_matrix_alone():
    one, other = (read_graph(str(INPUTS / n)) for n in ("one_way.txt", "repeats_and_loops.txt"))
    matrix = other.graph.normalised().toarray()
    assert np.array_equal(matrix, one.graph.normalised().toarray())
    assert (matrix[0, 1], matrix[1, 1]) == pytest.approx((6**-0.5, 1 / 3))
    assert other.notes == ["Dropped 1 self-loop.", "Merged 2 repeated or reversed edges."]


@pytest.mark.parametrize(
    "text",
    [
        "1\t2\n2 3\n  3   4  \n",
        "a\t\tb\nb\tc\nc\t\t\td\n",
        "0 1  \n1 2  \n2 3  \n   \n",
        "1, 2\n2, 3\n3, 4\n",
        "1,\t2\n2,\t3\n3,\t4\n",
        "1|2\n2|3\n3|4",
        "1,2,\n2,3,\n3,4,\n,,\n",
        ",1,2\n,2,3\n,3,4\n",
        "1 2\r\r\n2 3\r\r\n3 4\r\r\n\x1a",
        "1\xa02\n2 3\n3\xa04\n",
        "```\n1 2\n2 3\n3 4\n```\n",
        "| from | to |\n|---|---|\n| a | b |\n| b | c |\n| c | d |\n",
        "1 2 # first\n# more\n2 3 #second\n% note\n// note\n#9 9\n3 4\n",
        "1,2 # first, of three\n2,3\n3,4\n",
        "a b # first\nb c\nc d\n",
        "#edges here\na b\nb c\nc d\n",
        "1 2 0.5\n2 3\n3 4 7\n",
        "1 2 0,5\n2 3 1,5\n3 4 2,5\n",
        "a b 0,5\nb c 1\nc d 2,5\n",
        "weight from to\n0,5 a b\n1,5 b c\n2,5 c d\n",
        "#see #4\n1 2\n2 3\n#5 6\n3 4\n",
        "1;2;0,5\n2;3;1,5\n3;4;2,5\n",
        "1,2,x;y\n2,3,y;z\n3,4,x;z\n",
        "1,2,2020-01-01 10:00\n2,3,2020-01-02 11:00\n3,4,2020-01-03 12:00\n",
        "1.0 2\n2.0 3.000\n3e0 4\n",
        "99999 1e+05\n100000 100001\n100001 100002\n",
        "-5 -1\n-1 0\n0 9223372036854775807\n",
        "1 9223372036854775808\n9223372036854775808 18446744073709551614\n"
        "18446744073709551614 18446744073709551615\n",
        "007 7\n7 07\n07 0x7\n",
        "1 2\n2 3\n3 late\n",
        "New York,Los Angeles\nLos Angeles,San Jose\nSan Jose,El Paso\n",
        "New York\tLos Angeles\nLos Angeles\tParis\nParis\tEl Paso\n",
        "Lee, A;Kim, B\nKim, B;Day, C\nDay, C;Orr, D\n",
        '"Lee, A","Kim ""B"""\n"Kim ""B""" , "Day\nC"\n"Day\nC",5" disk\n',
        '"New York" "Los Angeles"\n"Los Angeles" Paris\nParis "Room # 5"\n',
        "a,Zo\xeb\nZoe\u0308,c\nc,d\n",
        "#a,#b\n#b,#c\n#c,#d\n",
        "C#,F#\nF#,NA\nNA,nan\n",
        "node1 node2\nnode2 node3\nnode3 node4\n",
        "u v\nv w\nw x\n",
        "source a\na b\nb target\n",
        "0 1 5\n1 2 1\n2 3 2\n",
        "1 2 3 4 5 6\n2 3 4 5 6 7\n3 4 5 6 7 8\n",
        # Titles and headers
        "My graph\n1 2 5\n2 3 7\n3 4 9\n",
        "Links from A to B\n\na b\nb c\nc d\n",
        "Report for 2024\nMade by hand, in May\n1 2\n2 3\n3 4\n",
        "Friends\na,b\nb,c\nc,d\n",
        'The "best graph\nsource,target\na,b\nb,c\nc,d\n',
        "Links, 2024\nfrom,to\na,b\nb,c\nc,d\n",
        "sep=;\nx;y\n1;2\n2;3\n3;4\n",
        "a b\n1 2\n2 3\n3 4\n",
        "From Node To Node\n1 2\n2 3\n3 4\n",
        "u,v\nann,bob\nbob,cy\ncy,di\n",
        "Node A,Node B\nann,bob\nbob,cy\ncy,di\n",
        "protein1 protein2 fusion\np q 1\nq r 0\nr s 1\n",
        "person,friend,since\na,b,2001\nb,c,2002\nc,d,2003\n",
        "id,person,friend\n1,7,8\n2,8,9\n3,9,10\n",
        "user,item,rating,timestamp\n1,2,5,99\n2,3,4,99\n3,4,1,99\n",
        "start,end,TARGET_ID,SourceId\n9,9,b,a\n9,9,c,b\n9,9,d,c\n",
        "source_type,target_type,source,target\nx,y,a,b\nx,y,b,c\nx,y,c,d\n",
        "source,target\na,b\n\ufeffsource,target\nb,c\nc,d\n",
        "Source,Target,Type,Id,Label,timeset,Weight\n1,2,Directed,0,,,1\n2,3,Directed,1,,,1\n"
        "3,4,Directed,2,,,1\n",
        "# weight source target\n9 1 2\n9 2 3\n9 3 4\n",
        # pandas
        ",0,1\n0,10,20\n1,20,30\n2,30,40\n",
        ",p,q\n5,a,b\n7,b,c\n8,c,d\n",
        ",Unnamed: 0,p,q\n0,0,1,2\n1,1,2,3\n2,2,3,4\n",
        "\tsource\ttarget\n0\t1\t2\n1\t2\t3\n2\t3\t4\n",
        "\t0\t1\n0\t5\t6\n1\t6\t7\n2\t7\t8\n",
        " source target\n0 5 6\n1 6 7\n2 7 8\n",
        "0,1\na,b\nb,c\nc,d\n",
        ",0,1,2\n0,0,1,5\n1,1,2,1\n2,2,3,3\n",
        "0,a,b\n1,b,c\n2,c,d\n",
        "0,10,20\n1,20,30\n2,30,40\n",
        # R
        '"","from","to"\n"1","a","b"\n"2","b","c"\n"3","c","d"\n',
        '"","V1","V2"\n"1",5,6\n"2",6,7\n"3",7,8\n',
        '"V1" "V2"\n"1" 5 6\n"2" 6 7\n"3" 7 8\n',
        '"p" "q"\n"4" "a" "b \\"x\\""\n"6" "b \\"x\\"" "c"\n"9" "c" "d"\n',
        "from\tto\n1\t5\t6\n2\t6\t7\n3\t7\t8\n",
        # Counts
        "4 3\n0 1\n1 2\n2 3\n",
        "4,3\n1,2\n2,3\n3,4\n",
        "% a remark\n4 4 3\n1 2 7\n2 3 7\n3 4 7\n",
        "4 3\n1 2\n2 1\n2 3\n3 2\n3 4\n4 3\n",
        # NetworkX
        "0 1 {}\n1 2 {'weight': 3, 'note': 'a, b # c'}\n2 3 {}\n",
        "a,b,{'w': 1, 'c': 2}\nb,c,{}\nc,d,{}\n",
        "('a', 1) ('b c', 2)\n('b c', 2) ((0, 1), 3)\n((0, 1), 3) x\n",
        "(0, 0),(0, 1),{'at': (1, 2)}\n(0, 1),(1, 1),{}\n(1, 1),(1, 2),{}\n",
        "(0, 0);(0, 1);{}\n(0, 1);(1, 1);{}\n(1, 1);(1, 2);{}\n",
    ],
)
def test_a_path_of_four_nodes(text):
    dataset = read(text)
    assert dataset.graph.nodes == 4
    assert edges(dataset) == PATH


@pytest.mark.parametrize(
    "text",
    [
        "1 2 1.5\n2 3 2\n3 4 0.25\n2 1 1.5\n",
        "1;2;1,5\n2;3;2\n3;4;0,25\n",
        '1,2,"1,500"\n2,3,2\n3,4,"0,250"\n',
        "1 2 1.5 1082040961\n2 3 2 1082040962\n3 4 2.5e-1 1082040963\n",
        "time,Weight,to,from\n7,1.5,b,a\n8,2,c,b\n9,.25,d,c\n",
        ",source,target,time,miles\n0,a,b,7,1.5\n1,b,c,8,2\n2,c,d,9,0.25\n",
        '"from" "to" "weight"\n"1" "a" "b" 1.5\n"2" "b" "c" 2\n"3" "c" "d" 0.25\n',
        "0 1 {'a': 7, 'weight': 1.5}\n1 2 {'weight': 2}\n2 3 {'weight': np.float64(0.25)}\n",
    ],
)
def test_weights(text):
    dataset = read(text, weighted=True)
    assert (edges(dataset), weights(dataset)) == (PATH, [1.5, 2, 0.25])


def test_weights_with_thousands():
    assert weights(read("1;2;1.234,5\n2;3;2.000\n", weighted=True)) == [1234.5, 2000]
    assert weights(read("1\t2\t1,234.5\n2\t3\t2,000\n", weighted=True)) == [1234.5, 2000]
    doubtful = "1\t2\t5\n2\t3\t1,250\n"
    assert "line 2" in (message := refusal(doubtful, weighted=True)) and "graph.decimal" in message
    assert weights(read(doubtful, weighted=True, decimal="comma")) == [5, 1.25]
    assert weights(read(doubtful, weighted=True, decimal="point")) == [5, 1250]


@pytest.mark.parametrize("weight", ["", "x", "nan", "inf", "1e39", "-2", "1.2.3"])
def test_bad_weights_matter_only_when_used(weight):
    text = f"source,target,weight\n1,2,1\n\n2,3,{weight}\n3,4,1\n"
    assert edges(read(text)) == PATH
    assert "line 4: the weight" in refusal(text, weighted=True)


@pytest.mark.parametrize(
    ("content", "options", "note"),
    [
        ("Zo\xeb a\na \u20ac\n".encode("cp1252"), {}, "Windows-1252"),
        ("1 2 0\n2 3 1\n", {"weighted": True}, "Dropped 1 edge of weight 0"),
        ("1 2 {}\n2 3 {'weight': 2}\n", {"weighted": True}, "Gave the weight 1"),
        ("1 2 {'weight': 2}\n", {}, "Ignored the edges' attributes"),
        ("1 2 9\n2 3 9\n", {}, "Ignored the column 3"),
        ("a b\n1 2\n", {}, "graph.header=false"),
        ("1 2 3 " * 3 + "\n" + "2 3 1 " * 3, {}, "2 x E"),
    ],
)
def test_what_is_sure_is_noted_without_a_warning(content, options, note):
    dataset = read(content, **options)
    assert note in " ".join(dataset.notes) and not dataset.guesses


@pytest.mark.parametrize(
    ("text", "doubt", "key", "value"),
    [
        ("ann bob\ncy di\n", "may be a header", "header", False),
        ("0,1\n10,20\n20,30\n", "pandas' default header", "header", True),
        ("0,1\n5,0\n1,4\n4,0\n2,5\n", "pandas' default header", "header", True),
        ("0,1,2\n5,0,7\n1,4,7\n4,0,7\n", "pandas' default header", "header", True),
        ("0,1\n0,2\n1,2\n2,0\n2,1\n", "pandas' default header", "header", True),
        ("4 3\n0 1\n1 2\n2 3\n", "counts of nodes", "header", False),
        ("9 2\n1 2\n2 3\n", "may count the nodes", "header", True),
        ("1 2\n2 3\n3 x\n", "first 'x' on line 3", "names", True),
        ("007 1\n1 7\n", "007 and 7", "names", True),
        ("0 1 4\n1 3 2\n2 3 1\n", "may be an index", "columns", "1:2"),
        ("0,a,b\n1,b,c\n2,c,d\n", "row numbers", "columns", "2:3"),
        ("p,q,r,n\na,b,c,1\nb,c,a,2\n", "another column has the same ids", "columns", "p:r"),
        ("1 2 3 4 5\n2 3 4 5 6\n", "2 x E", "columns", "rows"),
        ("1 2 3\n2 3\n3 4\n", "2 to 3 cells", "format", "adjlist"),
        ("a x y z\nb c\nc d\nd b\n", "Skipped 'a x y z'", "skip_lines", 1),
        ("#a,#b\n#b,#c\n", "#word", "comments", False),
        ("4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS", "format", "metis"),
        ("5;6;1,250\n6;7;950\n", "'1,250'", "decimal", "point"),
        ("5;6;1.250\n6;7;950\n", "'1.250'", "decimal", "comma"),
    ],
)
def test_a_guess_names_the_key_that_settles_it(text, doubt, key, value):
    weighted = key == "decimal"
    (guess,) = read(text, weighted=weighted).guesses
    assert doubt in guess and f"graph.{key}" in guess
    assert not read(text, weighted=weighted, **{key: value}).guesses


def test_text_in_two_encodings_is_a_guess():
    assert "partly UTF-8" in read("\xeb b\n".encode() + "b \xeb\n".encode("cp1252")).guesses[0]


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n0,2\n1,2\n2,3\n",
        "001 002\n002 003\n",
        "My graph\n1 2\n2 3\n",
        "Friends\na,b\nb,c\n",
        "person,friend,since\na,b,2001\nb,c,2002\n",
        "ann,7\nbob,7\nann,8\n",
        "source,target,weight\na,b,1\nb,c\n",
    ],
)
def test_an_ordinary_file_gives_no_guess(text):
    assert not read(text).guesses


@pytest.mark.parametrize(
    "top", ["gene\tverb\tPartner\n", "Links\n\ngene\tverb\tpartner\n", "# gene\tverb\tpartner\n"]
)
def test_naming_the_columns_shows_that_there_is_a_header(top):
    text = top + "a\tbinds\tb\nb\tbinds\tgene\ngene\tbinds\td\n"
    for columns in "gene:partner", "1:partner":
        dataset = read(text, columns=columns)
        assert (dataset.graph.nodes, edges(dataset), dataset.guesses) == (4, PATH, [])


def test_a_column_s_name_is_matched_exactly_or_refused_with_the_others():
    text = "n,N,m\nx,a,b\nx,b,c\nx,c,d\n"
    assert edges(read(text, columns="N:m")) == PATH
    assert "the columns are 'n', 'N', 'm'" in refusal(text, columns="N:k")


@pytest.mark.parametrize(
    "text",
    [
        "a b c d\nb c\nc d e\n",
        "1 2 3 4 5 6 7 8 9 10\n2 3\n3 4 5\n",
        "1 2 3 4 5 6\n2 3 4 5 6\n",
        "1: 2 3\n2: 3\n",
        "0 5 6\n1 6 5 7\n2 7 6\n",
        "ann,bob,cy\nbob,cy\ncy\n",
        "1 2 3\n2 3",
    ],
)
def test_rows_of_unequal_length_suggest_an_adjacency_list(text):
    try:
        said = " ".join(read(text).guesses)
    except UsageError as error:
        said = str(error)
    assert said.count("graph.format=adjlist") == 1


@pytest.mark.parametrize(
    ("text", "line", "key", "value", "expected"),
    [
        ("who,whom\nann,bob\nbob,cy\n", 1, "header", True, (3, 2, 0)),
        ("who,whom\nann,bob\nbob,cy\n", 1, "header", False, (5, 3, 0)),
        ("p,q\nann,bob\nbob,cy\n", 1, "header", True, (3, 2, 0)),
        ("My graph\n\nann bob\nbob cy\n", 1, "header", True, (3, 2, 0)),
        ("Table 1\n1 2\n2 3\n", 1, "header", True, (3, 2, 0)),
        ("Edge list\na b\nb c\n", 1, "header", True, (3, 2, 0)),
        ("actor1,actor2\nann,bob\ncy,di\n", 1, "header", True, (4, 2, 0)),
        ("9 20\n" + "1 2\n2 3\n" * 10, 1, "header", True, (3, 2, 0)),
        ("0,2,0\n1,0,1\n2,1,3\n3,3,0\n", 1, "columns", "2:3", (4, 4, 0)),
        ("ann knows bob\nbob likes cy\n", 1, "columns", "1:3", (3, 2, 0)),
        ("1 -> 2\n2 -> 3\n", 1, "columns", [1, 3], (3, 2, 0)),
        ("p,q,r\n7,1,2\n8,2,3\n", 1, "columns", "Q:r", (3, 2, 0)),
        ("0 1 2\n1 0 2 3\n2 0\n", 2, "columns", "1:2", (3, 2, 0)),
        ("0,1,1\n1,0,0\n1,0,0\n1,0,1\n", 1, "columns", "1:2", (2, 1, 0)),
        ("1 2 3 " * 3 + "\n" + ("2 3 1 " * 3 + "\n") * 2, 1, "columns", "rows", (3, 3, 0)),
        ("a b\nb New York\n", 2, "columns", "1:2", (3, 2, 0)),
        ("a,b;c\nd,e;c\n", 1, "separator", "semicolon", (3, 2, 0)),
        ("1:2\n2:3\n", 1, "separator", ":", (3, 2, 0)),
        ("a b\n#c a\nb d\n", 2, "comments", False, (4, 3, 0)),
        ("a b\n#c a\nb d\n", 2, "comments", True, (3, 2, 0)),
        ("a,b\nb,c # new\nc,d\n", 2, "comments", True, (4, 3, 0)),
        ("1,2\n2,NA\n3,1\n", 2, "names", True, (4, 3, 0)),
        ("1.1 1.2\n1.2 1.10\n", 1, "names", True, (3, 2, 0)),
        ("# Nodes: 9 Edges: 7\n1 2\n2 3\n", 3, "skip_lines", 1, (3, 2, 0)),
    ],
)
def test_ambiguity_names_the_key_that_settles_it(text, line, key, value, expected):
    message = refusal(text)
    assert f"line {line}:" in message and f"graph.{key}" in message
    assert counts(read(text, **{key: value})) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no edges"),
        ("source,target\n", "no edges"),
        ("1 1\n2 2\n", "no edges but self-loops"),
        ("1,2\n3\n", "line 2: one value"),
        ("1 2\n2 3\n3,4\n4 5\n", "line 3: one value"),
        ("1,2\n2,3\n3;4\n4,5\n", "line 3: one value"),
        ("1 2\n2,3\n3,4\n", "line 1: one value"),
        ("source,target\n1,2,5\n2,3,7\n", "line 2: 3 values, but the header has 2"),
        ("7\n1 2\n", "line 1: one value"),
        ("# c\r\rfrom,to\r1,2\r3\r", "line 5: one value"),
        ("from,to\n1,2\n,3\n", "line 3: one end"),
        ("from\tto\tw\n1\t2\t1\n2\t\t5\n", "line 3: one end"),
        ("1\t2\t1\n2\t\t5\n3\t4\t1\n", "line 2: one end"),
        ("from,to\na,b\nLee, A,b\n", "line 3: 3 values, but the header has 2"),
        ("w,from,to,t\n1,a,b,2\nb,c,2\n", "line 3: 3 values"),
        ('a,b\nb,"c\nc,d\n', "line 2: a quote"),
        ('a,"b\nb"\n\nc\nd,e\nd,a\n', "line 4: one value"),
        ("1 2 0.5\n2 3 0.5\n3 4", "line 3: it is truncated"),
        ("1 2 {}\n2 3 {'wei", "line 2: the edge's attributes are cut off"),
        ("1,2\n#N/A,3\n3,4\n", "line 2: the id '#N/A'"),
        ("from,to\nkm,kg\n1,2\n2,3\n", "line 2: the id 'km' may be a unit"),
        ("1,2\n2,3\nTotal,2\n", "line 3: the id 'Total'"),
        ("1,2\n2,1.23457E+12\n", "line 2: the id '1.23457E+12' was rounded"),
        ("1 2\n2 9.007199254740993e15\n", "line 2: the id '9.007199254740993e15' was rounded"),
        ("Target;Type;Weight\na;Directed;1\nb;Directed;2\n", "cannot tell the two ends"),
        (",source\n0,10\n1,20\n", "cannot tell the two ends"),
        ("(1, 2)\n(2, 3)\n", "line 1: the id '(1' has punctuation"),
        ("1 2 3 4 5 6\n2 3 4 5 6\n", "line 2: 2 x E"),
        ("% bip\n% 3 2 2\n1 1\n1 2\n", "line 4: it is truncated"),
        ("% bip\n% 3 2 2\n1 1\n", "graph.skip_lines=2 graph.bipartite=true"),
        ("% sym\n% 2 2 2\n1 2\n1 3\n", "line 2: it declares fewer nodes than the 3"),
        ("% sym\n% 1 999999999999 999999999999\n1 2\n", "line 2: it declares"),
        (b"1 2\n2 3\n3 4\n4 5\n5 6\n\0\0\0\0", "line 6: binary"),
        ("1 2\n2 3".encode("utf-16")[:-1], "if it is whole and meant as text"),
        ("\n<!DOCTYPE html>\n<html lang=en>\n<body x>", "HTML"),
        ("<html><body>404 Not Found</body></html>", "HTML"),
        ("404: Not Found", "sentences"),
        ("name: x\nsize: 3\n", "punctuation"),
        ('<?xml version="1.0"?>\n<svg a="b">', "XML"),
        ('{"nodes": [1, 2]}', "JSON"),
        ("[[0, 1], [1, 2]]".encode("utf-16"), "JSON"),
        ("[\n  [0, 1]\n]", "JSON"),
        ("[0, 1]", "JSON"),
        ("digraph G {\na b\n}", "Graphviz"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "Git LFS"),
        ("Dear Ann, hello.\nThis is not a graph at all.\nBest wishes from Bob\n", "sentences"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (b"%PDF-1.7\n1 0\n", "PDF"),
        (np.random.default_rng(0).bytes(200), "binary"),
    ],
)
def test_refusals(content, message):
    assert message in refusal(content)


def test_a_header_of_one_cell_is_skipped():
    assert edges(read("4\n1,2\n2,3\n3,4\n", header=True)) == PATH


def ring(nodes, start=1):
    return [(start + k, start + (k + 1) % nodes) for k in range(nodes)]


def as_text(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def test_a_line_of_counts_is_said_and_can_be_an_edge():
    dataset = read_graph(str(INPUTS / "count_line.txt"))
    assert "Took line 1 as the counts" in " ".join(dataset.notes)
    assert counts(read_graph(str(INPUTS / "count_line.txt"), header=False)) == (6, 6, 0)
    assert weights(read_graph(str(INPUTS / "count_line_weights.txt"), weighted=True)) == [7, 1, 2]


@pytest.mark.parametrize(
    "rows",
    [
        [(30, 90), *ring(30)],  # cut short
        [(60, 30), *ring(30), *((a, (a + 4) % 30 + 1) for a in range(1, 31))],  # edges first
        [(30, 30), *ring(30, start=500)],  # ids that are not numbered from 1
    ],
)
def test_counts_that_the_rows_do_not_bear_out_are_refused(rows):
    assert "line 1" in (message := refusal(as_text(rows))) and "graph.header" in message
    assert read(as_text(rows), header=True).graph.nodes == 30


@pytest.mark.parametrize("seed", range(6))
def test_ends_in_other_columns_are_not_misread(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 400, (2, 2000))
    kind, number, stars = np.sort(rng.integers(0, 4, 2000)), 5000 + np.arange(2000), 1 + a % 5
    tables = {"2:3": (kind, a, b), "1:3": (a, kind, b), "3:4": (number, kind, a, b)}
    for columns, table in tables.items():
        assert f"graph.columns={columns} if so" in refusal(as_text(zip(*table, strict=True)))
    np.save("triples.npy", np.c_[a, kind, b])
    assert "graph.columns=1:3" in refusal(Path("triples.npy").read_bytes())
    times = 1_600_000_000 + b
    for table in (a, b, kind), (a, 1000 + b % 20, stars, kind), (a, 1000 + b, times, times[::-1]):
        assert read(as_text(zip(*table, strict=True))).graph.nodes == len({*a, *table[1]})


def test_konect_adds_repeats_and_counts_distinct_ids():
    text = "% {} unweighted\n% 5 3 3\n1 20\n1 20\n1 20\n20 1\n20 300\n"
    assert counts(read(text.format("sym"))) == (3, 2, 0)
    assert weights(read(text.format("sym"), weighted=True)) == [4, 1]
    assert weights(read(text.format("asym"), weighted=True, repeated_edges="max")) == [3, 1]
    assert weights(read("% bip positive\n1 1 2\n1 2 1\n1 1 3\n", weighted=True)) == [5, 1]


def test_konect_events_leave_their_last_state():
    dataset = read_graph(str(INPUTS / "out.changing"))
    assert edges(dataset) == [[0, 1], [0, 3], [2, 3]]
    late_first = "% asym dynamic\n1 2 -1 9\n1 2 +1 5\n2 3 +1 1\n3 2 +1 2\n3 2 -1 3\n"
    dataset = read(late_first)
    assert (dataset.graph.nodes, edges(dataset)) == (3, [[1, 2]])


def test_sides_and_declared_sizes():
    assert edges(read("% bip unweighted\n1 1\n1 7\n")) == [[0, 1], [0, 2]]
    assert edges(read("x,x\ny,x\n", bipartite=True)) == [[0, 2], [1, 2]]
    assert counts(read("% sym unweighted\n% 2 5 5\n1 2\n2 2\n")) == (5, 1, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"separator": "ab"},
        {"separator": 7},
        {"header": "maybe"},
        {"columns": "1"},
        {"columns": "1:1"},
        {"columns": "1:9"},
        {"skip_lines": -1},
        {"decimal": ";"},
        {"max_expanded": "much"},
        {"colour": "red"},
    ],
)
def test_wrong_options_are_named(options):
    with pytest.raises(UsageError, match=f"graph.{next(iter(options))}"):
        read("1 2\n", **options)

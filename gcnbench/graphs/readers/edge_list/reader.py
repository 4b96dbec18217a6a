"""An edge list, step by step."""

from dataclasses import replace

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import Edges, assemble, check_size, from_matrix
from gcnbench.graphs.readers.edge_list.body import read_body
from gcnbench.graphs.readers.edge_list.comments import Cleaner
from gcnbench.graphs.readers.edge_list.declared import read_declared
from gcnbench.graphs.readers.edge_list.doubts import Doubts
from gcnbench.graphs.readers.edge_list.ids import number_ids
from gcnbench.graphs.readers.edge_list.layout import find_layout
from gcnbench.graphs.readers.edge_list.top import read_top
from gcnbench.graphs.readers.numbering import sided
from gcnbench.graphs.readers.numerals import read_weights, whole_numbers
from gcnbench.graphs.readers.rows import split_rows
from gcnbench.graphs.readers.source import Source, counted


def read_edge_list(source: Source) -> Dataset:
    top = read_top(source)
    declared = read_declared(top.comments)
    if declared.shape:
        check_size(source, max(declared.shape), 2 * declared.edges, line=declared.line)
        source = source.assuming(header=False)
    if declared.bipartite:
        source = source.assuming(bipartite=True)
    layout = find_layout(source, top)
    cleaner = Cleaner(source, top.glued, top.dictionary)
    text = cleaner.lines(layout.rows[0].line, layout.separator)
    body = read_body(source, layout, split_rows(source, text, layout.separator))
    lines = body.lines
    declared.check_count(source, len(lines))
    if cleaner.comments:
        source.note(f"Skipped {counted(cleaner.comments, 'comment line')}.")
    if not top.glued:
        source.note("Read #word and %word as names, not comments; graph.comments sets that.")
    weights = None
    if body.weights is not None:
        weights = read_weights(source, body.weights, lines, layout.separator)
    if declared.shape:
        sides = body.sources, body.targets
        sources, targets = (whole_numbers(source, side, lines, "the id") for side in sides)
        return from_matrix(source, declared.shape, Edges(sources, targets, weights, lines), base=1)
    numbered = number_ids(source, body)
    del body  # the largest thing in memory
    Doubts(source, layout, numbered, lines).check(cleaner.doubtful)
    nodes, edges = sided(source, numbered)
    return assemble(source, nodes, replace(edges, weights=weights, lines=lines))

"""Edge lists as people save them.

A sample of the first lines gives the layout: the separator, the header and the columns. The body
is held to that layout, its ids are numbered, and a result that is still ambiguous is refused.
"""

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import Edges, check_size, from_matrix
from gcnbench.graphs.readers.edge_list.ambiguity import AmbiguityCheck
from gcnbench.graphs.readers.edge_list.body import read_body
from gcnbench.graphs.readers.edge_list.comments import Cleaner, read_declared
from gcnbench.graphs.readers.edge_list.ids import number_ids
from gcnbench.graphs.readers.edge_list.layout import find_layout
from gcnbench.graphs.readers.edge_list.sample import read_sample
from gcnbench.graphs.readers.numbering import from_ids
from gcnbench.graphs.readers.numerals import read_weights, whole_numbers
from gcnbench.graphs.readers.rows import split_rows
from gcnbench.graphs.readers.source import Source, counted


def read(source: Source) -> Dataset:
    sample = read_sample(source)
    declared = read_declared(sample.comments)
    if declared.shape:
        check_size(source, max(declared.shape), 2 * declared.edges, line=declared.line)
        source = source.with_options(header=False)
    if declared.bipartite:
        source = source.with_options(bipartite=True)
    layout = find_layout(source, sample)
    cleaner = Cleaner(source, sample.skip_hashtags, sample.dictionary)
    text = cleaner.lines(layout.rows[0].line, layout.separator)
    body = read_body(source, layout, split_rows(source, text, layout.separator))
    lines = body.lines
    declared.check_count(source, len(lines))
    if cleaner.comments:
        source.note(f"Skipped {counted(cleaner.comments, 'comment line')}.")
    if not sample.skip_hashtags:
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
    AmbiguityCheck(source, layout, numbered.ids, numbered.ends, lines).run(cleaner.hashtags)
    return from_ids(source, numbered, weights, lines)

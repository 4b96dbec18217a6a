"""Edge lists as people save them.

A sample of the first lines gives the separator, the header (text_table/) and the columns. The body
is held to that layout, its ids are numbered, and a result that is still ambiguous is refused.
"""

from dataclasses import replace

import numpy as np

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import Edges, check_size, from_matrix
from gcnbench.graphs.readers.edge_list.ambiguity import BY_CHANCE, AmbiguityCheck
from gcnbench.graphs.readers.edge_list.body import IF_NEIGHBOURS, read_body
from gcnbench.graphs.readers.edge_list.columns import Columns
from gcnbench.graphs.readers.edge_list.declared import Declared, count_line, read_declared
from gcnbench.graphs.readers.edge_list.ids import number_ids
from gcnbench.graphs.readers.edge_list.layout import Layout, find_layout
from gcnbench.graphs.readers.edge_list.matrix import read_matrix
from gcnbench.graphs.readers.numbering import from_ids, number_integers
from gcnbench.graphs.readers.numerals import floats, read_weights, whole_numbers
from gcnbench.graphs.readers.rows import split_rows
from gcnbench.graphs.readers.source import Source, counted
from gcnbench.graphs.readers.text_table import vocabulary
from gcnbench.graphs.readers.text_table.comments import Cleaner
from gcnbench.graphs.readers.text_table.matrix import find_matrix
from gcnbench.graphs.readers.text_table.sample import Sample, quote_tuples, read_sample
from gcnbench.graphs.readers.text_table.separators import MAX_TITLES

SHORT = 100


def read(source: Source) -> Dataset:
    source = quote_tuples(source)
    sample = read_sample(source)
    declared = read_declared(sample.comments)
    if not (declared.kind or declared.edges) and (matrix := find_matrix(source, sample.rows)):
        return read_matrix(source, sample, matrix)
    return _read_list(source, sample, declared)


def _read_list(source: Source, sample: Sample, declared: Declared) -> Dataset:
    if not (declared.kind or declared.edges) and (found := count_line(source, sample)):
        notes = len(source.notes)
        try:
            return _below_counts(source, *found)
        except UsageError:
            if found[1]:
                raise
            del source.notes[notes:]
    if declared.shape:
        check_size(source, max(declared.shape), 2 * declared.edges, line=declared.line)
        source = source.with_options(header=False)
    if declared.kind == "bip":
        source = source.with_options(bipartite=True)
    edges = _read_edges(source, sample, declared)
    if declared.shape:
        if _within(edges, declared.shape):
            return from_matrix(source, declared.shape, edges, base=1)
        # KONECT counts the ids that occur, and some of its files leave gaps between them.
        numbered = number_integers(np.stack([edges.sources, edges.targets]))
        edges = replace(numbered.edges(edges.weights, edges.lines), present=edges.present)
    dataset = from_ids(source, edges)
    if declared.shape and dataset.graph.nodes > sum(declared.shape[: 1 + source.options.bipartite]):
        cause = f"it declares fewer nodes than the {dataset.graph.nodes:,} that its edges name"
        raise source.error(cause, declared.line)
    return dataset


def _within(edges: Edges, shape: tuple[int, int]) -> bool:
    sides = zip((edges.sources, edges.targets), shape, strict=True)
    return all(ends.min() >= 1 and ends.max() <= size for ends, size in sides)


def _below_counts(source: Source, counts: Declared, certain: bool) -> Dataset:
    """Raises UsageError unless the rows bear the counts out."""
    assert counts.shape
    source = source.with_options(header=False, skip_lines=counts.line)
    counts.check_count(source, source.last_line() - counts.line)  # before the work of reading
    edges = _read_edges(source, read_sample(source), counts)
    rows, ends = len(edges.sources), np.append(edges.sources, edges.targets)
    # In a short file the count of edges may agree by chance, so most nodes must occur too.
    used = len(np.unique(ends)) if rows < SHORT else ends.max() + 1
    if rows in (counts.edges, 2 * counts.edges) and (certain or counts.shape[0] < 2 * used):
        base = min(edges.sources.min(), edges.targets.min(), 1)
        dataset = from_matrix(source, counts.shape, edges, base=max(int(base), 0))
        if counts.edges in (rows, dataset.graph.edges):
            (source.note if certain or rows >= BY_CHANCE else source.guess)(
                f"Took line {counts.line} as the counts of nodes and edges; "
                "if it is an edge, set graph.header=false."
            )
            return dataset
    cause = f"it declares {counts.edges:,} edges, and {rows:,} follow"
    raise source.error(f"{cause}; if this line is an edge, set graph.header=false", counts.line)


def _read_edges(source: Source, sample: Sample, declared: Declared) -> Edges:
    """Their ends are the ids themselves where a size is declared, and else numbered."""
    advising = _advising(source, sample)
    layout = _layout(advising, sample, declared)
    cleaner = Cleaner(source, sample.skip_hashtags, sample.dictionary)
    text = cleaner.lines(layout.rows[0].line, layout.separator)
    body = read_body(advising, layout, split_rows(source, text, layout.separator))
    lines, sides, weights = body.lines, (body.sources, body.targets), None
    declared.check_count(source, len(lines))
    if cleaner.comments:
        source.note(f"Skipped {counted(cleaner.comments, 'comment line')}.")
    if not sample.skip_hashtags and source.options.comments is None:
        source.guess("Read #word and %word as names, not comments; graph.comments sets that.")
    if body.weights is not None:
        weights = read_weights(source, body.weights, lines, layout.separator)
    times = None if body.times is None else floats(source, body.times, lines, "the time")
    if declared.shape:
        sources, targets = (whole_numbers(source, side, lines, "the id") for side in sides)
        edges = Edges(sources, targets, weights, lines)
    else:
        numbered = number_ids(source, sides, lines)
        del body, sides  # the largest things in memory
        check = AmbiguityCheck(advising, layout, numbered.ids, numbered.ends, lines)
        check.run(cleaner.hashtags, by_networkx=bool(sample.dictionary))
        edges = numbered.edges(weights, lines)
    if declared.dynamic or (declared.kind and source.options.weighted):
        declared.merge_repeats(source, edges, times)
    return edges


def _advising(source: Source, sample: Sample) -> Source:
    """An adjacency list fails as an edge list in many ways, which all point to the columns."""
    uneven = len({len(row.cells) for row in sample.rows}) > 1 and not source.options.columns
    headed = any(vocabulary.named_ends(row.cells) for row in sample.rows[:MAX_TITLES])
    return replace(source, advice=IF_NEIGHBOURS) if uneven and not headed else source


def _layout(source: Source, sample: Sample, declared: Declared) -> Layout:
    if not declared.kind or source.options.columns:
        return find_layout(source, sample)
    # KONECT's columns are fixed: the two ends, the weight and the time.
    fixed = source.with_options(columns=("1", "2"))
    if not declared.dynamic:
        return find_layout(fixed, sample)
    layout = find_layout(replace(fixed, notes=[]), sample)
    layout.columns = Columns(0, 1, *range(2, min(len(layout.rows[0].cells), 4)))
    return layout

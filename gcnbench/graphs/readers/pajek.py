"""Pajek's networks.

NetworkX's parser will not do: it merges vertices that share a label, needs every vertex listed,
and passes over lists of arcs and malformed lines without a word.
"""

import re
from collections.abc import Iterator

import numpy as np

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import Edges, from_matrix
from gcnbench.graphs.readers.source import Source, shown
from gcnbench.graphs.readers.weights import note_unused_weights

_SECTIONS = "*vertices", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"
# A relation's number follows a section's name, `*Arcs :2 "likes"`, or begins a line, `2: 1 3`.
_RELATION = r"\s*(?:(\*(?:arcs|edges|matrix)(?:list)?)\s*:\s*(\d{1,9})|(\d{1,9})\s*:)"
_NUMBER = r"[-+]?[\d.]+(e[-+]?\d+)?"


def read(source: Source) -> Dataset:
    sizes: list[int] = []  # all vertices, and then those of the first of two modes
    labels: dict[int, str] = {}
    links: list[tuple[int, int, float, int]] = []
    relations: set[int] = set()
    section, row, directed = "", 0, False
    texts = source.data.decode().split("\n")
    for line, text in enumerate(texts, 1):
        plain = text.lower()
        if relation := re.match(_RELATION, plain):
            relations.add(int(relation[2] or relation[3]))
            plain = relation[1] or plain[relation.end() :]
        cells = plain.split()
        if not cells or cells[0][0] == "%" or (cells[0] == "*network" and not sizes):
            continue
        if cells[0][0] == "*" and sizes and cells[0] not in _SECTIONS[1:]:
            ignored = f"Ignored all from line {line}, {shown(text.strip())}"
            if any(rest.lower().lstrip().startswith(_SECTIONS[1:]) for rest in texts[line:]):
                source.guess(
                    f"{ignored}, though more edges follow; give each network its own file."
                )
            else:
                source.note(f"{ignored}.")
            break
        try:
            if cells[0] in _SECTIONS:
                section, row = cells[0], 0
                sizes = sizes or [int(size) for size in [cells[1], *cells[2:3]]]
            elif section == "*vertices":
                label = re.match(r'\s*\S+\s*(?:"([^"]*)"|(\S*))', text)
                labels[int(cells[0])] = (label[1] or label[2] or "") if label else ""
            else:
                row, directed = row + 1, directed or not section.startswith("*edges")
                links += ((*link, line) for link in _links(section, cells, row, sizes))
        except (ValueError, IndexError):
            raise source.error(
                f"{shown(text.strip())} is no line of Pajek's format", line
            ) from None
    if not links:
        raise source.error("it holds no edges")
    with source.parsing("the network"):
        sources, targets, weights, lines = zip(*links, strict=True)
        ends = np.array([sources, targets], np.int64)
    edges = Edges(ends[0], ends[1], np.array(weights), np.array(lines), not directed)
    if len(relations) > 1:
        source.note(f"Read its {len(relations):,} relations as one graph.")
    if set(weights) != {1}:
        note_unused_weights(source, "the edges' values")
    dataset = from_matrix(source.with_options(bipartite=False), (sizes[0], sizes[0]), edges, base=1)
    names = [labels.get(number + 1) for number in range(len(labels))]
    if all(names) and len(set(names)) == sizes[0]:
        dataset.node_ids = np.array(names, object)
    return dataset


def _links(
    section: str, cells: list[str], row: int, sizes: list[int]
) -> Iterator[tuple[int, int, float]]:
    if section == "*matrix":  # of two modes, the first has the rows and the second the columns
        skipped = sizes[1] if len(sizes) > 1 else 0
        if len(cells) != sizes[0] - skipped:
            raise ValueError
        values = enumerate(map(float, cells), skipped + 1)
        yield from ((row, column, value) for column, value in values if value)
    elif section.endswith("list"):
        yield from ((int(cells[0]), int(other), 1) for other in cells[1:])
    elif section:  # colours and the like may follow the ends
        valued = len(cells) > 2 and re.fullmatch(_NUMBER, cells[2])
        yield int(cells[0]), int(cells[1]), float(cells[2]) if valued else 1
    else:
        raise ValueError

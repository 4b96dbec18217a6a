"""Show how a graph file is read: its size, and what was merged, dropped, ignored or guessed."""

import json
from argparse import Namespace
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import describe, provenance
from gcnbench.graphs.readers import read_graph
from gcnbench.harness.runner.display import Display


def run(options: Namespace) -> int:
    path = options.path.removeprefix("graph.path=")
    try:
        dataset = read_graph(path, **dict(map(_reader_option, options.overrides)))
        found = describe(dataset)
    except MemoryError:
        raise UsageError(f"{path}: there is not enough memory to read it") from None
    if options.json:
        print(json.dumps(found, indent=2))
        return 0
    size = (
        "Nodes: {nodes:,}. Edges: {edges:,}, undirected and {kind}. Self-loops: {self_loops:,}. "
        "Largest degree: {max_degree:,}."
    ).format(**found, kind="weighted" if found["weighted"] else "unweighted")
    Display().notes([path, size, *provenance(found), *dataset.notes])
    return 0


def _reader_option(word: str) -> tuple[str, Any]:
    from gcnbench.harness.config.overrides import split_override, unquoted  # which loads Hydra

    key, value = split_override(word) if "=" in word else ("", "")
    if not key.startswith("graph.") or key == "graph.path" or not value:
        raise UsageError(f"{word}: give one file, and keys such as graph.weighted=true")
    return key.removeprefix("graph."), unquoted(value)

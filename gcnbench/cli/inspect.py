"""Show how a graph file is read: its size, and what was merged, dropped, ignored or guessed."""

import json
from typing import Any

from gcnbench.cli.arguments import Parser
from gcnbench.errors import UsageError
from gcnbench.graphs.dataset import describe, provenance
from gcnbench.graphs.readers import read_graph
from gcnbench.runner.display import Display


def run(words: list[str]) -> int:
    parser = Parser("inspect", __doc__)
    parser.add_argument("path", metavar="FILE", help="a file, an archive or an OGB folder")
    parser.add_argument(
        "keys", nargs="*", metavar="graph.KEY=VALUE", help="as for graph=file; see gcnbench --help"
    )
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_intermixed_args(words)
    path = arguments.path.removeprefix("graph.path=")
    try:
        found = describe(read_graph(path, **dict(map(_option, arguments.keys))))
    except MemoryError:
        raise UsageError(f"{path}: there is not enough memory to read it") from None
    if arguments.json:
        print(json.dumps(found, indent=2))
        return 0
    size = (
        "Nodes: {nodes:,}. Edges: {edges:,}, undirected and {kind}. Self-loops: {self_loops:,}. "
        "Largest degree: {max_degree:,}."
    ).format(**found, kind="weighted" if found["weighted"] else "unweighted")
    display = Display()
    for line in (path, size, *provenance(found), *found["notes"]):
        display.say(line)
    return 0


def _option(word: str) -> tuple[str, Any]:
    key, _, value = word.partition("=")
    if not key.startswith("graph.") or key == "graph.path" or not value:
        raise UsageError(f"{word}: give one file, and keys such as graph.weighted=true")
    quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "'\""
    return key.removeprefix("graph."), value[1:-1] if quoted else value

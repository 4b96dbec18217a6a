"""What people call their columns."""

import re
import unicodedata
from itertools import permutations, product

# In order of preference: a table may have `start` and `end` times beside `source` and `target`.
_PAIRED = (
    "source/target src/dst from/to source/destination source/dest src/dest src/tgt src/trg "
    "source/sink origin/destination origin/dest sender/receiver sender/recipient citing/cited "
    "follower/followee follower/followed parent/child head/tail ego/alter start/end quelle/ziel "
    "von/nach source/cible origen/destino subject/object"
)
_PAIRS = [pair.split("/") for pair in _PAIRED.split()]
_MIXED = [[a, b] for a in ("source", "src", "from") for b in ("target", "dst", "to", "destination")]
ID_NAMES = "id", "node id", "nodeid", "node", "vertex", "vertex id", "name", "key", "index", "idx"
TOTAL = "(?i:(grand )?(totals?|sum):?)"  # heads a row or column that adds the others up
_COUNTED = ["1", "2"], ["a", "b"], ["0", "1"], ["u", "v"], ["i", "j"]
_FILLER = {"id", "ids", "node", "nodes", "vertex", "name", "index", "idx"}
_THINGS = _FILLER | {"user", "protein", "gene", "person", "author", "item", "v", "x", "column"}
_WEIGHTS = "weight", "weights", "w", "gewicht", "poids", "peso", "value", "strength", "count"
_TIMES = {"time", "timestamp", "date", "datetime", "year", "ts", "timeset", "interval"}
_ATTRIBUTES = _TIMES | {"type", "kind", "label", "color", "colour", "relation", "port", "key"}
_ATTRIBUTES |= {*_WEIGHTS, "score", "rating", "distance", "cost", "amount", "sign"}
_TITLES = {"edge", "edges", "edgelist", "list", "links", "graph", "network", "table", "data"}
_ROW_NUMBERS = r"|unnamed \d+|index|idx|level 0|row|row id|no|nr|edge|edge id|eid"


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    spaced = re.sub(r"^(from|to|source|target)(node)?(id)?$", r"\1", spaced.lower())
    return re.findall(r"[^\W\d_]+|\d+", spaced)


def spelt(name: str) -> str:
    return " ".join(words(name)) or name.strip()


def named_ends(header: list[str]) -> list[tuple[int, int]]:
    """The pairs of columns that are named most like the two ends, such as `src_id`, `dst_id`."""
    parts = [[word for word in words(name) if word not in _FILLER] for name in header[:64]]
    for pairs, stems in product((_PAIRS, _MIXED), (False, True)):
        for pair in pairs:
            sides = [[k for k, name in enumerate(parts) if word in name] for word in pair]
            found = [
                (a, b)
                for a, b in product(*sides)
                if a != b and _differ_by(parts[a], parts[b], pair) and (len(parts[a]) > 1) == stems
            ]
            if found:
                return found
    return []


def counted_ends(header: list[str]) -> list[tuple[int, int]]:
    """Pairs such as `node1`, `node2`, which may as well be the names of two nodes."""
    parts = [words(name) for name in header[:16]]
    return [
        (a, b)
        for pair in _COUNTED
        for a, b in permutations(range(len(parts)), 2)
        if _differ_by(parts[a], parts[b], pair)
        and (set(parts[a]) - {pair[0]} <= _THINGS)
        and (len(parts[a]) > 1 or pair[0] == "u")
    ][:1]


def weight_column(header: list[str]) -> int | None:
    parts = [[word for word in words(name) if word != "edge"] for name in header]
    exact = (k for word in _WEIGHTS for k, name in enumerate(parts) if name == [word])
    within = (k for k, name in enumerate(parts) if "weight" in name)
    return next(exact, next(within, None))


def is_row_number(name: str) -> bool:
    return bool(re.fullmatch(_ROW_NUMBERS, " ".join(words(name))))


def is_attribute(name: str) -> bool:
    return bool(set(words(name)) & _ATTRIBUTES)


def is_time(name: str) -> bool:
    return bool(set(words(name)) & _TIMES)


def is_heading(name: str) -> bool:
    """Whether a cell is made of the words that headers are made of."""
    known = _THINGS | _TITLES | _ATTRIBUTES | {word for pair in _PAIRS for word in pair}
    return len(name) > 1 and set(words(name) or [""]) <= known


def _differ_by(one: list[str], other: list[str], pair: list[str]) -> bool:
    changed = [[a, b] for a, b in zip(one, other, strict=False) if a != b]
    return len(one) == len(other) and changed == [pair] and not set(one) & _ATTRIBUTES

"""Which columns hold the two ends and the weight."""

import re
from dataclasses import dataclass
from itertools import pairwise

from gcnbench.graphs.readers.edge_list.matrix import IF_LIST
from gcnbench.graphs.readers.numerals import is_fraction, is_number
from gcnbench.graphs.readers.other_ends import SPREAD_ROWS, refuse_other_ends
from gcnbench.graphs.readers.rows import split_line
from gcnbench.graphs.readers.source import OtherColumns, Source, listed
from gcnbench.graphs.readers.text_table import vocabulary
from gcnbench.graphs.readers.text_table.matrix import find_matrix, has_matrix_columns
from gcnbench.graphs.readers.text_table.sample import Row, columns_of

_PICK = "set graph.columns=FROM:TO, by name or by number from 1"


@dataclass
class Columns:
    source: int
    target: int
    weight: int | None = None
    time: int | None = None  # of KONECT's events


def choose_columns(source: Source, header: Row | None, rows: list[Row], separator: str) -> Columns:
    names = header.cells if header else []
    width = max(len(names), *(len(row.cells) for row in rows))
    table = columns_of(rows, width)
    line = (header or rows[0]).line
    if given := source.options.columns:
        chosen = Columns(*(find_column(source, names, width, c, "columns", line) for c in given))
        if chosen.source == chosen.target:
            raise source.error("graph.columns names one column for both ends", line)
    else:
        if find_matrix(source, [header, *rows] if header else rows):
            raise source.error(f"this looks like an adjacency matrix; {IF_LIST}", line)
        if not names:
            _refuse_long_rows(source, table, line)
        ends = _by_name(source, names, table, line) if names else _by_place(source, table, rows[0])
        if not source.options.format and has_matrix_columns(names, table, ends):
            cause = "this looks like a matrix; put its rows' names first, and delete other columns"
            raise source.error(f"{cause}, or {IF_LIST}", line)
        if not names and width > 2:
            refuse_other_ends(source, _spread(source, rows[-1], separator), *ends, line)
        chosen = Columns(*ends)
    used = [k for k in range(width) if any(table[k]) and k not in (chosen.source, chosen.target)]
    if not source.options.weighted:
        chosen.weight = None
    elif chosen.weight is None:
        chosen.weight = _weight(source, names, table, used, chosen, line)

    def label(k: int) -> str:
        return listed([names[k]]) if k < len(names) and names[k] else str(k + 1)

    if (chosen.source, chosen.target) != (0, 1):
        source.note(f"The ends are the columns {label(chosen.source)} and {label(chosen.target)}.")
    if chosen.weight is not None:
        source.note(f"The weights are the column {label(chosen.weight)}.")
    if ignored := [label(k) for k in used if k != chosen.weight]:
        more = ", …" * (len(ignored) > 6)
        source.note(f"Ignored the column{'s' * (len(ignored) > 1)} {', '.join(ignored[:6])}{more}.")
    return chosen


def find_column(
    source: Source, names: list[str], width: int, column: str, key: str, line: int
) -> int:
    if re.fullmatch("[0-9]{1,6}", column) and 1 <= int(column) <= width:
        return int(column) - 1
    if column in names:
        return names.index(column)
    folded = [name.casefold() for name in names]
    if column.casefold() in folded:
        return folded.index(column.casefold())
    hint = "" if key == "columns" else "; graph.table_header=true reads names"
    known = listed(names, 12) if names else f"1 to {width}{hint}"
    error = source.error(f"graph.{key} names {column!r}, but the columns are {known}", line)
    raise OtherColumns(error) if key == "columns" else error


def _by_name(
    source: Source, names: list[str], table: list[list[str]], line: int
) -> tuple[int, int]:
    pairs = vocabulary.named_ends(names) or vocabulary.counted_ends(names)
    if len(pairs) == 1:
        return pairs[0]
    named = [k for k, name in enumerate(names) if not vocabulary.is_row_number(name)]
    able = [k for k in named if not vocabulary.is_attribute(names[k])]
    if len(able) > 2:
        able = [k for k in able if not any(map(is_fraction, table[k]))]
    if len(able) > 2 and _counts(table[able[0]]) and vocabulary.words(names[able[0]])[-1] == "id":
        able = able[1:]
    if len(names) == 2 and all(names) and not any(map(vocabulary.is_attribute, names[:2])):
        return 0, 1
    if not pairs and (len(able) == 2 or (len(able) > 2 and _share(*(table[k] for k in able[:2])))):
        ids = {*table[able[0]], *table[able[1]]}
        rival = any(2 * len(ids.intersection(table[k])) > len(ids) for k in able[2:])
        if rival and names[able[0]] != "0":  # pandas' default names say no more than places do
            ends = listed(names[k] for k in able[:2])
            source.guess(f"Took {ends} as the ends, but another column has the same ids; {_PICK}.")
        return able[0], able[1]
    raise source.error(f"cannot tell the two ends among the columns {listed(names)}; {_PICK}", line)


def _by_place(source: Source, table: list[list[str]], top: Row) -> tuple[int, int]:
    used, line = [k for k, cells in enumerate(table) if any(cells)], top.line
    if len(used) < 3:
        return (used[0], used[1]) if len(used) == 2 else (0, 1)
    one, two, three = (table[k] for k in used[:3])
    numeric = [all(map(is_number, filter(None, cells))) for cells in (one, two, three)]
    if not numeric[1] and numeric[0] == numeric[2] and not _share(one, two):
        arrow = all(re.fullmatch(r"\W+", cell) for cell in two)
        if arrow or (_share(one, three) and not numeric[0]):  # `a -> b`, or `a knows b`
            raise source.error(
                f"the ends may be the columns {used[0] + 1} and {used[2] + 1}; {_PICK}", line
            )
    wordy = not any(numeric) and all(cell[:1].isalpha() for cell in three)
    if wordy and len({*one, *two}) == 2 * len(set(three)) == 2 * len(one):
        raise source.error(
            f"these may be sentences, or names with the separator in them; if not, {_PICK}", line
        )
    whole = all(three) and not any(map(is_fraction, three))
    indexed = _counts(one) and numeric[1] == numeric[2] and whole
    if indexed and _share(two, three) and not (source.options.weighted and len(used) == 3):
        if not _share(one, two) and not _share(one, three):
            a, b, c = (k + 1 for k in used[:3])
            source.guess(
                f"Took the column {a} as row numbers; "
                f"set graph.columns={b}:{c} if so, and graph.columns={a}:{b} if not."
            )
            return used[1], used[2]
        if one[1:] != two[:-1] and len(set(three)) > 1:  # a path or a ring counts upwards too
            cause = (
                "the first column counts the rows, so it may be an index; "
                "set graph.columns=2:3 if it is, and graph.columns=1:2 if not"
            )
            if re.search(r'[,;\t"]', top.text):  # as pandas and R write
                raise source.error(cause, line)
            source.guess(f"The ends are the first two columns, but {cause}.")
    return used[0], used[1]


def _spread(source: Source, usual: Row, separator: str) -> list[list[str]]:
    """Columns of lines from all over the file, since the top of a sorted one shows few ids."""
    data, step = source.data, len(source.data) // SPREAD_ROWS + 1
    starts = sorted(
        {data.rfind(b"\n", max(at - 999, 0), at) + 1 for at in range(0, len(data), step)}
    )
    texts = (data[at : at + 999].partition(b"\n")[0].decode(errors="ignore") for at in starts)
    rows = [split_line(text, separator) for text in texts if text[:1] not in "#%"]
    return list(map(list, zip(*(row for row in rows if len(row) == len(usual.cells)), strict=True)))


def _weight(
    source: Source,
    names: list[str],
    table: list[list[str]],
    others: list[int],
    ends: Columns,
    line: int,
) -> int | None:
    if not names:
        return next((k for k in others if k > max(ends.source, ends.target)), None)
    if (named := vocabulary.weight_column(names)) not in (None, ends.source, ends.target):
        return named
    able = [
        k
        for k in others
        if k < len(names) and any(map(is_number, table[k])) and names[k].lower() != "id"
        if not vocabulary.is_row_number(names[k]) and not vocabulary.is_time(names[k])
    ]
    if len(able) > 1:
        raise source.error(
            f"the weights may be any of {listed(names[k] for k in able)}; "
            "set graph.columns=FROM:TO:WEIGHT",
            line,
        )
    return able[0] if able else None


def _refuse_long_rows(source: Source, table: list[list[str]], line: int) -> None:
    if len(table) > max(8, 2 * len(table[0])) and all(map(is_number, table[8])):
        raise source.error(
            "the rows are few and long; set graph.columns=rows if each column is an edge, "
            "and graph.columns=1:2 if each row is",
            line,
        )


def _counts(cells: list[str]) -> bool:
    if len(cells) < 3 or not all(re.fullmatch("[0-9]{1,18}", cell) for cell in cells):
        return False
    return int(cells[0]) < 2 and all(int(b) == int(a) + 1 for a, b in pairwise(cells))


def _share(one: list[str], other: list[str]) -> bool:
    return bool(set(one) & set(other) - {""})

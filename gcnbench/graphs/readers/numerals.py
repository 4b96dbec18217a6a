"""Columns of text to numbers, with the line of the first cell that is not one."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.graphs.readers.rows import first, matches
from gcnbench.graphs.readers.source import Source, shown

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
SPREADSHEET_ERROR = r"#(?:N/A|NV|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!)"
MISSING = rf"(?i:na|n/a|<na>|nan|null|none|-?inf(?:inity)?|\\N|[-?.]|{SPREADSHEET_ERROR})"
EXACT_FLOATS = 2**53
_MARK_KEYS = "set graph.decimal=comma or graph.decimal=point"
_GROUPED = r"[-+]?[1-9][0-9]{0,2}(?:%s[0-9]{3})+(?:%s[0-9]*)?"


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(re.fullmatch(NUMBER, cell.replace(",", ".")))


def is_fraction(cell: str) -> bool:
    return is_number(cell) and bool(float(cell.replace(",", ".")) % 1)


def is_text(cell: str) -> bool:
    return bool(cell) and not is_number(cell) and not re.fullmatch(MISSING, cell)


def floats(source: Source, cells: pa.Array, lines: np.ndarray, what: str) -> np.ndarray:
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        row = first(~matches(cells, rf"{NUMBER}|[-+]?(?i:nan|inf|infinity)")) or 0
        cell = cells[row].as_py()
        cause = f"{what} {shown(cell)} is not a number" if cell else f"{what} is missing"
        raise source.error(cause, lines[row]) from None


def whole_numbers(source: Source, cells: pa.Array, lines: np.ndarray, what: str) -> np.ndarray:
    values = floats(source, cells, lines, what)
    if (row := first(~(np.abs(values) < EXACT_FLOATS) | (values != np.floor(values)))) is not None:
        cause = f"{what} {shown(cells[row].as_py())} is not a whole number of a usable size"
        raise source.error(cause, lines[row])
    return values.astype(np.int64)


def read_weights(
    source: Source, cells: pa.ChunkedArray, lines: np.ndarray, separator: str
) -> np.ndarray:
    return floats(source, with_points(source, cells, lines, separator), lines, "the weight")


def with_points(
    source: Source, cells: pa.Array, lines: np.ndarray, separator: str, noun: str = "weights"
) -> pa.Array:
    """Numbers with a decimal point, and without marks between their thousands."""
    mark = source.options.decimal
    if mark or pc.any(pc.match_substring(cells, ",")).as_py():
        mark = mark or _decimal_mark(source, cells, lines, separator)
        group = "." if mark == "," else ","
        grouped = matches(cells, _GROUPED % (re.escape(group), re.escape(mark)))
        if grouped.any():
            cells = pc.if_else(grouped, pc.replace_substring(cells, group, ""), cells)
        if mark == ",":
            source.note(f"Read the {noun} with a decimal comma.")
            cells = pc.replace_substring(cells, ",", ".")
    elif separator == ";":  # where `950` and `1.250` may both be whole
        pointed, grouped = matches(cells, r".*\..*"), matches(cells, _GROUPED % (r"\.", ","))
        if (row := first(grouped)) is not None and (pointed == grouped).all():
            source.guess(
                f"Took the point in {shown(cells[row].as_py())} as a decimal mark, but it may mark "
                f"thousands; {_MARK_KEYS}."
            )
    return cells


def _decimal_mark(source: Source, cells: pa.ChunkedArray, lines: np.ndarray, separator: str) -> str:
    commas, grouped = matches(cells, ".*,.*"), matches(cells, _GROUPED % (",", r"\."))
    if (commas & ~grouped).any():
        return ","
    if matches(cells, r".*(\.|,.*,).*").any():
        return "."
    row = first(commas) or 0
    doubt = f"the comma in {shown(cells[row].as_py())} may mark decimals or thousands; {_MARK_KEYS}"
    if separator != ";":  # which spreadsheets write where the comma is the decimal mark
        raise source.error(doubt, lines[row])
    source.guess(f"Took commas as decimal marks, but {doubt}.")
    return ","

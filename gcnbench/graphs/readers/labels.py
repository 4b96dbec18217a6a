"""Labels from any source: which rows have one, and what it is."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import UNLABELLED, Dataset
from gcnbench.graphs.readers.classes import Labels, renumbered
from gcnbench.graphs.readers.features import require_rows
from gcnbench.graphs.readers.numerals import NUMBER, SPREADSHEET_ERROR
from gcnbench.graphs.readers.rows import first, to_numpy
from gcnbench.graphs.readers.source import Source, listed

_GAPS = "", "nan", "NaN", "<NA>", "\\N", "#N/A"  # only programs write these
_MARKER = r"(?i)na|n/a|nan|null|[-?]"  # `None` may well be a class


class NoClasses(UsageError):
    """Sound values, which only are not one class for each node."""


def read_labels(source: Source, values: Any, written: bool = False) -> Labels:
    """From an Arrow, NumPy or SciPy array. `written` is text from a file, which spells numbers."""
    column = _column(source, values)
    if pa.types.is_floating(column.type):
        cells = to_numpy(column)
        if (row := first(np.isinf(cells) | (cells > np.floor(cells)))) is not None:
            raise NoClasses(
                f"they are not classes, as {cells[row]} in row {row} is no whole number"
            )
    encoded = column.dictionary_encode()
    given = source.options.unlabelled
    gaps = (
        [] if given in (None, "none") else [_spelt(word) for word in re.split("[,:]", given or "")]
    )
    found = [
        None if value != value or value in _GAPS or (gaps and _spelt(value) in gaps) else value
        for value in encoded.dictionary.to_pylist()
    ]
    if written:
        found = _as_meant(source, found)
    found = [int(value) if isinstance(value, float) else value for value in found]
    places = {name: k for k, name in enumerate(dict.fromkeys(v for v in found if v is not None))}
    numbers = [places.get(value, UNLABELLED) for value in found]
    labels = Labels(renumbered(to_numpy(encoded.indices.fill_null(-1)), numbers), list(places))
    if given is None:  # a program has None and NaN for a gap, so its text is meant as it stands
        labels.markers = [
            name
            for name in places
            if (written and re.fullmatch(_MARKER, name) if isinstance(name, str) else name < 0)
        ]
    return labels


def set_labels(dataset: Dataset, labels: Labels) -> None:
    if len(labels.names) < 2:
        cause = "they are all the same" if labels.names else "no node has one"
        raise NoClasses(f"there are no two classes to tell apart, since {cause}")
    dataset.labels, dataset.class_names = labels.numbers, labels.names
    dataset.markers = labels.markers


def add_labels(source: Source, dataset: Dataset, values: Any) -> None:
    """A graph file's own labels, which nobody asked for. So it is still read if they are unfit."""
    require_rows(source, dataset, values.shape[0] if values.ndim else 0, "labels")
    try:
        set_labels(dataset, read_labels(source, values, written=values.dtype.kind in "US"))
    except NoClasses as error:
        source.note(f"Ignored the labels: {error}.")


def _column(source: Source, values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if values.dtype.kind not in "biufUSO" or values.ndim not in (1, 2) or 0 in values.shape:
        wanted = "give one class for each node as the labels, by number or by name"
        raise source.error(f"{wanted}, not {values.dtype} in shape {values.shape}")
    if values.ndim == 2 and values.shape[1] > 1:
        return _from_one_hot(values)
    values = (values.toarray() if sp.issparse(values) else values).ravel()
    if values.dtype.kind == "S":
        return pa.array(np.char.decode(values, errors="replace"))
    return as_column(values)


def as_column(values: np.ndarray) -> pa.Array:
    """Values of mixed kinds become text."""
    try:
        values = values.astype(np.float32) if values.dtype == np.float16 else values
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values])


def _from_one_hot(values: Any) -> pa.Array:
    if values.dtype.kind not in "biuf":
        raise NoClasses(f"they are {values.shape[1]} tasks, not one class")
    entries = sp.coo_array(values.astype(np.float32))
    entries.eliminate_zeros()
    if (entries.data != 1).any() or len(np.unique(entries.row)) < entries.nnz:
        raise NoClasses(f"they are {values.shape[1]} tasks, not one class")
    numbers = np.full(values.shape[0], UNLABELLED)
    numbers[entries.row] = entries.col
    return pa.array(numbers, mask=numbers == UNLABELLED)


def _as_meant(source: Source, words: list[Any]) -> list[Any]:
    """Numbers if all are, and else one spelling of each word."""
    words = [
        None if not word or re.fullmatch(SPREADSHEET_ERROR, word) else _composed(word)
        for word in words
    ]
    plain = [word for word in words if word and not re.fullmatch(_MARKER, word)]
    strays = [word for word in plain if not re.fullmatch(NUMBER, word)]
    if strays and len(plain) > 2 * len(strays):
        source.guess(
            f"Took {listed(strays)} among the labels' numbers as a class; correct it, or set "
            "graph.unlabelled if it means that a node has none."
        )
    if not strays:
        numbers = {word: _spelt(word) for word in plain}
        if wrong := [word for word, number in numbers.items() if not number.is_integer()]:
            raise NoClasses(f"they are not classes, as {wrong[0]} is no whole number")
        exact = {word: int(word) for word in plain if word.isdecimal()}
        return [exact.get(word, numbers.get(word, word)) for word in words]
    usual: dict[str, str] = {}
    meant = [word and usual.setdefault(_folded(word), word) for word in words]
    if others := [word for word, own in zip(words, meant, strict=True) if word != own]:
        source.guess(f"Merged the labels {listed(others)} with others that are spelt almost alike.")
    return meant


def _composed(word: str) -> str:
    """Wide digits are digits."""
    return unicodedata.normalize("NFKC" if word.isdecimal() else "NFC", word)


def _spelt(value: Any) -> Any:
    """So that -1, -1.0 and "-1" are equal."""
    text = str(value).strip()
    return float(text) if re.fullmatch(NUMBER, text) else _folded(text)


def _folded(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().rstrip(".")

"""Overrides in Hydra's grammar, as axes of values."""

import difflib
import math
import os
from collections.abc import Iterable
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override, RangeSweep, Transformer
from hydra.errors import HydraException

from gcnbench.errors import UsageError, one_line
from gcnbench.uris import redact

MAX_RUNS = 10_000
# Taken as typed: Hydra's grammar would trip over the spaces, commas and accents in them.
VERBATIM = (
    "out",
    "name",
    "cache_dir",
    "data_dir",
    "graph.path",
    "graph.url",
    "graph.separator",
    "graph.columns",
    "graph.member",
    "tracking.uri",
    "tracking.experiment",
)

Axes = dict[str, list[Any]]


def split_override(text: str) -> tuple[str, str]:
    """The key without Hydra's `+`, and the value as it was typed."""
    key, equals, value = text.lstrip("+").rstrip("\r\n").partition("=")
    if not (key and equals) or key.startswith("~"):
        raise UsageError(f"{redact(text)!r} is not of the form key=value; see gcnbench --help")
    if "\0" in text:
        raise UsageError(f"{key!r}: an override cannot hold a null character")
    return key, value


def given_keys(words: Iterable[str]) -> dict[str, str]:
    """The overrides among a command's words, by key. Options and their values are passed over."""
    overrides = (word for word in words if "=" in word[1:] and not word.startswith(("-", "~")))
    return dict(map(split_override, overrides))


def parse_axes(overrides: Iterable[str]) -> Axes:
    """Each key's values; of two overrides of one key, the later holds."""
    parser = OverridesParser.create()
    axes: Axes = {}
    for text in overrides:
        key, value = split_override(text)
        if key in VERBATIM:
            quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            axes[key] = [None if value == "null" else value[1:-1] if quoted else value]
            if key == "graph.path" and not quoted and not os.path.exists(os.path.expanduser(value)):
                axes[key] = [None] if value == "null" else list(value.split(","))
            continue
        shown = f"{key}={one_line(redact(value), 200)}"
        try:
            values = _values(parser.parse_override(text), shown)
        except UsageError:
            raise
        except (HydraException, ValueError, ArithmeticError, RecursionError):
            raise UsageError(
                f"{shown}: cannot read the value; write one value, a comma list without spaces or "
                "range(start,stop,step), and put other text in quotes"
            ) from None
        if not values:
            raise UsageError(f"{shown} has no values; give at least one")
        axes[key] = [getattr(item, "text", item) for item in values]  # unwraps quoted strings
    return axes


def _values(override: Override, shown: str) -> list[Any]:
    """No more than show that a plan is too long."""
    value = override.value()
    if isinstance(value, RangeSweep):
        numbers = value.start or 0, value.stop or 0, value.step
        if not value.step or any(isinstance(x, float) and not math.isfinite(x) for x in numbers):
            raise UsageError(f"{shown}: a range needs finite numbers, and a step other than 0")
        # Hydra lists all of a range before it shuffles it.
        if len(first := list(islice(value.range(), MAX_RUNS + 1))) > MAX_RUNS:
            return first
    if isinstance(value, IntervalSweep | Glob):
        raise UsageError(f"{shown} lists no values; write a comma list or range(start,stop,step)")
    if not override.is_sweep_override():
        return [value]
    return list(islice(override.sweep_iterator(Transformer.identity), MAX_RUNS + 1))


def suggestion(word: str, known: Iterable[str]) -> str:
    """ " Did you mean …?", or nothing."""
    names = list(known)
    close = [name for name in names if name.endswith(f".{word}")]
    close = close or difflib.get_close_matches(word, names, 1)
    return f" Did you mean {' or '.join(close)}?" if close else ""

"""Overrides in Hydra's grammar, as axes of values."""

import math
import os
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override, RangeSweep, Transformer
from hydra.errors import HydraException

from gcnbench.base.errors import UsageError, one_line
from gcnbench.base.hiding import hide_override, unquoted
from gcnbench.base.keys import keys_of
from gcnbench.graphs.readers.options import Options
from gcnbench.harness.config.schema import KEYS
from gcnbench.results.uris import redact

MAX_RUNS = 10_000
# Taken as typed: Hydra's grammar would trip over the spaces, commas and accents in them.
VERBATIM = {"graph.path", "graph.url"} | {
    name for name, found in (KEYS | keys_of(Options, "graph.")).items() if found.key.verbatim
}
_HYDRAS_NAMES = {"hydra.run.dir": "out", "hydra.sweep.dir": "out"}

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


def shown(override: str) -> str:
    """Without secrets, which messages hide from now on too."""
    key, equals, value = override.rstrip("\r\n").partition("=")
    word = hide_override(key + equals + value)
    return f"{key}={redact(value)}" if key.lstrip("+") == "tracking.uri" else word


def parse_axes(overrides: Iterable[str]) -> Axes:
    """Each key's values; of two overrides of one key, the later holds. A glob is one value."""
    parser = OverridesParser.create()
    axes: Axes = {}
    for key, value in map(split_override, overrides):
        key = _HYDRAS_NAMES.get(key, key)
        if key == "model" and re.search(r"\.py\b", value) and not value.endswith(")"):
            axes[key] = _with_paths(value)
        else:
            axes[key] = _verbatim(key, value) if key in VERBATIM else _parsed(parser, key, value)
    return axes


def _with_paths(value: str) -> list[str]:
    """A comma list whose items are taken as typed. One that holds a comma stands in quotes."""
    return [unquoted(item.strip()) for item in re.findall(r"""'[^']*'|"[^"]*"|[^,]+""", value)]


def _verbatim(key: str, value: str) -> list[Any]:
    if value == "null":
        return [None]
    plain = value == unquoted(value)
    if key == "graph.path" and plain and not os.path.exists(os.path.expanduser(value)):
        return re.split(r",(?![^{]*})", value)  # but not within ${oc.env:NAME,default}
    return [unquoted(value)]


def _parsed(parser: OverridesParser, key: str, value: str) -> list[Any]:
    typed = one_line(shown(f"{key}={redact(value)}"), len(key) + 201)
    try:
        values = _values(parser.parse_override(f"{key}={value}"), typed)
    except UsageError:
        raise
    except (HydraException, ValueError, ArithmeticError, RecursionError):
        raise UsageError(
            f"{typed}: cannot read the value; write one value, a comma list without spaces or "
            "range(start,stop,step), and put other text in quotes"
        ) from None
    if not values:
        raise UsageError(f"{typed} has no values; give at least one")
    return [getattr(item, "text", item) for item in values]  # unwraps quoted strings


def _values(override: Override, typed: str) -> list[Any]:
    """No more than show that a plan is too long."""
    value = override.value()
    if isinstance(value, RangeSweep):
        numbers = value.start or 0, value.stop or 0, value.step
        if not value.step or any(isinstance(x, float) and not math.isfinite(x) for x in numbers):
            raise UsageError(f"{typed}: a range needs finite numbers, and a step other than 0")
        # Hydra lists all of a range before it shuffles it.
        if len(first := list(islice(value.range(), MAX_RUNS + 1))) > MAX_RUNS:
            return first
    if isinstance(value, IntervalSweep):
        raise UsageError(f"{typed} lists no values; write a comma list or range(start,stop,step)")
    if isinstance(value, Glob) or not override.is_sweep_override():
        return [value]
    return list(islice(override.sweep_iterator(Transformer.identity), MAX_RUNS + 1))

"""Sizes, times and counts as people write them."""

import re

_SIZE = re.compile(r"(\d[\d_]*\.?\d*(?:e\+?\d{1,2})?|\.\d+)\s*(?:([kmgt])(i?))?(b?)", re.IGNORECASE)


def parse_bytes(text: str) -> int | None:
    """`4GB` is 4 x 1000^3; `4GiB` and `4G` are 4 x 1024^3. None if unreadable."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        return None
    number, prefix, binary, unit = match.groups()
    base = 1000 if unit and not binary else 1024
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return round(float(number.replace("_", "")) * base**power)


def parse_count(text: str) -> int | None:
    """`50000000`, `5e7` or `50M`. None unless it is a whole number."""
    factor = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "G": 1e9}.get(text[-1:], 1)
    try:
        count = round(float(text if factor == 1 else text[:-1]) * factor, 4)
    except ValueError:
        return None
    return int(count) if 0 <= count < 2**63 and count.is_integer() else None


def parse_seconds(text: str) -> float | None:
    """`90`, `90s`, `3m`, `3min` or `1.5h`. None if unreadable."""
    match = re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+)\s*(s|sec|m|min|h)?", text.strip().lower())
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[(match[2] or "s")[0]] if match else None


def _scaled(value: float, base: int, units: tuple[str, ...]) -> str:
    for unit in units:
        if abs(value) < 999.5 or unit == units[-1]:
            break
        value /= base
    return (f"{value:.3g}" if abs(value) < 999.5 else f"{value:,.0f}") + unit


def format_bytes(count: float | None) -> str:
    return "" if count is None else _scaled(count, 1024, (" B", " KiB", " MiB", " GiB", " TiB"))


def format_seconds(seconds: float | None) -> str:
    return "" if seconds is None else _scaled(seconds * 1e6, 1000, (" µs", " ms", " s"))


def format_count(count: float) -> str:
    return _scaled(count, 1000, ("", "k", "M", "B", "T"))


def format_share(share: float) -> str:
    return f"{100 * share:.3g}%"

"""Bytes to the one form that the parsers take: UTF-8 with line feeds."""

import codecs
import re

from gcnbench.graphs.readers.source import Source

_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),  # begins as UTF-16's mark does, so it comes first
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
    (codecs.BOM_UTF8, "UTF-8"),
)
_UNMARKED = (rb"([\t-~]\0){3}", "UTF-16-LE"), (rb"(\0[\t-~]){3}", "UTF-16-BE")
_NOT_CONTROL = bytes([*b"\t\n\v\f", *range(32, 256)])


def as_text(source: Source) -> Source:
    data = source.data
    encodings = [name for mark, name in _MARKS if data.startswith(mark)]
    encodings += [name for sign, name in _UNMARKED if re.match(sign, data)]
    if not encodings and b"\0" in data[:16]:
        raise source.error("this is binary data of an unknown kind, not a graph")
    if encodings or not data.isascii():
        text = _decode(source, encodings[0] if encodings else None)
        # Joined files have marks in the middle, and pasted text has no-break spaces.
        data = text.replace("\ufeff", "").replace("\xa0", " ").encode()
    if b"\r" in data:
        # Python's csv module ends lines with \r\r\n on Windows, unless told otherwise.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = data.removesuffix(b"\x1a")  # left by `copy a+b` on Windows
    if controls := data.translate(None, _NOT_CONTROL):
        line = data.count(b"\n", 0, data.index(controls[0])) + 1
        raise source.error(f"binary data (byte {controls[0]:#04x}), where text belongs", line)
    return source.holding(data)


def _decode(source: Source, encoding: str | None) -> str:
    try:
        return source.data.decode(encoding or "UTF-8")
    except UnicodeDecodeError as error:
        before = source.data[: error.start]
    # Sound UTF-8 before the fault shows damage, not another encoding.
    if encoding is None and before.isascii():
        try:
            text = source.data.decode("cp1252")
        except UnicodeDecodeError:
            raise source.error(
                "this is binary data, or text in neither UTF-8 nor Windows-1252; save it as UTF-8"
            ) from None
        source.note("The text is not UTF-8, and was read as Windows-1252.")
        return text
    line = len((before.decode(encoding or "UTF-8") + ".").splitlines())
    raise source.error(f"the {encoding or 'UTF-8'} text is truncated, damaged or binary", line)

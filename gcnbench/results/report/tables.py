"""A table of text cells, and its forms. Whatever a cell holds stays text in each of them."""

import html
import re
from dataclasses import dataclass

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)")


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    note: str = ""

    def __post_init__(self) -> None:
        """Drop the columns that are empty throughout."""
        used = [k for k in range(len(self.columns)) if any(row[k] for row in self.rows)]
        self.columns = [self.columns[k] for k in used]
        self.rows = [[row[k] for k in used] for row in self.rows]

    def is_numeric(self, column: int) -> bool:
        return all(row[column][:1].isdigit() for row in self.rows if row[column])

    def markdown(self) -> str:
        rule = ["--:" if self.is_numeric(k) else "---" for k in range(len(self.columns))]
        header, *rows = ([markdown_text(c) for c in row] for row in (self.columns, *self.rows))
        grid = "\n".join("| " + " | ".join(row) + " |" for row in (header, rule, *rows))
        parts = f"## {markdown_text(self.title)}", grid, markdown_text(self.note)
        return "\n\n".join(filter(None, parts))

    def html(self) -> str:
        classes = [' class="n"' * self.is_numeric(k) for k in range(len(self.columns))]

        def line(tag: str, cells: list[str]) -> str:
            pairs = zip(classes, cells, strict=True)
            return "<tr>" + "".join(f"<{tag}{c}>{html_text(t)}</{tag}>" for c, t in pairs) + "</tr>"

        grid = "\n".join([line("th", self.columns), *(line("td", row) for row in self.rows)])
        note = f"<p>{html_text(self.note)}</p>" if self.note else ""
        return f"<h2>{html_text(self.title)}</h2>\n<div><table>\n{grid}\n</table></div>{note}"


def plain(text: str) -> str:
    """Without line breaks or terminal control codes."""
    return _CONTROL.sub(" ", text)


def html_text(text: str) -> str:
    return html.escape(plain(text))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", html.escape(plain(text), quote=False))

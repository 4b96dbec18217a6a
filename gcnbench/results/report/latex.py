"""Tables and figures as LaTeX floats, a file for each. Whatever a name holds stays text."""

import re

from gcnbench.results.report.tables import Measure, Quantity, Table, plain

_COMMANDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "×": "texttimes",
    "±": "textpm",
    "µ": "textmu",
    "…": "dots",
    "†": "dag",
}
SMALLEST_SHOWN = 0.01  # in a unit that is chosen for a table
_ESCAPES = str.maketrans(
    {sign: f"\\{name}{{}}" for sign, name in _COMMANDS.items()}
    | {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # at the start of a row, they would belong to \\
    | {"–": "--", "λ": "$\\lambda$"}
)


def latex_files(tables: list[Table], captions: dict[str, str], setting: str) -> dict[str, str]:
    """By file name. `captions` are by each figure's image, and `setting` is for each table's."""
    files = {f"table_{_slug(table.title)}.tex": _table(table, setting) for table in tables}
    for image, caption in captions.items():
        name = image.partition(".")[0]
        body = f"\\includegraphics[width=\\linewidth]{{{image}}}\n\\caption{{{_text(caption)}}}"
        files[f"figure_{name}.tex"] = _float("figure", body + f"\\label{{fig:{name}}}")
    return files


def _table(table: Table, setting: str) -> str:
    header, *rows = (" & ".join(map(_text, row)) + r" \\" for row in _in_one_unit(table))
    columns = "".join(
        "r" if numeric or any(isinstance(row[k], Quantity) for row in table.rows) else "l"
        for k, numeric in enumerate(table.numeric)
    )
    parts = f"{table.title}.", table.note, setting, table.warning
    caption = _text(" ".join(filter(None, parts)))
    lines = [
        f"\\caption{{{caption}}}\\label{{tab:{_slug(table.title)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        f"\\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
    ]
    return _float("table", "\n".join(lines))


def _in_one_unit(table: Table) -> list[list[str]]:
    """The header and the rows. All times share a unit, as do all sizes, and the header names it."""
    cells = [cell for row in table.rows for cell in row if isinstance(cell, Quantity)]

    def unit_for(measure: Measure) -> tuple[str, float]:
        least = min((c.value for c in cells if c.measure == measure and c.value), default=0)
        fitting = [unit for unit in measure.units if least >= SMALLEST_SHOWN * unit[1]]
        return fitting[-1] if fitting else measure.units[0]

    units = {measure: unit_for(measure) for measure in {cell.measure for cell in cells}}
    header, rows = list(table.columns), [list(row) for row in table.rows]
    for row in rows:
        for k, cell in enumerate(row):
            if isinstance(cell, Quantity):
                name, size = units[cell.measure]
                header[k] = f"{table.columns[k]} ({name})"
                row[k] = _three_digits(cell.value / size) + cell.mark
    return [header, *rows]


def _three_digits(number: float) -> str:
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 or not rounded else f"{rounded:#.3g}"


def _float(kind: str, body: str) -> str:
    needs = "% Needs \\usepackage{booktabs,graphicx}"
    return f"{needs}\n\\begin{{{kind}}}\n\\centering\n{body}\n\\end{{{kind}}}\n"


def _text(text: str) -> str:
    return plain(text).translate(_ESCAPES)


def _slug(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", title.lower()).strip("_")

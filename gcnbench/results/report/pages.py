"""report.md, and report.html as one file that needs nothing beside it."""

import base64

from gcnbench.results.report.tables import Table, html_text, markdown_text

CSS = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
img { max-width: 100%; max-height: 40rem; display: block; margin: 1rem 0; }
div { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0.7rem; border-bottom: 1px solid #ddd; text-align: left; }
.n { text-align: right; white-space: nowrap; }
.warning { border-left: 4px solid #E69F00; padding-left: 0.7rem; }
"""


def markdown_page(title: str, warnings: list[str], figures: list[str], tables: list[Table]) -> str:
    parts = [f"# {markdown_text(title)}", *(f"> {markdown_text(line)}" for line in warnings)]
    parts += [f"![{file.partition('.')[0].replace('_', ' ')}]({file})" for file in figures]
    return "\n\n".join([*parts, *(table.markdown() for table in tables)]) + "\n"


def html_page(title: str, warnings: list[str], pngs: dict[str, bytes], tables: list[Table]) -> str:
    images = (
        f'<img alt="{name.replace("_", " ")}" '
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        for name, png in pngs.items()
    )
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{html_text(title)}</title>\n<style>{CSS}</style>\n<h1>{html_text(title)}</h1>",
        *(f'<p class="warning">{html_text(line)}</p>' for line in warnings),
        *images,
        *(table.html() for table in tables),
    ]
    return "\n".join(parts) + "\n</html>\n"

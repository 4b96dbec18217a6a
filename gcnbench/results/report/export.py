"""The further formats that `report --format` asks for."""

from collections.abc import Collection

from gcnbench.results.report.latex import latex_files
from gcnbench.results.report.output import Output
from gcnbench.results.report.plot import Plot
from gcnbench.results.report.tables import Table

FORMATS = "pdf", "tex"
ALWAYS = "png", "svg", "md", "html", "csv"


def export(
    output: Output, plots: dict[str, Plot], links: list[str], tables: list[Table],
    formats: Collection[str], setting: str = "",
) -> None:  # fmt: skip
    """`plots` have been rendered, into the images `links`. Tables' captions get `setting`."""
    if "pdf" in formats:
        links = [output.add(f"{name}.pdf", plot.pdf()).name for name, plot in plots.items()]
    if "tex" in formats:
        captions = {
            link: f"{plot.caption} {plot.warning}".strip()
            for link, plot in zip(links, plots.values(), strict=True)
        }
        for name, text in latex_files(tables, captions, setting).items():
            output.add(name, text.encode())

"""The look that all figures share: log-log panels, series styles, a legend and a caption."""

import io
import math
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from gcnbench.base.units import format_count
from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.report.colours import DARK_GREY, PALETTE, WARNING_RED, engine_colour
from gcnbench.results.report.tables import plain

STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titley": 1.0,  # or each drawing measures every tick label to place the title
    "figure.autolayout": False,  # `render` lays out once
    "figure.constrained_layout.use": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "text.parse_math": False,  # names are text, whatever they hold
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "gcnbench",
}
MARKERS, DASHES = "osD^vP<>X", ("-", "--", ":", "-.")
COLUMNS, MOST_LEGEND_ENTRIES, LABEL_LENGTH = 3, 30, 70
DPI = 160
MARGIN = 0.05  # inches
ASTERISK = (6, 2, 0)
MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    "oom": ("out of memory", {"marker": ASTERISK, "markersize": 9, "markeredgewidth": 1.3}),
    "refused": ("not run: it cannot fit", {"marker": "s", "fillstyle": "none"}),
    "skipped": ("skipped: a smaller case did not fit", {"marker": "o", "fillstyle": "none"}),
    "timeout": ("timed out", {"marker": ">", "fillstyle": "none"}),
    "diverged": ("diverged: the loss overflowed", {"marker": "^", "fillstyle": "none"}),
    "crashed": ("crashed", {"marker": "x"}),
    "incorrect": ("incorrect", {"marker": "d", "fillstyle": "none"}),
}


class Plot:
    """A figure under construction. Make it and draw on it inside `matplotlib.rc_context(STYLE)`."""

    def __init__(
        self,
        titles: Sequence[str],
        x_label: str,
        y_label: str,
        log: bool = True,
        same_y: bool = True,
    ) -> None:
        """Unless `log`, the scales and limits are the caller's."""
        self.log = log
        columns = 2 if len(titles) == 4 else min(len(titles), COLUMNS)
        rows = math.ceil(len(titles) / columns)
        self.size = max(7.0, 3.6 * columns), 3.3 * rows + 0.3
        self.figure = Figure(self.size, DPI)
        grid = self.figure.subplots(rows, columns, sharey=same_y, squeeze=False)
        self.panels: list[Axes] = list(grid.flat)
        for spare in self.panels[len(titles) :]:
            spare.remove()
        del self.panels[len(titles) :]
        for number, (panel, title) in enumerate(zip(self.panels, titles, strict=True)):
            panel.set(title=plain(title), xlabel=plain(x_label))
            panel.set_ylabel("" if number % columns else plain(y_label))
            if log:
                panel.set(xscale="log", yscale="log", autoscale_on=False)
                label_ticks(panel.xaxis, format_count)
                label_ticks(panel.yaxis, lambda value: f"{value:,.10g}")
        self.caption = ""
        self.warning = ""  # drawn into every format, so that it goes wherever the figure goes
        self.headroom = 0.0  # empty height above the data, as a share of theirs
        self.one_engine = False  # the colours are then free to tell its series apart
        self.legend: dict[str, Artist] = {}
        self._endings: set[str] = set()  # those of the MARKS that are drawn
        self._styles: dict[str, dict[str, Any]] = {}
        self._variants: Counter[str] = Counter()

    def style(self, label: str, engine: str) -> dict[str, Any]:
        """The engine's colour; markers and dashes keep series apart without colour too."""
        if label not in self._styles:
            variant, colour = self._variants[engine], engine_colour(engine)
            if self.one_engine:
                colours = list(dict.fromkeys([colour, *PALETTE]))
                colour = colours[variant % len(colours)]
            self._styles[label] = {
                "color": colour,
                "marker": MARKERS[len(self._styles) % len(MARKERS)],
                "linestyle": DASHES[variant % len(DASHES)],
                "markersize": 4,
                "linewidth": 1.3,
            }
            self._variants[engine] += 1
            self.add_to_legend(label, **self._styles[label])
        return self._styles[label]

    def add_to_legend(self, label: str, **style: Any) -> None:
        self.legend.setdefault(label, Line2D([], [], **style))

    def add_patch_to_legend(self, label: str, **style: Any) -> None:
        self.legend.setdefault(label, Patch(**style))

    def draw_marks(
        self, panel: Axes, places: list[Any], height: float, end: str, colour: str
    ) -> None:
        """For cases that ended so. `height` is a share of the panel's."""
        style = {**MARKS[end][1], "linestyle": "none", "color": colour}
        panel.plot(places, [height] * len(places), transform=panel.get_xaxis_transform(), **style)
        self._endings.add(end)

    def level(self, height: float, **style: Any) -> None:
        for panel in self.panels:
            panel.axhline(height, **style)

    def curve(self, panel: Axes, data: Iterable[tuple[float, Estimate]], style: Any) -> None:
        """Values at zero have no place on a log scale, and are left out."""
        shown = sorted(((x, y) for x, y in data if x > 0 and y.value > 0), key=lambda p: p[0])
        panel.plot([x for x, _ in shown], [y.value for _, y in shown], **style)
        if bars := [((x, y.low), (x, y.high)) for x, y in shown if y.low and y.high]:
            # Not `vlines`: Matplotlib 3.9 puts their logarithms among the limits of the data.
            lines = LineCollection(bars, color=style["color"], linewidth=1)
            panel.add_collection(lines, autolim=False)
            panel.update_datalim([end for bar in bars for end in bar])

    @matplotlib.rc_context(STYLE)
    def render(self) -> dict[str, bytes]:
        """The image in each format."""
        for end, (label, style) in MARKS.items():
            if end in self._endings:
                self.add_to_legend(label, color=DARK_GREY, linestyle="none", **style)
        heights = [end for panel in self.panels for end in panel.dataLim.intervaly]
        for panel in self.panels if self.log else ():
            panel.set_xlim(_fit_axis(panel.xaxis, panel.dataLim.intervalx))
            panel.set_ylim(_fit_axis(panel.yaxis, heights, self.headroom))
        width, height = self.size
        height += self._draw_legend()
        self._drawn_caption, foot = self._draw_text(self.caption, MARGIN, 7.5, DARK_GREY)
        if self.warning:
            _, foot = self._draw_text(self.warning, foot + MARGIN, 8.5, WARNING_RED)
        self.figure.set_size_inches(width, height + foot)
        above = 0, foot / (height + foot), 1, height / (height + foot)
        images = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            # A figure that owns a layout engine is drawn twice for each format.
            ConstrainedLayoutEngine(rect=above).execute(FigureCanvasAgg(self.figure).figure)
            for kind, metadata in ("png", {}), ("svg", {"Date": None}):
                self.figure.savefig(stream := io.BytesIO(), format=kind, dpi=DPI, metadata=metadata)
                images[kind] = stream.getvalue()
        return images

    @matplotlib.rc_context(STYLE)
    def pdf(self) -> bytes:
        """After `render`. It keeps the warning, but not the caption, which a paper sets."""
        self._drawn_caption.set_visible(False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            options: Any = {"bbox_inches": "tight", "metadata": {"CreationDate": None}}
            self.figure.savefig(stream := io.BytesIO(), format="pdf", **options)
        return stream.getvalue()

    def _draw_legend(self) -> float:
        """Returns the height that it takes, in inches."""
        if not (entries := list(self.legend.items())[:MOST_LEGEND_ENTRIES]):
            return 0
        if len(self.legend) > len(entries):
            self.caption += f" The legend names {len(entries)} of {len(self.legend)} series."
        labels, width = [plain(label)[:LABEL_LENGTH] for label, _ in entries], self.size[0]
        columns = max(1, int(width / (0.6 + 0.065 * max(map(len, labels)))))
        if sum(0.6 + 0.06 * len(label) for label in labels) < width:
            columns = len(labels)
        handles = [handle for _, handle in entries]
        self.figure.legend(handles, labels, loc="outside upper center", ncols=columns)
        return 0.2 * math.ceil(len(labels) / columns)

    def _draw_text(self, text: str, bottom: float, size: float, colour: str) -> tuple[Text, float]:
        """Centred, `bottom` inches above the lower edge. Returns where its top is, too."""
        lines = textwrap.wrap(plain(text), int(self.size[0] * 127.5 / size))
        place = self.size[0] / 2, bottom
        style: Any = {"ha": "center", "va": "bottom", "fontsize": size, "color": colour}
        drawn = self.figure.text(*place, "\n".join(lines), **style)
        drawn.set_transform(self.figure.dpi_scale_trans)
        return drawn, bottom + len(lines) * size * 1.25 / 72


def label_ticks(axis: Any, show: Callable[[float], str]) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: show(value)))
    axis.set_minor_formatter(NullFormatter())


def _fit_axis(axis: Any, ends: Iterable[float], headroom: float = 0) -> tuple[float, float]:
    """Limits around the data. A short log axis also needs ticks between the powers of ten."""
    shown = [end for end in ends if 0 < end < math.inf] or [1, 10]
    middle = math.sqrt(min(shown) * max(shown))
    reach = math.sqrt(max(max(shown) / min(shown), 4) ** 1.1)
    if reach < 8 and isinstance(axis.get_major_locator(), LogLocator):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    return middle / reach, middle * reach ** (1 + 2 * headroom)

"""What the figures show: their panels, axes, curves, marks and captions."""

import io
import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from matplotlib.image import imread

from gcnbench.results.record import STATUSES
from gcnbench.results.report.plot import ASTERISK, MARKS
from tests.helpers import (
    MIB,
    made_up,
)
from tests.results.report.sweeps import grid
from tests.results.reports import drawn, plots_of, study_report


def curves(panel):
    """Without the marks and the level lines, whose heights are not data."""
    lines = (line for line in panel.lines if line.get_transform() == panel.transData)
    return [line.get_xydata().tolist() for line in lines]


def marks(panel, marker):
    return [x for line in panel.lines if line.get_marker() == marker for x in line.get_xdata()]


def labels(plot):
    return [(panel.get_title(), panel.get_xlabel(), panel.get_ylabel()) for panel in plot.panels]


def test_a_panel_per_density_and_an_asterisk_where_memory_ran_out():
    plot = plots_of(grid())["time_vs_edges"]
    images, (sparse, dense) = plot.render(), plot.panels
    assert labels(plot) == [
        ("2 edges per node", "Edges", "Time per epoch (s)"),
        ("8 edges per node", "Edges", ""),
    ]
    assert {(p.get_xscale(), p.get_yscale()) for p in plot.panels} == {("log", "log")}
    np.testing.assert_allclose(
        curves(sparse), [[[2e3, 1e-3], [2e4, 1e-2]], [[2e3, 8e-3], [2e4, 8e-2]]]
    )
    assert (marks(sparse, ASTERISK), marks(dense, ASTERISK)) == ([200_000], [])
    assert sparse.get_xlim()[0] < 2e3 and sparse.get_xlim()[1] > 2e5
    assert sparse.get_ylim()[0] < 1e-3 and sparse.get_ylim()[1] > 8e-2
    legend = [text.get_text() for text in plot.figure.legends[0].texts]
    assert legend == ["fused", "torch", "out of memory", "skipped: a smaller case did not fit"]
    assert (
        "Test CPU, 2 cores, 16 GiB. The height of a mark above the curves means nothing."
        in plot.caption
    )

    pixels = (255 * imread(io.BytesIO(images["png"]))).round().astype(int)
    for colour in (0x00, 0x72, 0xB2, 255), (0xD5, 0x5E, 0x00, 255):
        assert (pixels == colour).all(axis=2).sum() > 500
    assert b"<!-- Time per epoch (s) -->" in images["svg"]
    # The legend, the panels and the caption lie one below the other, and all within the image.
    parts = plot.figure.legends[0], sparse, plot.figure.texts[0]
    edges = [y for part in parts for y in part.get_tightbbox().intervaly[::-1]]
    assert edges == sorted(edges, reverse=True) and edges[-1] >= 0 and edges[0] <= len(pixels)


def test_memory_has_the_limit_and_speed_up_the_level_of_the_baseline():
    plots = plots_of(grid())
    memory, speedup = plots["memory_vs_edges"], plots["speedup"]
    assert list(plots) == ["time_vs_edges", "memory_vs_edges", "speedup", "frontier"]
    assert labels(memory)[0] == ("2 edges per node", "Edges", "Peak memory (MiB)")
    assert curves(memory.panels[0]) == [[[2e3, 100], [2e4, 100]]] * 2
    assert (
        list(memory.panels[0].lines[-1].get_ydata()) == [4096] * 2
        and "limit, 4 GiB" in memory.legend
    )
    np.testing.assert_allclose(curves(speedup.panels[1]), [[[8e3, 8], [8e4, 8]]])
    assert list(speedup.panels[1].lines[-1].get_ydata()) == [1, 1]
    assert speedup.caption == (
        "The median epoch of the fastest other engine at each point (torch) over each engine's. "
        "Run on 2 threads. Machine: Test CPU, 2 cores, 16 GiB."
    )


def test_the_speed_up_over_the_fastest_peer_comes_before_that_over_the_baseline():
    peers = (made_up(n, n * k, 3e-6 * n, engine="scipy") for n in (1000, 10_000) for k in (2, 8))
    plots = plots_of([*grid(), *peers])
    assert list(plots)[2:4] == ["speedup", "speedup_over_baseline"]
    np.testing.assert_allclose(curves(plots["speedup"].panels[0]), [[[2e3, 3], [2e4, 3]]])
    over_torch = plots["speedup_over_baseline"].panels[0]
    np.testing.assert_allclose(curves(over_torch)[0], [[2e3, 8], [2e4, 8]])
    assert over_torch.get_ylabel() == "Speed-up over torch (×)"


def test_models_at_one_size_get_bars_by_model_and_engine():
    def case(model, engine, seconds, **fields):
        config = {"model": {"name": model}}
        return made_up(seconds=seconds, engine=engine, model=model, config=config, **fields)

    results = [case("gcn", "fused", 1), case("gcn", "torch", 2), case("gat", "fused", 3)]
    plots = plots_of([*results, case("gat", "torch", 0, status="oom")])
    assert list(plots) == ["time_vs_model", "memory_vs_model", "speedup"]
    plot = plots["time_vs_model"]
    plot.render()
    (panel,) = plot.panels
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["gcn", "gat"]
    bars = [(bar.get_center()[0], bar.get_height()) for bar in panel.patches]
    np.testing.assert_allclose(bars, [(-0.21, 1), (0.21, 2), (0.79, 3)])
    assert marks(panel, ASTERISK) == [pytest.approx(1.21)] and panel.get_ylim()[0] == 0
    assert list(plot.legend) == ["fused", "torch", "out of memory"]
    assert [bar.get_height() for bar in plots["speedup"].panels[0].patches] == [2]


def test_a_bar_at_a_default_is_named_by_its_value():
    plots = plots_of([made_up(), made_up(config={"precision": "bfloat16"})])
    ticks = plots["time_vs_precision"].panels[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["float32", "bfloat16"]


def test_a_caption_names_the_threads_that_were_used():
    assert "Run on 1 thread. " in plots_of([made_up(threads=1)])["time_vs_edges"].caption


def test_a_warning_is_drawn_into_each_figure_of_times():
    plots = plots_of(replace(result, disturbed=True) for result in grid())
    warning = "Warning: every case was disturbed by other work."
    assert [name for name, plot in plots.items() if plot.warning] == ["time_vs_edges", "speedup"]
    plot = plots["speedup"]
    assert f"<!-- {warning} -->".encode() in plot.render()["svg"]
    caption, shown = plot.figure.texts
    boxes = [part.get_tightbbox() for part in (caption, shown, plot.panels[0])]
    assert boxes[0].y1 <= boxes[1].y0 and boxes[1].y1 <= boxes[2].y0
    plot.pdf()
    assert [text.get_text() for text in plot.figure.texts if text.get_visible()] == [warning]


def test_repeats_are_drawn_as_their_interval():
    plot = plots_of(made_up(seconds=s, repeat=n) for n, s in enumerate((1, 2, 4)))["time_vs_edges"]
    (bar,) = plot.panels[0].collections[0].get_segments()
    np.testing.assert_allclose(bar, [[2000, 0.35746], [2000, 11.190]], rtol=1e-4)
    assert "Error bars: 95% interval over repeats." in plot.caption


def test_both_devices_and_the_paper_are_drawn():
    config = {"report": {"paper": True}}
    on_gpu = made_up(engine="scipy", device="cuda", peak_gpu_bytes=7 * MIB, config=config)
    time, memory = plots_of([made_up(engine="scipy", config=config), on_gpu]).values()
    assert list(time.legend) == ["scipy", "scipy, cuda", "paper, CPU", "paper, GPU"]
    assert curves(time.panels[0])[2][-1] == [1e7, 9.0] and marks(time.panels[0], ASTERISK) == [1e7]
    assert "Kipf & Welling" in time.caption
    assert curves(memory.panels[0]) == [[[2000, 100]], [[2000, 7]]]


def test_a_swept_setting_gets_an_axis_of_its_own():
    plots = plots_of(made_up(config={"threads": n}, seconds=1 / n) for n in (1, 2, 4))
    assert list(plots) == ["time_vs_threads", "memory_vs_threads"]
    plot = plots["time_vs_threads"]
    assert labels(plot) == [("1k nodes, 2k edges", "threads", "Time per epoch (s)")]
    assert curves(plot.panels[0]) == [[[1, 1], [2, 0.5], [4, 0.25]]]
    assert [tick.get_text() for tick in plot.panels[0].get_xticklabels()] == ["1", "2", "4"]


@pytest.mark.parametrize(
    ("results", "legend", "remark"),
    [
        ([made_up(status="oom")], ["fused", "out of memory"], "means nothing."),
        ([made_up(status="oom", error="cannot fit")], ["fused", "not run: it cannot fit"], "ing."),
        ([made_up(status="diverged")], ["fused", "diverged: the loss overflowed"], "nothing."),
        ([made_up(status="unsupported")], ["fused"], "Test CPU, 2 cores, 16 GiB."),
        (
            [made_up(n, 0, peak=0, engine=e) for n in (10, 20) for e in ("fused", "torch")],
            ["fused", "torch"],
            "Graphs without edges are in the table only.",
        ),
    ],
)
def test_a_sweep_with_nothing_to_plot_gets_empty_axes_that_say_why(results, legend, remark):
    plots = plots_of(results)
    for plot in plots.values():
        plot.render()
        assert not any(curves(plot.panels[0])) and plot.caption.endswith(remark)
        assert all(0 < end < math.inf for end in plot.panels[0].axis())
    assert list(plots["time_vs_edges"].legend) == legend


def test_every_way_to_stop_has_a_mark():
    assert set(MARKS) == {*STATUSES, "refused"} - {"ok", "unsupported"}


def test_the_frontier_reaches_from_what_fitted_to_what_ran_out():
    sizes = [(1000, 2, "ok"), (4000, 2, "oom"), (500, 20, "ok"), (600, 20, "oom")]
    plot = plots_of(made_up(n, n * k, status=status) for n, k, status in sizes)["frontier"]
    assert labels(plot) == [("The largest graph that fits", "Edges per node", "Nodes")]
    assert curves(plot.panels[0]) == [[[2, 1000], [20, 500]]]
    bars = [bar[:, 1].tolist() for bar in plot.panels[0].collections[0].get_segments()]
    assert bars == [[1000, 4000], [500, 600]] and plot.caption.startswith("Limit: 4 GiB.")


def test_the_frontier_never_passes_below_a_graph_that_fitted():
    sizes = [(1000, 2, "ok"), (9000, 2, "oom"), (4000, 4, "ok"), (9000, 4, "skipped")]
    sizes += [(500, 8, "oom"), (3000, 8, "ok"), (500, 20, "ok"), (600, 20, "oom"), (500, 40, "oom")]
    plot = plots_of(made_up(n, n * k, status=status) for n, k, status in sizes)["frontier"]
    line, none_fitted, none_ran_out = curves(plot.panels[0])
    assert line == [[2, 1000], [4, 4000], [8, 3000], [20, 500]]
    assert (none_fitted, none_ran_out) == ([[40, 500]], [[8, 3000]])


@pytest.mark.parametrize(
    ("x", "name", "label", "places"),
    [
        ("graph.nodes", "nodes", "Nodes", [1000, 4000]),
        ("edges_per_node", "edges_per_node", "Edges per node", [2, 8]),
        ("train.lr", "lr", "train.lr", [0.01, 0.1]),
    ],
)
def test_another_x_axis(x, name, label, places):
    results = (
        made_up(nodes, nodes * k, engine=engine, config={"train": {"lr": lr}})
        for nodes, k, lr, engine in product((1000, 4000), (2, 8), (0.01, 0.1), ("fused", "torch"))
    )
    plots = plots_of(results, "--x", x)
    assert list(plots) == [f"time_vs_{name}", f"memory_vs_{name}", "speedup"]
    for plot in plots.values():
        assert plot.panels[0].get_xlabel() == label
        assert [x for x, _ in curves(plot.panels[0])[0]] == places


def test_accuracy_is_drawn_against_the_time_trained_with_the_warm_up():
    fields = {"epoch_seconds": [1, 2], "converged_seconds": 8}
    plot = plots_of([made_up(validation_accuracies=[0.1, 0.5, 0.75], **fields)])["accuracy_vs_time"]
    axes = "Training time (s)", "Validation accuracy (%)"
    assert labels(plot) == [("random, 1k nodes, 2k edges", *axes)]
    assert curves(plot.panels[0]) == [[[6, 50], [8, 75]]]


def test_a_studys_categories_run_down_the_side_with_the_published_figures():
    ours = {"x": ["cora", "pubmed"], "y": [81, 79], "errors": [0.5, None], "style": "points"}
    published = {"x": ["pubmed"], "y": [78], "errors": None, "style": "published"}
    panels = {"": [{"label": "gcn", **series} for series in (ours, published)]}
    chart = {"name": "a", "x_label": "Accuracy", "y_label": "", "caption": "Two graphs."}
    plot = drawn(lambda: study_report(charts=[chart | {"panels": panels}]))["a"]
    (panel,) = plot.panels
    assert [tick.get_text() for tick in panel.get_yticklabels()] == ["cora", "pubmed"]
    assert curves(panel) == [[[81, 0], [79, 1]], [[78, 1]]]
    assert panel.collections[0].get_segments()[0].tolist() == [[80.5, 0], [81.5, 0]]
    assert list(plot.legend) == ["gcn", "published"]
    assert plot.caption == "Two graphs. Bars: one standard error."

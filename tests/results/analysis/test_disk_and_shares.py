"""Cases on disk, and cases with other training nodes, are marked and never pooled."""

from dataclasses import replace

import pytest

import gcnbench
from tests.helpers import MIB, made_up
from tests.results.reports import column, plots_of, report, summary, table

GIB = 2**30
ALLOWED = {"limits": {"memory": "auto", "disk": 8 * GIB}}
SPILLED = {"peak_disk_bytes": 2 * GIB, "disk_bytes_per_epoch": 5 * GIB}
SIZES = [(n, n * k) for n in (2000, 20_000, 200_000) for k in (2, 8)]
SHARES = {
    "train_share": ({"train_share": 0.1}, {"train_share": 0.5}),
    "labels_per_class": ({"labels_per_class": 5}, {"labels_per_class": 20}),
    "split": tuple(
        {"name": "file", "path": "g.npz", "content": content, "train_share": share}
        for content, share in (("aaaa", 0.1), ("bbbb", 0.5))
    ),
}


def allowed(*sizes, **fields):
    return made_up(*sizes, config=ALLOWED, **fields)


def grid(rate, **fields):
    return [made_up(n, e, rate * (n + e), MIB + 400 * n + 8 * e, **fields) for n, e in SIZES]


def means(results):
    rows = table(report(results), "Speed-up over the fastest other engine")
    return {row["Case"]: row["Speed-up"] for row in rows if not row["Nodes"]}


def test_tables_and_figures_mark_the_cases_on_disk():
    results = [allowed(1000, peak_disk_bytes=0), allowed(2000, **SPILLED), allowed(4000, **SPILLED)]
    rows = table(report(results), "Results")
    assert [(row["Engine"], row["Disk"], row["Disk traffic"]) for row in rows] == [
        ("fused", "", ""),
        *[("fused, on disk", "2 GiB", "5 GiB")] * 2,
    ]
    assert "kept up to 2 GiB" in summary(results)
    for plot in plots_of(results).values():
        assert "fused, on disk" in plot.legend and "kept up to 2 GiB" in plot.caption


def test_repeats_are_pooled_only_if_they_had_the_same_memory():
    limits = GIB, int(1.02 * GIB), 2 * GIB
    results = [allowed(repeat=k, limit_bytes=n, **SPILLED) for k, n in enumerate(limits)]
    assert column(results[:2], "Engine") == ["fused, on disk"]
    results.append(allowed(repeat=3, limit_bytes=9 * GIB))
    labels = ["fused, on disk within 1 GiB", "fused, on disk within 2 GiB", "fused"]
    assert column(results, "Engine") == labels and "Mixed software" not in report(results)


def test_a_case_that_does_not_fit_even_on_disk_follows_the_largest_that_did():
    results = [
        allowed(1000, 2000),
        allowed(2000, 4000, **SPILLED),
        allowed(4000, 8000, status="oom"),
    ]
    (row,) = table(report(results), "Where memory ran out")
    assert (row["Engine"], row["Nodes that fit"]) == ("fused, on disk", "2,000")


def test_no_fit_or_mean_mixes_the_disk_with_memory():
    on_disk = [allowed(10 * n + 1, 10 * e, 1e-5 * (n + e), 100 * MIB, **SPILLED) for n, e in SIZES]
    ours = grid(1e-7, config=ALLOWED) + on_disk
    found = {item.series: item.epoch_seconds for item in gcnbench.predict(ours, 10**6, 10**7)}
    assert found["fused, on disk"] > 5 * found["fused"]
    peers = [
        allowed(
            r.nodes, r.edges, r.epoch_median_seconds * (2 if r.used_disk else 8), engine="torch"
        )
        for r in ours
    ]
    assert means(ours + peers) == {
        "geometric mean, cases that stayed in memory": "8×",
        "geometric mean, cases that used the disk": "2×",
    }


@pytest.mark.filterwarnings("ignore:1 inconclusive")
def test_a_case_on_disk_is_compared_only_under_the_same_limits():
    old = allowed(**SPILLED)
    for other in replace(old, limit_bytes=GIB), made_up():
        with pytest.raises(gcnbench.UsageError, match=r"same limits\.memory and limits\.disk"):
            gcnbench.compare([old], [other])
    assert gcnbench.compare([allowed()], [allowed(seconds=1, **SPILLED)]) != []
    assert gcnbench.compare([allowed()], [allowed(limit_bytes=GIB)]) == []


def test_a_report_says_what_share_of_the_rows_was_computed():
    shares = {"fused": 0.145, "torch_tuned": 1.0, "pyg": None}
    results = [made_up(engine=engine, computed_share=share) for engine, share in shares.items()]
    assert column(results, "Rows computed") == ["14.5%", "", ""]
    assert "fused left them out, and computed 14.5% of all rows" in summary(results)
    assert all("computed 14.5%" in plot.caption for plot in plots_of(results).values())
    assert "computed" not in report(results[1:])


@pytest.mark.parametrize("key", SHARES)
def test_training_shares_are_never_pooled(key):
    few, many = ({"graph": graph} for graph in SHARES[key])
    ours = grid(1e-7, config=few), grid(1e-6, config=many)
    peers = grid(8e-7, config=few, engine="torch"), grid(2e-6, config=many, engine="torch")
    assert len(set(column([ours[0][0], ours[1][0]], "Engine"))) == 2
    assert "Speed-up" not in report(ours[0] + peers[1])
    assert list(means([*ours[0], *ours[1], *peers[0], *peers[1]]).values()) == ["8×", "2×"]
    assert len(table(report(ours[0] + ours[1]), "Scaling")) == 2
    low, high = (item.epoch_seconds for item in gcnbench.predict(ours[0] + ours[1], 10**6, 10**7))
    assert high == pytest.approx(10 * low, rel=0.01)
    with pytest.raises(gcnbench.UsageError, match="no case is in both"):
        gcnbench.compare(*ours)

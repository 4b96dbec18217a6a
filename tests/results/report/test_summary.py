"""The answer that a report opens with, also on a phone."""

from pathlib import Path

import pytest

from gcnbench.cli.main import main
from tests.browser import new_page
from tests.helpers import MIB, made_up, store
from tests.results.report.sweeps import grid
from tests.results.reports import report, summary


def timed(times, **fields):
    return [
        made_up(nodes, 2 * nodes, seconds, engine=engine, **fields)
        for nodes, own in times.items()
        for engine, seconds in own.items()
    ]


def test_it_comes_first_on_both_pages():
    text = report(grid())
    answer = (
        "fused was the fastest in all 4 cases that it shared with another engine, and in the "
        "geometric mean 8× as fast as torch (8× in each). Memory first ran out for torch at 100k "
        "nodes, 200k edges (limit 4 GiB)."
    )
    assert text.splitlines()[2] == f"**In short:** {answer}"
    assert f"</h1>\n<p><b>In short:</b> {answer}</p>" in Path("out/report.html").read_text()


def test_the_winner_need_not_be_ours():
    own = {"fused": 4, "scipy": 1, "torch": 2}
    results = timed({1000: own, 2000: own | {"torch": 9}, 3000: own | {"scipy": 16, "torch": 9}})
    results.append(made_up(4000, 8000, peak=300 * MIB))
    assert summary(results) == (
        "scipy was the fastest in 2 of 3 cases that it shared with another engine, and in the "
        "geometric mean 1.26× as fast as the fastest other engine (from 0.25× to 4×). Memory never "
        "ran out, and the highest peak was 300 MiB, for fused at 4k nodes, 8k edges."
    )


def test_precisions_are_never_mixed():
    results = timed({1000: {"fused": 2, "torch": 6}})
    results += timed({1000: {"fused": 1, "torch": 0.5}}, config={"precision": "bfloat16"})
    assert summary(results).startswith(
        "In float32, fused was the fastest, at 2 s an epoch, and 3× as fast as torch. "
        "In bfloat16, torch was the fastest, at 500 ms an epoch, and 2× as fast as fused."
    )


def test_without_a_comparison_or_a_result():
    assert summary(timed({1000: {"fused": 1}, 2000: {"fused": 3}})).startswith(
        "epochs took from 1 s for fused at 1k nodes, 2k edges, to 3 s for fused at 2k nodes"
    )
    assert summary([made_up(status="crashed")]) == (
        "no case finished. Other cases ended early: 1 crashed."
    )


def test_a_doubt_follows_the_ratio():
    results = timed({1000: {"fused": 1}}) + timed({1000: {"torch": 316}}, disturbed=True)
    assert "316× as fast as torch. Warning: 1 of 2 cases was disturbed by other work. " in summary(
        results
    )


def test_a_case_that_was_refused_did_not_run_out():
    results = [made_up(), made_up(10**9, 2 * 10**9, status="oom", error="cannot fit: it needs")]
    assert summary(results).endswith(
        "The highest peak was 100 MiB, for fused at 1k nodes, 2k edges. Refused without a run, as "
        "too large to fit: fused at 1B nodes, 2B edges (limit 4 GiB)."
    )
    text = Path("out/report.md").read_text()
    assert "| oom, not run |" in text and "| 1,000,000,000 (refused) |" in text


def test_an_engine_that_ran_out_at_its_smallest_size_is_listed():
    statuses = {"fused": ("ok", "oom"), "torch": ("oom", "skipped")}
    results = [
        made_up(nodes, 2 * nodes, engine=engine, status=status, limit_bytes=50 * MIB)
        for engine, own in statuses.items()
        for nodes, status in zip((50_000, 500_000), own, strict=True)
    ]
    text = report(results)
    assert "| fused | 2 | 50 MiB | 50,000 | 500,000 |" in text
    assert "| torch | 2 | 50 MiB | none of those tried | 50,000 |" in text
    assert "ran out for torch at 50k nodes, 100k edges (limit 50 MiB); for fused at 500k" in text


@pytest.mark.slow
def test_a_phone_shows_every_cell_and_figures_that_can_be_read():
    from playwright.sync_api import sync_playwright

    assert main(["report", store("out", grid())]) == 0
    with sync_playwright() as playwright:
        page = new_page(playwright)
        page.set_viewport_size({"width": 390, "height": 800})
        page.set_content(Path("out/report.html").read_text())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        ends = page.locator("td").evaluate_all("c => c.map(e => e.getBoundingClientRect().right)")
        assert len(ends) > 100 and max(ends) <= 390
        scales = "i => i.map(e => e.parentElement.scrollWidth / e.naturalWidth)"
        label_pixels = 9 / 72 * 160  # in the image
        assert min(page.locator("img").evaluate_all(scales)) * label_pixels >= 10
        assert page.get_by_text("Scroll sideways").first.is_visible()
        page.set_viewport_size({"width": 1280, "height": 800})
        assert not page.get_by_text("Scroll sideways").first.is_visible()
        assert page.locator("th").first.is_visible()

"""Intervals from repeats, and the reasons not to trust them."""

import numpy as np
import pytest
from scipy import stats

from gcnbench.results.analysis.intervals import geometric_mean, ratio
from tests.helpers import made_up
from tests.results.reports import column


def test_intervals_hold_the_truth_19_times_in_20():
    samples = np.random.default_rng(0).lognormal(0, 0.1, (2000, 2, 3))
    means = [geometric_mean(a) for a, _ in samples]
    ratios = [ratio(2 * a, b) for a, b in samples]
    assert np.mean([e.low < 1 < e.high for e in means]) == pytest.approx(0.95, abs=0.015)
    assert np.mean([e.low < 2 < e.high for e in ratios]) == pytest.approx(0.95, abs=0.015)


def test_intervals_are_students_on_the_logarithms():
    top, bottom = [2.1, 1.7, 2.6, 2.2], [1.0, 1.3, 0.8]
    one = stats.ttest_1samp(np.log(top), 0).confidence_interval()
    two = stats.ttest_ind(np.log(top), np.log(bottom)).confidence_interval()
    assert geometric_mean(top) == pytest.approx((stats.gmean(top), *np.exp(one)))
    assert ratio(top, bottom)[1:] == pytest.approx(np.exp(two))


def test_equal_repeats_have_an_interval_of_no_width_and_one_repeat_has_none():
    assert geometric_mean([3, 3]) == pytest.approx((3, 3, 3)) == ratio([6, 6], [2, 2])
    assert geometric_mean([3]) == (3, None, None) and ratio([6], [2, 2]).low is None


@pytest.mark.parametrize(
    ("epochs", "expected"),
    [
        ([1.0] * 11 + [9], ""),
        ([1.0, 2] * 6, "unstable"),
        ([1.0] * 10 + [1.2] * 10 + [1.28] * 10, "drifting"),
    ],
)
def test_timings_that_scatter_or_drift_are_flagged(epochs, expected):
    assert column([made_up(epoch_seconds=epochs)], "Notes") == [expected]


def test_engines_whose_losses_differ_are_flagged_unless_each_draws_its_own_dropout():
    def reasons(dropout):
        config = {"model": {"dropout": dropout}}
        other = made_up(engine="torch", losses=[0.69, 0.61, 0.5], config=config)
        return column([made_up(config=config), other], "Notes")

    assert reasons(0) == ["losses differ"] * 2 and reasons(0.5) == ["", ""]

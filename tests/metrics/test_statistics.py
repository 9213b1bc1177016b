import math

import numpy as np
import pytest
from scipy import stats

from ldctkit.metrics.statistics import paired_t_test, summarise


@pytest.mark.parametrize("count", [2, 3, 40])
def test_summaries_and_tests_agree_with_scipy(count):
    first, second = np.random.default_rng(count).normal(25, 2, (2, count))
    summary, test, expected = summarise(first), paired_t_test(first, second), stats.ttest_rel(first, second)
    assert (summary.mean, summary.sd) == pytest.approx((stats.tmean(first), stats.tstd(first)))
    assert (summary.n, summary.min, summary.max) == (count, min(first), max(first))
    assert summary.ci95 == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    assert test.p == pytest.approx(expected.pvalue)
    assert test.difference.ci95 == pytest.approx(expected.confidence_interval())


def test_one_perfect_slice_does_not_make_a_series_perfect():
    assert summarise([20, math.inf, math.nan, 30]).mean == 25
    assert summarise([math.inf, math.inf]).mean == math.inf
    assert summarise([math.nan]) is None


def test_one_score_has_no_interval_and_no_test():
    assert summarise([3]).ci95 is None
    assert paired_t_test([1, math.nan], [2, 3]) is None


def test_a_difference_without_spread_is_certain_unless_it_is_zero():
    assert paired_t_test([1, 2], [1, 2]).p == 1
    assert paired_t_test([2, 3], [1, 2]).p == 0

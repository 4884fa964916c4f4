import numpy as np
import pytest
from scipy import stats

from diseasemap.core.rates.total_comparison import compare_totals


def test_poisson_total_matches_the_exact_test_and_chi_square_limits():
    totals = compare_totals([18, 17, 19, 16], [10, 9.4, 10, 10])

    assert (totals.observed, totals.expected) == pytest.approx((70, 39.4))
    assert totals.p_value == pytest.approx(2 * stats.poisson.sf(69, 39.4))
    assert totals.low == pytest.approx(stats.chi2.ppf(0.025, 140) / 2 / 39.4)
    assert totals.high == pytest.approx(stats.chi2.ppf(0.975, 142) / 2 / 39.4)
    assert totals.is_significant


def test_binomial_total_uses_the_pooled_proportion():
    totals = compare_totals([40, 45], [50, 50], [100, 100])

    assert totals.p_value == pytest.approx(2 * stats.binom.cdf(85, 200, 0.5))
    assert totals.is_significant
    assert not compare_totals([40, 45], [50, 50]).is_significant


def test_unknown_counts_are_excluded_from_both_totals():
    totals = compare_totals([10, np.nan, 4, 7], [10, 500, 0, np.nan])

    assert (totals.observed, totals.expected, totals.p_value) == (10, 10, 1)
    assert compare_totals([np.nan], [3]) is None


@pytest.mark.parametrize("expected", [0.5, 4, 39.4])
def test_limits_exclude_one_exactly_when_significant_and_the_level_holds(expected):
    counts = np.arange(100)
    results = [compare_totals([count], [expected]) for count in counts]
    is_significant = np.array([result.is_significant for result in results])

    assert is_significant.tolist() == [not result.low <= 1 <= result.high for result in results]
    assert stats.poisson.pmf(counts, expected)[is_significant].sum() <= 0.05

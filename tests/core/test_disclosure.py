import itertools
from collections import defaultdict

import numpy as np
import pytest
from scipy import optimize, stats

from diseasemap.core.disclosure.classes import WITHHELD, shown_classes
from diseasemap.core.disclosure.imputation import impute_suppressed_counts
from diseasemap.core.disclosure.suppression import SuppressionRule, select_suppressed_areas
from diseasemap.core.smoothing.global_eb import fit_global_eb

RULE = SuppressionRule(1, 9)


def fewest_values(groups):
    return min(len(set(column)) for fitting in groups.values() for column in zip(*fitting))


@pytest.mark.slow
def test_whatever_the_counts_three_fit_the_classes_and_the_total():
    risks = np.array(
        [start + step * np.arange(9) for start, step in [(0.55, 0.09), (0.7, 0.11), (0.9, 0.13), (0.6, 0.05), (1, 0.1)]]
    )
    groups = defaultdict(list)
    for counts in itertools.product(range(1, 10), repeat=5):
        if sum(counts) in (7, 14, 19, 25, 31, 43):
            shown = shown_classes(np.array(counts, float), risks, np.full(5, np.inf), (0.8, 1.25), RULE)
            groups[(sum(counts), *shown)].append(counts)
            true_classes = np.digitize(risks[range(5), np.subtract(counts, 1)], (0.8, 1.25))
            assert np.all((shown == WITHHELD) | (shown == true_classes))
    assert fewest_values(groups) >= 3
    assert any(set(key[1:]) != {WITHHELD} for key in groups)


@pytest.mark.parametrize("rule", [SuppressionRule(1, 9), SuppressionRule(0, 5), SuppressionRule(1, 4)], ids=str)
@pytest.mark.slow
def test_whatever_the_counts_subtraction_finds_no_small_one(rule):
    groups = defaultdict(list)
    for first, second, third in itertools.product(range(46), repeat=3):
        counts = np.array([first, second, third, 45 - first - second - third], float)
        if counts[3] >= 0:
            hidden = select_suppressed_areas(counts, np.arange(4.0), rule).all
            groups[tuple(np.where(hidden, -1, counts))].append(counts)
    for seen, fitting in groups.items():
        for column in np.array(fitting).T[np.array(seen) < 0]:
            assert len(set(column)) >= 3 or not rule.covers(column).any()


def test_where_nothing_else_will_do_every_area_is_hidden():
    assert select_suppressed_areas(np.array([1.0, 1, 0, 0]), np.ones(4), RULE).all.all()


def test_stand_ins_give_the_censored_fit_and_do_not_depend_on_the_hidden_counts():
    rng = np.random.default_rng(3)
    expected = 5 * rng.lognormal(0, 0.8, 3000)
    observed = rng.poisson(expected * rng.gamma(8, 1 / 8, 3000)).astype(float)
    hidden, shuffled = select_suppressed_areas(observed, expected, RULE), observed.copy()
    shuffled[hidden.primary] = rng.permutation(observed[hidden.primary])

    def fit(counts):
        return fit_global_eb(counts, expected, calibrated=False)

    first, second = (
        impute_suppressed_counts(each, expected, expected * 500, hidden, RULE, fit) for each in (observed, shuffled)
    )
    assert np.array_equal(first, second)

    def censored_deviance(logs):
        shape, mean = np.exp(logs)
        counts = stats.nbinom(shape, shape / (shape + mean * expected))
        return -np.where(hidden.primary, np.log(counts.cdf(9) - counts.cdf(0)), counts.logpmf(observed)).sum()

    best = np.exp(optimize.minimize(censored_deviance, [2, 0], method="Nelder-Mead").x)
    assert (fit(first).prior_shape, fit(first).prior_mean[0]) == pytest.approx(best, rel=0.02)

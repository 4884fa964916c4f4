"""Limits that must agree with a significance class, and flags that must not depend on the confidence level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from diseasemap.core.geometry.longitudes import find_longitude_range
from diseasemap.core.rates.direct import IntervalMethod, compute_direct_rates
from diseasemap.core.smoothing.credible_limits import align_lower_limit, compute_credible_limits
from diseasemap.core.smoothing.quantiles import NORMAL_SCORES


def test_credible_limits_are_the_quantiles_of_the_gamma_beta_or_stored_posterior():
    probabilities = np.array([[0.05], [0.5], [0.95]])
    gamma, beta, lognormal = stats.gamma(8, scale=0.2), stats.beta(3, 7, scale=4), stats.lognorm(0.3)
    quantiles = lognormal.ppf(stats.norm.cdf(NORMAL_SCORES))[:, None]

    for posterior, max_rr, stored in (
        (gamma, None, None),
        (beta, np.array([4.0]), None),
        (lognormal, None, quantiles),
    ):
        mean, sd = np.array([posterior.mean()]), np.array([posterior.std()])
        assert_allclose(compute_credible_limits(mean, sd, max_rr, stored, 0.95), posterior.ppf(probabilities))


def test_contradicting_limit_is_recomputed_from_the_exceedance_probability():
    posterior = stats.lognorm(0.3, scale=np.array([1.65, 1.63, 3]))

    low = align_lower_limit(np.array([0.99, 1.01, 1.8]), posterior.median(), posterior.sf(1), 1, 0.95)

    assert_allclose(low, [*posterior.ppf(0.05)[:2], 1.8])


@pytest.mark.parametrize("limits", IntervalMethod)
@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
def test_reliability_flag_uses_95_percent_limits(limits, confidence):
    """The first area's 95% interval is about 120% of its rate. The second's rests on one case in a tiny stratum."""
    cases, population = np.array([[6.0, 6], [11, 1]]), np.array([[1000.0, 1000], [1000, 10]])

    assert compute_direct_rates(cases, population, np.ones(2), limits, confidence).unreliable_flags.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([(172, 180), (-180, -130)], (172, 230)),
        ([(177, 179), (179, 181), (-179, -178)], (177, 182)),
        ([(350, 360), (0, 8)], (350, 368)),
        ([(-10, 0), (20, 30)], (-10, 30)),
        ([(-180, -35), (-18, 180)], (-180, 180)),
    ],
)
def test_longitude_range_is_the_short_arc(intervals, expected):
    assert find_longitude_range(*np.array(intervals, float).T) == expected

"""Several cases at one address: a household, which is down-weighted, or an outbreak, as in a care home."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..arrays import Floats, Integers
from ..geometry.circles import Sites
from ..geometry.coordinates import Coordinates

HOUSEHOLD_WEIGHT = 2
_HOUSEHOLD_LIMIT_RANGE = (5, 9)
# A site with more earlier cases is an institution, or a centroid that stands for many households.
_MAX_HOUSEHOLD_HISTORY = 10


@dataclass(frozen=True, kw_only=True)
class AddressResult:
    weights: Floats
    """Each row's cases. A household's recent ones sum to HOUSEHOLD_WEIGHT."""
    p_values: Floats
    """For each recent row, the test of its address against that address's history, adjusted for all addresses."""
    recent_cases: Floats
    """For each row, the recent cases at its address."""


def analyse_addresses(x: Floats, y: Floats, days_ago: Integers, cases: Floats, window_days: int) -> AddressResult:
    """The last `window_days` are recent.

    An address is classified by the earlier days only, so another recent case never lowers its weight.
    """
    sites, is_recent = Sites.from_coordinates(Coordinates.from_planar(x, y)), days_ago < window_days
    recent, earlier = sites.sum_by_site(cases * is_recent), sites.sum_by_site(cases * ~is_recent)
    is_residential = earlier <= _MAX_HOUSEHOLD_HISTORY
    rows = ~is_recent & is_residential[sites.site_of_row]
    limit = _estimate_household_limit(sites.site_of_row[rows], days_ago[rows], cases[rows], window_days)
    is_household = is_residential & (recent <= limit)
    factors = np.where(is_household, HOUSEHOLD_WEIGHT / np.maximum(recent, HOUSEHOLD_WEIGHT), 1)

    # A site with a history may be a centroid, where two households can coincide.
    rows = ~is_recent
    dispersion = _estimate_dispersion(sites.site_of_row[rows], days_ago[rows] // window_days, cases[rows])
    dispersions = np.where(earlier > HOUSEHOLD_WEIGHT, dispersion, 1)
    # The binomial tail, given the address's total. Using the region's recent fraction cancels a region-wide rise.
    recent_fraction = recent.sum() / max(cases.sum(), 1e-9)
    tails = special.betainc(np.maximum(recent, 1) / dispersions, earlier / dispersions + 1, recent_fraction)
    test_count = np.count_nonzero(recent + earlier > limit)
    p_values = np.where(recent > limit, np.minimum(tails * test_count, 1), 1)
    return AddressResult(
        weights=cases * np.where(is_recent, factors[sites.site_of_row], 1),
        p_values=np.where(is_recent, p_values[sites.site_of_row], 1),
        recent_cases=recent[sites.site_of_row],
    )


def analyse_case_days(x: Floats, y: Floats, days_ago: Integers, cases: Floats, window_days: int) -> AddressResult:
    """As `analyse_addresses`, but the test counts an address's days with a case. Ignore the returned `weights`.

    In a long window, two households often coincide at a centroid, but their cases fall on few days.
    """
    site_days = np.unique(np.column_stack([x, y, days_ago]), axis=0, return_inverse=True)[1].ravel()
    day_fractions = cases / np.bincount(site_days, cases)[site_days].clip(1)
    sites = Sites.from_coordinates(Coordinates.from_planar(x, y))
    recent_cases = sites.sum_by_site(cases * (days_ago < window_days))[sites.site_of_row]
    return replace(analyse_addresses(x, y, days_ago, day_fractions, window_days), recent_cases=recent_cases)


def _estimate_household_limit(site_indices: Integers, days_ago: Integers, cases: Floats, window_days: int) -> int:
    """Return the maximum cases of one household in a window. It increases while each size recurs in the history."""
    limit, maximum = _HOUSEHOLD_LIMIT_RANGE
    keys = site_indices.astype(np.int64) * (int(days_ago.max(initial=0)) + window_days) + days_ago
    order = np.argsort(keys)
    keys, cumulative = keys[order], np.append(0, cases[order].cumsum())
    window_sums = cumulative[np.searchsorted(keys, keys + window_days)] - cumulative[:-1]
    peaks = np.zeros(site_indices.max(initial=0) + 1)
    np.maximum.at(peaks, site_indices[order], window_sums)
    frequencies = np.bincount(peaks.round().astype(np.intp), minlength=maximum + 1)
    while limit < maximum and frequencies[limit] and frequencies[limit + 1] >= 2:
        limit += 1
    return limit


def _estimate_dispersion(site_indices: Integers, window_indices: Integers, cases: Floats) -> float:
    """Return Pearson's statistic for the table of sites by windows, over its degrees of freedom, and at least 1."""
    has_cases = cases > 0
    sites, windows = (
        np.unique(indices[has_cases], return_inverse=True)[1] for indices in (site_indices, window_indices)
    )
    site_totals, window_totals = np.bincount(sites, cases[has_cases]), np.bincount(windows, cases[has_cases])
    degrees_of_freedom = max(site_totals.size - 1, 0) * (window_totals.size - 1)
    if degrees_of_freedom <= 0:
        return 1.0
    cells, cell_indices = np.unique(sites.astype(np.int64) * window_totals.size + windows, return_inverse=True)
    expected = site_totals[cells // window_totals.size] * window_totals[cells % window_totals.size] / cases.sum()
    pearson = (np.bincount(cell_indices, cases[has_cases]) ** 2 / expected).sum() - cases.sum()
    return max(float(pearson / degrees_of_freedom), 1.0)

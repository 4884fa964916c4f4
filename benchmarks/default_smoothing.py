"""Compare BYM2 with global EB on North Carolina's counties, with simulated counts of known relative risk.

Usage: python3 scripts/dev.py run python benchmarks/default_smoothing.py [MAP_COUNT]
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "scripts"))

from checkout import register_package  # noqa: E402

register_package()

from diseasemap.core.arrays import Floats  # noqa: E402
from diseasemap.core.disclosure.imputation import impute_suppressed_counts  # noqa: E402
from diseasemap.core.disclosure.suppression import SuppressionRule, select_suppressed_areas  # noqa: E402
from diseasemap.core.neighbours.graph import Graph  # noqa: E402
from diseasemap.core.smoothing.bym2 import fit_bym2  # noqa: E402
from diseasemap.core.smoothing.global_eb import fit_global_eb  # noqa: E402
from diseasemap.core.smoothing.result import SmoothingResult  # noqa: E402

CASE_COUNTS, REGION_SIZE = (667, 2000), 10
COUNTIES = pd.read_csv(ROOT / "tests" / "data" / "nc_sids.csv")
LINKS = pd.read_csv(ROOT / "tests" / "data" / "bayes_adjacency_nc_sids.csv")
GRAPH = Graph.from_links(len(COUNTIES), LINKS.i, LINKS.j).symmetrise()
PROPORTIONS = (COUNTIES.BIR74 / COUNTIES.BIR74.sum()).to_numpy()


def sample_region_risks(rng: np.random.Generator) -> Floats:
    centre = COUNTIES.iloc[rng.integers(len(COUNTIES))]
    distances = np.hypot(COUNTIES.east - centre.east, COUNTIES.north - centre.north).to_numpy()
    return 1.0 + (distances.argsort().argsort() < REGION_SIZE)


SCENARIOS = {
    "One region of doubled risk": sample_region_risks,
    "Independent risks, CV 0.3": lambda rng: rng.gamma(1 / 0.09, 0.09, len(COUNTIES)),
    "Equal risk": lambda rng: np.ones(len(COUNTIES)),
}


def fit_public_bym2(observed: Floats, expected: Floats) -> SmoothingResult:
    """As published under the rule 1 to 9: fitted to imputed counts, and NaN for suppressed areas."""
    rule, fit = SuppressionRule(1, 9), functools.partial(fit_bym2, expected=expected, graph=GRAPH)
    suppressed = select_suppressed_areas(observed, expected, rule)
    risk = fit(impute_suppressed_counts(observed, expected, np.full(observed.size, np.inf), suppressed, rule, fit))
    return replace(risk, rr=np.where(suppressed.all, np.nan, risk.rr))


SMOOTHERS = {
    "BYM2, public": fit_public_bym2,
    "BYM2": lambda observed, expected: fit_bym2(observed, expected, GRAPH),
    "Global EB": fit_global_eb,
}


def simulate_scenario(
    sample_risks: Callable[..., Floats], smooth: Callable[..., SmoothingResult], case_count: int, map_count: int
) -> pd.Series:
    """Risks are relative to the map's overall rate, as they are when expected counts come from the map itself."""
    rng, rows = np.random.default_rng(1), []
    for _ in range(map_count):
        risks = sample_risks(rng)
        risks /= risks @ PROPORTIONS
        observed = rng.poisson(case_count * PROPORTIONS * risks).astype(float)
        fit = smooth(observed, observed.sum() * PROPORTIONS)
        is_shown = ~np.isnan(fit.rr)
        is_outlined, is_raised = (fit.compute_exceedance(1) > 0.95)[is_shown], (risks > 1 + 1e-9)[is_shown]
        is_covered = ((fit.low <= risks) & (risks <= fit.high))[is_shown]
        rows.append(
            {
                "raised areas outlined": is_outlined[is_raised].mean() if is_raised.any() else np.nan,
                "coverage in raised areas": is_covered[is_raised].mean() if is_raised.any() else np.nan,
                "coverage": is_covered.mean(),
                "RMSE of log risk": np.sqrt(np.nanmean(np.log(fit.rr / risks) ** 2)),
                "maps with a false outline": (is_outlined & ~is_raised).any(),
                "false outlines per map": (is_outlined & ~is_raised).sum(),
            }
        )
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    results = {
        (scenario, case_count, name): simulate_scenario(sampler, smoother, case_count, count)
        for scenario, sampler in SCENARIOS.items()
        for case_count in CASE_COUNTS
        for name, smoother in SMOOTHERS.items()
    }
    print(pd.DataFrame(results).T.round(3).to_string())

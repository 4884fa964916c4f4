"""Times the core against R's packages, on the same counts."""

from pathlib import Path

import numpy as np
import pandas as pd
from measurement import measure_cpu_seconds, measure_peer_seconds, print_comparison, print_header
from synthetic import generate_counts

from diseasemap.core.rates.expected import compute_expected_counts
from diseasemap.core.rates.overdispersion import estimate_gamma_by_moments, simulate_poisson_pearson
from diseasemap.core.rates.smr import compute_poisson_tails
from diseasemap.core.smoothing.global_eb import fit_global_eb
from diseasemap.core.smoothing.posterior import compute_exceedance


def run_benchmark(area_count: int, rng: np.random.Generator, directory: Path) -> None:
    cases, population = generate_counts(area_count, rng, stratum_count=36)
    totals = compute_expected_counts(cases, population)
    observed, expected = totals.observed, totals.expected
    pd.DataFrame({"O": observed, "E": expected}).to_csv(directory / "areas.csv", index=False)
    pd.DataFrame({"cases": cases.ravel(), "population": population.ravel()}).to_csv(
        directory / "strata.csv", index=False
    )
    risk = fit_global_eb(observed, expected, calibrated=False)

    def simulate_negative_binomial() -> None:
        shape, mean = estimate_gamma_by_moments(observed, expected)
        simulate_poisson_pearson(mean * np.sort(expected), shape, 999, rng)

    benchmarks = (
        ("Expected counts, 36 strata", "expected", lambda: compute_expected_counts(cases, population)),
        ("Both Poisson tails", "tails", lambda: compute_poisson_tails(observed, expected)),
        ("Global EB, classic", "ebayes", lambda: fit_global_eb(observed, expected, calibrated=False)),
        ("Global EB, calibrated (R: classic)", "ebayes", lambda: fit_global_eb(observed, expected)),
        ("Exceedance", "exceedance", lambda: compute_exceedance(risk.rr, risk.sd)),
        ("Poisson test", "poisson", lambda: simulate_poisson_pearson(np.sort(expected), np.inf, 999, rng)),
        ("Negative binomial test", "negbin", simulate_negative_binomial),
    )
    peer_times = measure_peer_seconds("Rscript", "peers.R", directory)
    print_header(f"Core, {area_count:,} areas", "Seconds", "R", "Times faster")
    for title, peer, function in benchmarks:
        print_comparison(title, measure_cpu_seconds(function), peer_times.get(peer))

"""Times BYM2 against the MCMC sampler nutpie, which runs only on small maps."""

import os
from pathlib import Path

import numpy as np
from measurement import measure_cpu_seconds, measure_peer_seconds, print_comparison, print_header, read_memory_mb
from scipy.spatial import Delaunay
from synthetic import sample_smooth_field

from diseasemap.core.feedback import NULL_FEEDBACK
from diseasemap.core.latent.conditional import LinearPredictor
from diseasemap.core.latent.icar import IcarTerm, build_area_field
from diseasemap.core.neighbours.graph import Graph
from diseasemap.core.smoothing.bym2 import fit_bym2

_MAX_MCMC_AREA_COUNT = 10_000


def run_benchmark(area_count: int, rng: np.random.Generator, directory: Path) -> None:
    points = np.sqrt(area_count) * rng.random((area_count, 2))
    triangles = Delaunay(points).simplices
    graph = Graph.from_links(area_count, triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()).symmetrise()
    expected = 10 * rng.lognormal(-0.32, 0.8, area_count)
    observed = rng.poisson(
        expected * np.exp(0.2 * sample_smooth_field(points, 4, rng) + 0.2 * rng.normal(size=area_count))
    )
    peer_times = {}
    if area_count <= _MAX_MCMC_AREA_COUNT:
        field = build_area_field(graph)
        scale = -IcarTerm.build_scaled(
            LinearPredictor(np.ones((area_count, 1)), field, np.arange(area_count), NULL_FEEDBACK)
        ).off_diagonal[0]
        np.savez(
            directory / "map.npz", observed=observed, expected=expected, pairs=[field.first, field.second], scale=scale
        )
        peer_times = measure_peer_seconds(os.environ.get("PEER_PYTHON", "python3"), "peers_nutpie.py", directory)
    print_header(f"Bayesian smoothing, {area_count:,} areas", "Seconds", "nutpie", "Times faster")
    print_comparison(
        "BYM2",
        measure_cpu_seconds(lambda: fit_bym2(observed, expected, graph), repeat_count=3 if peer_times else 1),
        peer_times.get("bym"),
    )
    print(f"\nPeak memory so far: {read_memory_mb('VmHWM'):.0f} MB")

"""Times nutpie on the map in a directory: one chain's tuning, and sampling to an effective sample size of 1,000.

The sampling time is extrapolated from 1,000 draws, and excludes compilation.
"""

import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

if find_spec("nutpie") and find_spec("pymc"):
    import arviz
    import nutpie
    import pymc

    data = np.load(Path(sys.argv[1]) / "map.npz")
    (first, second), area_count = data["pairs"], data["expected"].size
    with pymc.Model() as model:
        sd, spatial_fraction = pymc.Exponential("sd", -np.log(0.01)), pymc.Uniform("spatial_fraction")
        smooth = pymc.ZeroSumNormal("smooth", sigma=1000, shape=area_count)
        pymc.Potential("markov", -data["scale"] / 2 * ((smooth[first] - smooth[second]) ** 2).sum())
        effects = (
            np.sqrt(1 - spatial_fraction) * pymc.Normal("noise", shape=area_count) + np.sqrt(spatial_fraction) * smooth
        )
        risk = pymc.Deterministic("risk", np.exp(pymc.Normal("intercept", sigma=10) + sd * effects))
        pymc.Poisson("cases", data["expected"] * risk, observed=data["observed"])
    compiled = nutpie.compile_pymc_model(model)
    start = time.process_time()
    trace = nutpie.sample(compiled, draws=1000, chains=1, seed=1, progress_bar=False)
    seconds = time.process_time() - start
    tuning_steps, sampling_steps = (
        int(trace[group]["n_steps"].sum()) for group in ("warmup_sample_stats", "sample_stats")
    )
    sample_sizes = arviz.ess(trace, var_names=["sd", "spatial_fraction", "risk"])
    min_sample_size = min(float(sample_sizes[name].min()) for name in ("sd", "spatial_fraction", "risk"))
    print(
        "time bym", seconds * (tuning_steps + sampling_steps * 1000 / min_sample_size) / (tuning_steps + sampling_steps)
    )

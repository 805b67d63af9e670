"""CausalGP beside grf's causal forest, in one run: python benchmarks/causalgp.py.

Both estimate the propensity and give out-of-sample effects for their rows. grf is optional, as in
forests.py. Each fit of ours has a process of its own, which makes its peak memory its own.
"""

import argparse
import time

import numpy as np
import pandas as pd
from forests import HERE, THREADS, grf, in_new_process, peak_gb

from graphite.causalgp.model import CausalGP
from graphite.datasets.trials import Trial


def simulate(n: int, p: int) -> Trial:
    """A confounded study with a curve, a step and an interaction. `time` is the outcome."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    treatment = 1 * (rng.random(n) < 0.5 + 0.2 * np.tanh(X[:, 0]))
    effect = np.sin(X[:, 0] + X[:, 1]) + 0.5 * (X[:, 2] > 0.5)
    y = X[:, 0] + X[:, 3] * X[:, 4] + treatment * effect + rng.normal(size=n)
    return Trial(pd.DataFrame(X), treatment, y, np.ones(n, int), effect)


def measure(n: int, p: int) -> dict:
    model, trial = CausalGP(n_jobs=THREADS, random_state=0, progress=False), simulate(n, p)
    model.fit(*simulate(200, 5)[:3])  # Compile, or load from the cache.
    start = time.perf_counter()
    model.fit(*trial[:3])
    seconds, errors = time.perf_counter() - start, model.oob_effects_ - trial.effect
    return {
        "rows": n,
        "covariates": p,
        "seconds": seconds,
        "peak_gb": peak_gb(),
        "error": np.mean(errors**2),
        "coverage": np.mean(np.abs(errors) < 1.96 * model.oob_std_errs_),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a check that takes seconds")
    small = parser.parse_args().small
    beside_grf = [(300, 15)] if small else [(1_000, 15), (10_000, 15)]
    alone = [] if small else [(20_000, 15), (200_000, 15), (2_000, 50), (2_000, 500)]
    rows = [
        in_new_process(measure, *size) | {"grf_seconds": grf("causal", [simulate(*size)], 2000)[0]}
        for size in beside_grf
    ]
    table = pd.DataFrame(rows + [in_new_process(measure, *size) for size in alone])
    table["speedup"] = table["grf_seconds"] / table["seconds"]
    table.to_csv(HERE / "results" / "causalgp.csv", index=False, float_format="%.4g")
    print(table.to_string(index=False, float_format="{:.3g}".format))

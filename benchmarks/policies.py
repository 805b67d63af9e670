"""Qini curves and policy trees beside maq and policytree: python benchmarks/policies.py [--small].

Those two are not run. Their times were recorded once, on two threads of a machine on which grf's
four-arm forest took 59 s. This script times that forest here, and scales their times by the ratio.
Without grf (conda-forge's r-grf, with Rscript on PATH), or with --small, only ours are given.
Compiling is left out of our times, and has a row of its own.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import forests
import numpy as np
import pandas as pd

import graphite as gi

THREADS = forests.THREADS = 2  # As when the peers were timed.
RECORDED_FOREST_SECONDS = 59
NOTE = (
    "maq (8138e13) and policytree (b543f0f) were not run here. peer_seconds is their recorded "
    "time, scaled by grf's four-arm forest: {:.0f} s in this run, and 59 s beside them."
)


def curve(n: int, n_bootstrap: int) -> Callable[[], object]:
    """Five arms."""
    effects, noise = np.random.default_rng(0).normal(size=(2, n, 5))
    scores, cost = effects + 2 * noise, [1, 2, 3, 4, 5]
    return lambda: gi.qini_curve(scores, effects, cost, n_bootstrap=n_bootstrap, n_jobs=THREADS)


def tree(n: int, values: int = 0, depth: int = 2, min_leaf: int = 1) -> Callable[[], object]:
    """Three actions, and ten covariates that are continuous or have so many `values`."""
    rng = np.random.default_rng(0)
    X = rng.integers(values, size=(n, 10)) / values if values else rng.random((n, 10))
    rewards = X[:, :3] + rng.normal(size=(n, 3))
    model = gi.PolicyTree(depth, min_samples_leaf=min_leaf, n_jobs=THREADS, progress=False)
    return lambda: model.fit(X, rewards)


# The job, its rows, its settings, and the peer's recorded seconds.
CASES = {
    "curve, 200 replicates": (curve, 100_000, {"n_bootstrap": 200}, 3.0),
    "curve, no replicates": (curve, 1_000_000, {"n_bootstrap": 0}, 1.1),
    "curve, 200 replicates, large": (curve, 1_000_000, {"n_bootstrap": 200}, np.nan),
    "curve, 200 replicates, small": (curve, 500, {"n_bootstrap": 200}, np.nan),
    "tree, continuous": (tree, 5000, {}, 23.0),
    "tree, 20 values": (tree, 100_000, {"values": 20}, 189.0),
    "tree, continuous, large": (tree, 50_000, {}, np.nan),
    "tree, continuous, small": (tree, 500, {}, np.nan),
    "tree, continuous, leaves of 50": (tree, 5000, {"min_leaf": 50}, np.nan),
    "tree of depth 3, 20 values": (tree, 10_000, {"values": 20, "depth": 3}, np.nan),
}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(case: str, small: bool) -> dict:
    """The median of three runs, and the peak memory of the whole process, data included."""
    job, n, settings, _ = CASES[case]
    n = max(n // 50, 100) if small else n
    job(100, **settings)()  # Compile, or load from the cache.
    work = job(n, **settings)
    median = np.median([seconds(work) for _ in range(3)])
    return {"case": case, "rows": n, "seconds": median, "peak_gb": forests.peak_gb()}


def compile_time() -> dict:
    jobs = curve(100, 2), tree(100)
    first, second = (sum(map(seconds, jobs)) for _ in range(2))
    return {"case": "compiling both, once", "rows": 100, "seconds": first - second}


if __name__ == "__main__":
    small = "--small" in sys.argv
    rows = [forests.in_new_process(measure, case, small) for case in CASES]
    with tempfile.TemporaryDirectory() as empty:
        rows.append(forests.in_new_process(compile_time, NUMBA_CACHE_DIR=empty))
    table = pd.DataFrame(rows)
    forest = np.nan if small else forests.grf("arms", [forests.simulate_arms(10_000, 15)], 2000)[0]
    table["recorded_peer_seconds"] = table["case"].map({k: v[-1] for k, v in CASES.items()})
    table["grf_forest_seconds"] = forest
    table["peer_seconds"] = table["recorded_peer_seconds"] * forest / RECORDED_FOREST_SECONDS
    table["speedup"] = table["peer_seconds"] / table["seconds"]
    if not small:
        folder = Path(__file__).with_name("results")
        table.to_csv(folder / "policies.csv", index=False, float_format="%.4g")
    print(table.to_string(index=False, float_format="{:.3g}".format))
    print(
        "grf was not timed, so there is no comparison." if np.isnan(forest) else NOTE.format(forest)
    )

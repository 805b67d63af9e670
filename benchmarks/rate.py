"""RATE beside grf, on the same data with 200 replicates: python benchmarks/rate.py [--small].

grf is optional (conda-forge's r-grf, with Rscript on PATH). Its RATE uses one thread, so ours is
timed on one as well as on all. Compiling is left out of our times.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from graphite.evaluation.rate import rate

HERE = Path(__file__).parent


def ours(scores: np.ndarray, priorities: np.ndarray, n_jobs: int) -> tuple[float, float, float]:
    start = time.perf_counter()
    estimate, std_err = rate(scores, priorities, n_jobs=n_jobs).summary.iloc[0, :2]
    return time.perf_counter() - start, estimate, std_err


def grf(scores: np.ndarray, priorities: np.ndarray) -> list[float]:
    if not shutil.which("Rscript"):
        return [np.nan] * 3
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "columns"
        np.r_[scores, priorities].tofile(file)
        printed = subprocess.check_output(["Rscript", HERE / "rate.R", file, str(len(scores))])
    return [float(word) for word in printed.split()]


def compare(n: int) -> dict[str, float]:
    effect, noise = np.random.default_rng(0).normal(size=(2, n))
    scores = effect + 2 * noise
    seconds, estimate, std_err = ours(scores, effect, n_jobs=-1)
    one_thread = ours(scores, effect, n_jobs=1)[0]
    grf_seconds, grf_estimate, grf_std_err = grf(scores, effect)
    return {
        "rows": n,
        "seconds": seconds,
        "seconds_one_thread": one_thread,
        "grf_seconds": grf_seconds,
        "speedup": grf_seconds / seconds,
        "speedup_one_thread": grf_seconds / one_thread,
        "estimate_gap": abs(estimate - grf_estimate),
        "std_err_ratio": std_err / grf_std_err,
    }


if __name__ == "__main__":
    rate(np.arange(8), np.arange(8))  # Compile, or load from the cache.
    sizes = [10_000] if "--small" in sys.argv else [100_000, 1_000_000]
    table = pd.DataFrame(map(compare, sizes))
    (HERE / "results").mkdir(exist_ok=True)
    table.to_csv(HERE / "results" / "rate.csv", index=False, float_format="%.4g")
    print(table.to_string(index=False))

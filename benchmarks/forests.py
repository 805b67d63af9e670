"""The forests beside grf, with the same data, trees and threads: python benchmarks/forests.py.

grf is optional (conda-forge's r-grf, with Rscript on PATH) and runs with fast.logrank. Fits include
the helper forests and the out-of-bag effects. Compiling has a row of its own.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from graphite.datasets.trials import HORIZON, Trial
from graphite.evaluation.rate import rate
from graphite.forests.causal import CausalForest
from graphite.forests.survival import CausalSurvivalForest
from graphite.study.cross_trial import two_trials

HERE = Path(__file__).parent
THREADS = cpu_count()


def simulate(n: int, p: int, distinct: bool = False) -> Trial:
    """Times fall on every tenth day, which suits grf, unless they are all `distinct`."""
    rng = np.random.default_rng(0)
    X, treatment = rng.random((n, p)), rng.integers(2, size=n)
    event = rng.exponential(500 * (1 + X[:, 0] + treatment * X[:, 1]))
    dropout = rng.exponential(1500 + 1000 * X[:, 2])
    days = np.minimum(event, dropout)
    days = days if distinct else days.round(-1)
    return Trial(pd.DataFrame(X), treatment, days, 1 * (event <= dropout))


def simulate_arms(n: int, p: int) -> Trial:
    """Four arms, whose effects are a slope, a smooth step and a constant. `time` is the outcome."""
    rng = np.random.default_rng(0)
    X, arm = rng.normal(size=(n, p)), rng.integers(4, size=n)
    effects = np.column_stack([X[:, 1] / 2, np.tanh(3 * X[:, 2]) / 2 + X[:, 3] / 4, np.ones(n)])
    received = np.column_stack([np.zeros(n), effects])[np.arange(n), arm]
    y = X[:, 0] + np.maximum(X[:, 1], 0) + received + rng.normal(size=n)
    return Trial(pd.DataFrame(X), arm, y, np.ones(n, int), effects)


def ours(job: str, trials: list[Trial], trees: int) -> list[float]:
    """The seconds of each step of the job, as in forests.R."""
    settings = {"n_estimators": trees, "n_jobs": THREADS, "random_state": 0, "progress": False}

    def survival_forest(trial: Trial, **options: float) -> CausalSurvivalForest:
        return CausalSurvivalForest(HORIZON, **settings).fit(*trial[:4], **options)

    clock = [time.perf_counter()]
    if job == "causal":
        CausalForest(**settings).fit(*trials[0][:3])
    elif job == "survival":
        forest = survival_forest(trials[0])
        clock.append(time.perf_counter())
        forest.predict(trials[0].covariates + 1e-3, return_std=True)  # new rows, not a look-up
    else:
        forests = [survival_forest(trial, propensity=trial.treatment.mean()) for trial in trials]
        for trial, own, other in zip(trials, forests, reversed(forests), strict=True):
            rate(own, other.predict(trial.covariates), n_jobs=THREADS)
    return np.diff([*clock, time.perf_counter()]).tolist()


def grf(job: str, trials: list[Trial], trees: int) -> list[float]:
    if not shutil.which("Rscript"):
        return [np.nan, np.nan]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{i}.csv" for i in range(len(trials))]
        for trial, file in zip(trials, files, strict=True):
            outcomes = pd.DataFrame(trial._asdict(), columns=["treatment", "time", "event"])
            outcomes.join(trial.covariates).to_csv(file, index=False)
        command = ["Rscript", HERE / "forests.R", job, trees, THREADS, HORIZON, *files]
        return [float(word) for word in subprocess.check_output(list(map(str, command))).split()]


def row(case: str, trials: list[Trial], trees: int, **measured: float) -> dict:
    rows, covariates = sum(len(trial.time) for trial in trials), trials[0].covariates.shape[1]
    size = {"rows": rows, "covariates": covariates, "trees": trees, "threads": THREADS}
    return {"case": case, **size, **measured}


def compare(steps: list[str], job: str, trials: list[Trial], trees: int) -> list[dict]:
    """A row for each of the job's first steps."""
    timed = zip(steps, ours(job, trials, trees), grf(job, trials, trees), strict=False)
    return [row(s, trials, trees, seconds=a, grf_seconds=b, speedup=b / a) for s, a, b in timed]


def compare_arms(case: str, trial: Trial, trees: int) -> dict:
    """A row with the squared error of the out-of-bag effects, as well as the time."""
    forest = CausalForest(trees, n_jobs=THREADS, random_state=0, progress=False)
    start = time.perf_counter()
    forest.fit(*trial[:3], control=0)
    seconds = time.perf_counter() - start
    grf_seconds, *grf_effects = grf("arms", [trial], trees)
    truth = np.ravel(trial.effect, order="F")
    error, grf_error = (
        np.mean((np.ravel(found, order="F") - truth) ** 2)
        for found in (forest.oob_effects_, grf_effects)
    )
    times = {"seconds": seconds, "grf_seconds": grf_seconds, "speedup": grf_seconds / seconds}
    return row(case, [trial], trees, **times, error=error, error_over_grf=error / grf_error)


def compile_time(trials: list[Trial]) -> dict:
    """What the vignette's first run costs over its second."""
    seconds = ours("vignette", trials, 20)[0] - ours("vignette", trials, 20)[0]
    return row("compiling the forests and RATE, once", trials, 20, seconds=seconds)


def peak_gb() -> float:
    """The most memory that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def peak_memory(n: int, trees: int) -> dict:
    trials = [simulate(n, 15, distinct=True)]
    seconds = ours("survival", trials, trees)[0]
    return row("peak memory, survival forest", trials, trees, seconds=seconds, peak_gb=peak_gb())


def in_new_process(function, *arguments, **environment: str) -> dict:
    with ProcessPoolExecutor(1, env=dict(os.environ) | environment) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a check that takes seconds")
    parser.add_argument("--memory-trees", type=int, default=400, help="trees of the memory row")
    options = parser.parse_args()
    n, trees = (1000, 200) if options.small else (10_000, 2000)
    vignette = list(two_trials("simulated" if options.small else "vignette").values())

    with tempfile.TemporaryDirectory() as empty:
        compiling = in_new_process(compile_time, vignette, NUMBA_CACHE_DIR=empty)
    ours("vignette", vignette, 20)  # Compile, or load from the cache.
    CausalForest(20, progress=False).fit(*simulate_arms(1000, 15)[:3], control=0)
    memory_trees = trees // 10 if options.small else options.memory_trees
    memory = in_new_process(peak_memory, 10 * n, memory_trees)
    survival_steps = ["causal survival forest", "prediction with standard errors"]
    table = pd.DataFrame(
        [
            *compare(["causal forest"], "causal", [simulate(n, 15)], trees),
            compare_arms("four arms", simulate_arms(n, 15), trees),
            compare_arms("four arms, small", simulate_arms(1000, 5), trees),
            *compare(survival_steps, "survival", [simulate(n, 15)], trees),
            *compare(["the vignette"], "vignette", vignette, trees),
            *compare(["100 covariates"], "survival", [simulate(n // 2, 100)], trees // 10),
            *compare(["all-distinct times"], "survival", [simulate(n // 2, 15, True)], trees // 10),
            compiling,
            memory,
        ]
    )
    (HERE / "results").mkdir(exist_ok=True)
    table.to_csv(HERE / "results" / "forests.csv", index=False, float_format="%.4g")
    print(table.to_string(index=False, float_format="{:.3g}".format))

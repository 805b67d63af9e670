"""Time and peak memory of every public call, at its usual size and at ten times that.

`peak_mb` is the whole process at its largest during the call, libraries and inputs included, and
`extra_mb` is how far that is above its size before. Linux only. Name cases to run just those.
"""

import ctypes
import gc
import re
import sys
import tempfile
import time
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd

import graphite as gi
from graphite.evaluation.metrics import concordance, regret, rmse

SCREEN = gi.datasets.load_screen("gdsc17")
MODELS = [name for name in gi.__all__ if name[0].isupper() and "Causal" not in name]
FOLDER = tempfile.TemporaryDirectory()


def screen_rows(n):
    rows = SCREEN.pairs().sample(n, random_state=2000)
    return SCREEN.covariates.loc[rows["unit"]], rows["smiles"], rows["outcome"]


def molecules(n):
    """Different drug-sized molecules: a kinase inhibitor's core with four side groups."""
    sides = ["C", "CC", "OC", "N", "F", "Cl", "C#N", "CO", "C(=O)N", "N5CCOCC5", "SC"]
    groups = islice(product(sides, repeat=4), n)
    return ["c1({})cc2ncnc(Nc3cc({})c({})cc3)c2cc1{}".format(*four) for four in groups]


def quiet(name):
    model = getattr(gi, name)(**({"horizon": 1095} if "Survival" in name else {}))
    wanted = {"random_state": 0, "progress": False}
    return model.set_params(**{key: wanted[key] for key in wanted.keys() & model.get_params()})


def fit(name, n):
    return partial(quiet(name).fit, *screen_rows(n))


def ask(name, method, n, units=1000, **options):
    X = SCREEN.covariates.sample(units, replace=True, random_state=0)
    return partial(getattr(fit(name, 700)(), method), X, molecules(n), **options)


def fit_wide(width):
    """1,000 units with unlogged covariates, each measured with 50 drugs."""
    rng, drugs = np.random.default_rng(0), SCREEN.smiles.unique()[:50]
    X, units = pd.DataFrame(rng.lognormal(size=(1000, width))), np.arange(1000).repeat(50)
    return partial(
        quiet("GraphGP").fit, X, np.tile(drugs, 1000), rng.normal(size=50_000), units=units
    )


def ask_next(n):
    X = SCREEN.covariates.sample(n, replace=True, random_state=0) + 0.05
    return partial(fit("GraphGP", 7000)().next_measurement, X, SCREEN.smiles)


def effect(n):
    return partial(fit("GraphGP", 700)().effect, screen_rows(n)[0], "CCO", "CCN")


def fit_forest(name, n):
    X, treatment, days, event, _ = gi.datasets.simulate_trial(n, random_state=2000)
    outcome = [days, event] if "Survival" in name else [days]
    return partial(quiet(name).fit, X, treatment, *outcome, propensity=0.5)


def ask_forest(method, n):
    X, forest = gi.datasets.simulate_trial(n).covariates, fit_forest("CausalForest", 1000)()
    if method == "predict":
        return partial(forest.predict, X, return_std=True)
    forest = fit_forest("CausalForest", n)()
    return lambda: (forest.ate(), forest.best_linear_projection(X), forest.variable_importance())


def save_and_load(n):
    forest, path = fit_forest("CausalForest", n)(), Path(FOLDER.name) / "forest"
    return lambda: (forest.save(path), gi.load(path))


def trial_call(function, n):
    X, treatment, days, _, _ = gi.datasets.simulate_trial(n, random_state=2000)
    return partial(function, X, treatment, days, propensity=0.5, progress=False)


def sequential(*data, **options):
    return gi.sequential_test(quiet("CausalForest"), *data, **options)


def rate(n):
    return partial(gi.rate, *np.random.default_rng(0).normal(size=(2, n)))


def metrics(n):
    tables = np.random.default_rng(0).normal(size=(2, 100, n))
    return lambda: [metric(*tables) for metric in (rmse, concordance, regret)]


def files(suffix, n):
    table, path = SCREEN.pairs().head(n), Path(FOLDER.name) / f"table.{suffix}"
    return lambda: (gi.files.write_table(table, path), gi.files.read_table(path))


def usual(n):
    return [n, 10 * n]


CASES = {
    **{f"{name}.fit": (partial(fit, name), "rows", usual(700)) for name in MODELS},
    **{
        f"{n}.fit, whole screen": (partial(fit, n), "rows", [100_000])
        for n in ["GraphITE", "GraphGP"]
    },
    "GraphGP.fit, wide": (fit_wide, "covariates x 1,000 units", usual(2000)),
    "GraphGP.next_measurement": (ask_next, "units x 119 drugs", usual(100)),
    "GraphITE.predict": (
        partial(ask, "GraphITE", "predict"),
        "molecules x 1,000 units",
        usual(1000),
    ),
    "GraphGP.predict with std": (
        partial(ask, "GraphGP", "predict", return_std=True),
        "molecules x 1,000 units",
        usual(1000),
    ),
    "GraphGP.predict_interval": (
        partial(ask, "GraphGP", "predict_interval", units=100),
        "molecules x 100 units",
        usual(100),
    ),
    "GraphGP.probability_best": (
        partial(ask, "GraphGP", "probability_best", units=100),
        "molecules x 100 units",
        usual(100),
    ),
    "effect": (effect, "rows", usual(1000)),
    "CausalForest.fit": (partial(fit_forest, "CausalForest"), "rows", usual(1000)),
    "CausalSurvivalForest.fit": (partial(fit_forest, "CausalSurvivalForest"), "rows", usual(1000)),
    "forest predict with std": (partial(ask_forest, "predict"), "rows", usual(1000)),
    "ate, projection, importance": (partial(ask_forest, "summaries"), "rows", usual(1000)),
    "save and load a forest": (save_and_load, "rows", usual(1000)),
    "aipw_scores": (partial(trial_call, gi.aipw_scores), "rows", usual(1000)),
    "sequential_test": (partial(trial_call, sequential), "rows", usual(1000)),
    "rate": (rate, "rows", usual(100_000)),
    "rmse, concordance, regret": (metrics, "treatments x 100 units", usual(100)),
    **{
        f"write and read {s}": (partial(files, s), "rows", usual(3000))
        for s in ["csv", "xlsx", "parquet"]
    },
}


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(case, size):
    prepare, unit, _ = CASES[case]
    call = prepare(size)
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse an earlier one's memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    before, start = megabytes("VmRSS"), time.perf_counter()
    call()
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    return [case, size, unit, round(seconds, 2), round(peak - before), round(peak)]


def main():
    cases = sys.argv[1:] or list(CASES)
    for warm_up in [fit("GNN", 100), fit_forest("CausalSurvivalForest", 500), rate(100)]:
        warm_up()
    rows = []
    for case in cases:
        for size in CASES[case][2]:
            rows.append(measure(case, size))
            print(*rows[-1], sep="\t", flush=True)
    table = pd.DataFrame(rows, columns=["call", "size", "of", "seconds", "extra_mb", "peak_mb"])
    if not sys.argv[1:]:
        table.to_csv(Path(__file__).parent / "results" / "scale.csv", index=False)


if __name__ == "__main__":
    main()

"""Our forests beside stored outputs of R's grf 2.6.1, each with the tolerance that it must meet."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphite.datasets.trials import HORIZON
from graphite.forests.survival import CausalSurvivalForest
from graphite.study.sprint_accord import Trials, crossed

Tables = dict[str, pd.DataFrame]
Rows = list[dict[str, Any]]
TARGETS = {"RMST": "rmst", "survival.probability": "survival_probability"}
# For each column of per-patient means: its meaning, the correlation to reach, and the lowest
# correlation of one grf seed with those means, as recorded with the reference files.
PER_PATIENT = {
    "score": ("scores", 0.995, 0.9998),
    "cate_oob": ("out-of-bag effects", 0.9, 0.94),
    "cate_from_other_trial": ("effects from the other trial", 0.9, 0.96),
}


def read_reference(folder: Path) -> Tables:
    """grf's files, by name. The target names become ours."""
    tables = {file.name.split(".")[0]: pd.read_csv(file) for file in sorted(folder.glob("*.csv*"))}
    tables["simulations"]["target"] = tables["simulations"]["target"].map(TARGETS)
    return tables


def simulation_errors(
    reference: Tables, design: str, target: str, seed: int, n_estimators: int
) -> Rows:
    """Error and coverage on a design of Cui et al., with any warning that the fit gave."""
    case = reference["simulations"].set_index(["design", "target"]).loc[design, target]
    train, test = reference[f"{design}_train"], reference[f"{design}_test"]
    forest = CausalSurvivalForest(
        case["horizon"], target, n_estimators, n_jobs=1, random_state=seed, progress=False
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        forest.fit(train.filter(regex=r"^x\d"), train["treated"], train["time"], train["event"])
    effect, std_err = forest.predict(test, return_std=True)
    error = effect - test["cate_rmst" if target == "rmst" else "cate_survival"]
    ours = {"mse": np.mean(error**2), "coverage": np.mean(abs(error) <= 1.96 * std_err)}
    theirs = {"grf_mse": case["mse"], "grf_coverage": case["coverage95"], "grf_ate": case["ate"]}
    said = " ".join(str(warning.message) for warning in caught or [])
    ates = {"ate": forest.ate().estimate, "true_ate": case["true_ate"]}
    return [ours | ates | theirs | {"warning": said}]


def patient_correlations(shared: tuple[Trials, Tables], seed: int, n_estimators: int) -> Rows:
    """How one seed of ours correlates, over patients, with the mean of grf's 30."""
    trials, reference = shared
    rows = []
    for name, forest, rules in crossed(trials, HORIZON, n_estimators, seed):
        ours = forest.scores_, forest.oob_effects_, rules["effect"]
        for column, values in zip(PER_PATIENT, ours, strict=True):
            correlation = np.corrcoef(values, reference[f"{name}_mean"][column])[0, 1]
            rows.append({"trial": name, "column": column, "correlation": correlation})
    return rows


def grf_by_seed(reference: Tables) -> pd.DataFrame:
    """grf's vignette analysis for each seed, in the layout of our own table."""
    wide = reference["trials_by_seed"]
    ours = {"autoc_{}": "estimate", "autoc_{}_se": "std_err", "ate_{}": "ate"}
    ours["ate_{}_se"] = "ate_std_err"
    return pd.concat(
        wide[["seed"]].assign(
            trial=name, **{new: wide[old.format(name)] for old, new in ours.items()}
        )
        for name in ("sprint", "accord")
    )


def simulation_checks(errors: pd.DataFrame) -> Rows:
    cases = errors.groupby(["design", "target"]).mean(numeric_only=True)
    mse, grf_mse = np.exp(np.log(cases[["mse", "grf_mse"]]).mean())
    coverage, grf_coverage = cases[["coverage", "grf_coverage"]].mean()
    return [
        *(
            _check(f"MSE, {design}, {target}", case.mse, case.grf_mse, high=1.3 * case.grf_mse)
            for (design, target), case in cases.iterrows()
        ),
        _check("MSE, geometric mean", mse, grf_mse, high=1.05 * grf_mse),
        _check("Coverage of 95% intervals", coverage, grf_coverage, low=grf_coverage - 0.03),
    ]


def patient_checks(correlations: pd.DataFrame) -> Rows:
    """The worst seed must pass."""
    rows = []
    for (trial, column), ours in correlations.groupby(["trial", "column"])["correlation"]:
        meaning, least, grf = PER_PATIENT[column]
        rows.append(
            _check(f"{trial.upper()}, correlation of {meaning}", ours.min(), grf, low=least)
        )
    return rows


def seed_checks(ours: pd.DataFrame, grf: pd.DataFrame) -> Rows:
    """Means over seeds must lie within half of grf's standard error."""
    our_means = ours[ours["rule"] == "effect"].groupby("trial").mean(numeric_only=True)
    rows = []
    for trial, theirs in grf.groupby("trial").mean().iterrows():
        for label, value, error in [
            ("AUTOC", "estimate", "std_err"),
            ("ATE", "ate", "ate_std_err"),
        ]:
            for column, what in [(value, label), (error, f"standard error of {label}")]:
                low, high = theirs[column] - theirs[error] / 2, theirs[column] + theirs[error] / 2
                name = f"{trial.upper()}, mean {what}"
                rows.append(_check(name, our_means.loc[trial, column], theirs[column], low, high))
    return rows


def _check(
    name: str, ours: float, grf: float, low: float = -np.inf, high: float = np.inf
) -> dict[str, Any]:
    passed = bool(low <= ours <= high)
    return {"check": name, "ours": ours, "grf": grf, "low": low, "high": high, "passed": passed}

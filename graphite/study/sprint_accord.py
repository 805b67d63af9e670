"""The vignette's analysis: learn a rule on one trial, and score it with RATE on the other."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from graphite.datasets.trials import HORIZON, Trial, load_sprint_accord, simulate_trial
from graphite.evaluation.rate import rate
from graphite.forests.survival import CausalSurvivalForest

Trials = dict[str, Trial]


def two_trials(data: str) -> Trials:
    """The "vignette" trials, which need a download, or "simulated" stand-ins of their sizes."""
    if data == "vignette":
        return load_sprint_accord()
    if data == "simulated":
        return {"sprint": simulate_trial(1000, 0, 0), "accord": simulate_trial(500, 0, 1)}
    raise ValueError(f"data must be 'vignette' or 'simulated', not {data!r}.")


def follow_up_counts(trials: Trials, width: int = 90) -> pd.DataFrame:
    """Patients whose follow-up ends in each run of `width` days, with the event or censored."""
    ends = pd.concat(
        pd.DataFrame({"trial": name, "day": t.time // width * width, "events": t.event})
        for name, t in trials.items()
    )
    counts = ends.assign(censored=1 - ends["events"]).groupby(["trial", "day"]).sum()
    return counts.reset_index().assign(width=width)


def fit_forest(trial: Trial, horizon: float, n_estimators: int, seed: int) -> CausalSurvivalForest:
    """The vignette's forest: the target is RMST, and the propensity is the share treated."""
    X, treatment, time, event, _ = trial
    forest = CausalSurvivalForest(
        horizon, n_estimators=n_estimators, n_jobs=1, random_state=seed, progress=False
    )
    return forest.fit(X, treatment, time, event, propensity=treatment.mean())


def risk_score(trial: Trial, patients: pd.DataFrame) -> np.ndarray:
    """The untreated hazard of `patients`, up to a factor, learned on the control arm of `trial`.

    The hazard is constant in time and log-linear in the covariates. That likelihood is a Poisson
    regression of events per day at risk. Cross-validation picks its ridge penalty.
    """
    control = trial.treatment == 0
    X, time, event = trial.covariates[control], trial.time[control], trial.event[control]
    scaler, exposure = StandardScaler().fit(X), time * event.sum() / time.sum()  # mean rate: 1
    model = GridSearchCV(
        PoissonRegressor(solver="newton-cholesky"),
        {"alpha": [0.01, 0.1, 1, 10]},
        scoring="neg_mean_poisson_deviance",
        cv=3,
    )
    model.fit(scaler.transform(X), event / exposure, sample_weight=exposure)
    return model.predict(scaler.transform(patients))


def crossed(
    trials: Trials, horizon: float, n_estimators: int, seed: int
) -> Iterator[tuple[str, CausalSurvivalForest, dict[str, np.ndarray]]]:
    """Each trial's name, its own forest, and its patients' priorities from the other trial."""
    forests = {name: fit_forest(t, horizon, n_estimators, seed) for name, t in trials.items()}
    for name, other in zip(trials, reversed(trials), strict=True):
        patients = trials[name].covariates
        effect, risk = forests[other].predict(patients), risk_score(trials[other], patients)
        yield name, forests[name], {"effect": effect, "risk": risk}


def cross_trial_rates(trials: Trials, seed: int, horizon: float, n_estimators: int) -> pd.DataFrame:
    """For each trial, rows of the AUTOC table (`part` is "area") and of the TOC ("curve")."""
    tables = []
    for name, forest, rules in crossed(trials, horizon, n_estimators, seed):
        result, ate = rate(forest, rules, random_state=seed, n_jobs=1), forest.ate()
        areas = result.summary.reset_index().assign(ate=ate.estimate, ate_std_err=ate.std_err)
        tables += [
            areas.assign(trial=name, part="area"),
            result.toc.assign(trial=name, part="curve"),
        ]
    return pd.concat(tables)


def simulated_rates(seed: int, n: int, heterogeneity: float, n_estimators: int) -> pd.DataFrame:
    """The same analysis on two simulated trials of `n` patients, beside each rule's true AUTOC."""
    trials = {name: simulate_trial(n, heterogeneity, 2 * seed + i) for i, name in enumerate("AB")}
    tables = []
    for name, forest, rules in crossed(trials, HORIZON, n_estimators, seed):
        truth = np.asarray(trials[name].effect)
        rules["oracle"] = truth
        areas = rate(forest, rules, q=[1], random_state=seed, n_jobs=1).summary.loc[list(rules)]
        areas["true_autoc"] = rate(truth, rules, n_bootstrap=2, n_jobs=1).summary["estimate"]
        tables.append(areas.reset_index().assign(trial=name))
    return pd.concat(tables)[["trial", "rule", "estimate", "std_err", "p_value", "true_autoc"]]

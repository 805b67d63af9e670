"""The vignette's analysis: learn a rule on one trial, and score it with RATE on the other."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from graphite.causalgp.model import CausalGP
from graphite.datasets.trials import Trial, load_sprint_accord, simulate_trial
from graphite.forests.survival import CausalSurvivalForest

type Trials = dict[str, Trial]


def two_trials(data: str) -> Trials:
    """The "vignette" trials, which need a download, or "simulated" stand-ins of their sizes."""
    if data == "vignette":
        return load_sprint_accord()
    if data == "simulated":
        return {"sprint": simulate_trial(1000, 0, 0), "accord": simulate_trial(500, 0, 1)}
    raise ValueError(f"data must be 'vignette' or 'simulated', not {data!r}.")


def fit_forest(trial: Trial, horizon: float, n_estimators: int, seed: int) -> CausalSurvivalForest:
    """The vignette's forest: the target is RMST, and the propensity is the share treated."""
    X, treatment, time, event, _ = trial
    forest = CausalSurvivalForest(
        horizon, n_estimators=n_estimators, n_jobs=1, random_state=seed, progress=False
    )
    return forest.fit(X, treatment, time, event, propensity=treatment.mean())


def gp_score(
    trial: Trial, forest: CausalSurvivalForest, patients: pd.DataFrame, seed: int
) -> np.ndarray:
    """The effects of `patients`, from a CausalGP that shares the forest's censoring adjustment."""
    model, (X, treatment, *_) = CausalGP(n_jobs=1, random_state=seed, progress=False), trial
    return model.fit(X, treatment, forest.outcome_, propensity=treatment.mean()).predict(patients)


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
        rules = {
            "forest": forests[other].predict(patients),
            "CausalGP": gp_score(trials[other], forests[other], patients, seed),
            "risk": risk_score(trials[other], patients),
        }
        yield name, forests[name], rules

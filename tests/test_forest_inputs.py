"""Trials that cannot be analysed as given: each error or warning names the cause."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import graphite as gi
from graphite.datasets.trials import simulate_trial

N = 400
TRIAL = simulate_trial(N, random_state=0)
X, ROWS = TRIAL.covariates, np.arange(N)


def fit(settings=None, **changes):
    settings = {"horizon": 1095, "n_estimators": 20, "random_state": 0} | (settings or {})
    data = {"X": X, "treatment": TRIAL.treatment, "time": TRIAL.time, "event": TRIAL.event}
    return gi.CausalSurvivalForest(**settings, progress=False).fit(**data | changes)


def spoiled(values, bad):
    return np.where(ROWS == 7, bad, values)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"treatment": np.ones(N)}, "one arm"),
        ({"sample_weight": TRIAL.treatment}, "one arm"),
        ({"treatment": TRIAL.treatment + 1}, "treatment.*which value"),
        ({"treatment": np.where(TRIAL.treatment, "drug", "placebo")}, "treatment.*which value"),
        ({"treatment": spoiled(TRIAL.treatment, np.nan)}, "treatment.*row 7"),
        ({"event": TRIAL.event + 1}, "event.*which value"),
        ({"event": np.zeros(N)}, "no events"),
        ({"event": TRIAL.time > 1200}, "no events within horizon"),
        ({"time": spoiled(TRIAL.time, -1)}, "time is negative.*7"),
        ({"time": spoiled(TRIAL.time, np.nan)}, "time.*row 7"),
        ({"time": spoiled(TRIAL.time, np.inf)}, "time.*row 7"),
        ({"time": TRIAL.time[1:]}, "time has 399"),
        ({"time": pd.Series(TRIAL.time)[::-1]}, "indexes of X and time"),
        ({"propensity": pd.Series(np.full(N, 0.5))[::-1]}, "indexes of X and propensity"),
        ({"propensity": 1}, "overlap"),
        ({"propensity": spoiled(0.5, 0)}, "1 units.*7.*overlap"),
        ({"propensity": np.nan}, "propensity"),
        ({"sample_weight": spoiled(1, -1)}, "sample_weight.*7"),
        ({"clusters": ROWS % 3}, "at least 8 clusters"),
        ({"X": X.assign(BMI=np.inf)}, "infinite.*BMI"),
    ],
)
def test_bad_data_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        fit(**changes)


@pytest.mark.parametrize(
    "settings",
    [
        {"target": "median"},
        {"horizon": 0},
        {"horizon": np.nan},
        {"n_estimators": 0},
        {"n_estimators": 10**9},
        {"min_samples_leaf": 0.5},
        {"min_child_share": 0.5},
        {"max_features": "sqrt"},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        fit(settings)


def test_a_missing_outcome_is_refused():
    with pytest.raises(ValueError, match="y has.*row 7"):
        gi.CausalForest().fit(X, TRIAL.treatment, spoiled(TRIAL.time, np.nan))


def test_a_treatment_fixed_by_a_covariate_has_no_overlap_and_leaves_no_fit():
    forest = gi.CausalForest(20, random_state=0, progress=False).fit(X, TRIAL.treatment, ROWS)
    with pytest.raises(ValueError, match="column Female.*overlap"):
        forest.fit(X[["Female"]], X["Female"], TRIAL.time)
    with pytest.raises(NotFittedError):
        forest.predict(X)


def test_the_longest_usable_horizon_is_named_and_is_usable():
    longest = min(TRIAL.time[TRIAL.treatment == arm].max() for arm in (0, 1))
    with pytest.raises(ValueError, match=f"longest usable horizon is {longest}"):
        fit({"horizon": 5000}, propensity=0.5)
    with pytest.warns(UserWarning, match="shorter horizon"):
        forest = fit({"horizon": longest}, propensity=0.5)
    assert np.isfinite(forest.scores_).all()


def test_poor_overlap_is_counted():
    with pytest.warns(UserWarning, match="12 of 400 units"):
        fit(propensity=np.where(ROWS < 12, 0.99, 0.5))


def test_rare_events_name_the_setting():
    with pytest.warns(UserWarning, match="Only 3 events.*min_child_share"):
        fit(event=np.isin(ROWS, np.argsort(TRIAL.time)[:3]))


def test_trees_that_cannot_split_name_the_setting():
    with pytest.warns(UserWarning, match="could not split.*min_samples_leaf=80"):
        forest = fit({"min_samples_leaf": 80})
    assert np.ptp(forest.predict(X + 1)) == 0 and forest.variable_importance().sum() == 0


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X[::-1], "indexes of the table given to fit and X"),
        (X[1:], "X has 399"),
        (X.assign(twice=2 * X["Age"]), "'twice' is constant, or a combination"),
        (X.assign(BMI=np.nan), "missing.*BMI"),
    ],
)
def test_a_projection_refuses_what_it_would_misread(table, message):
    with pytest.raises(ValueError, match=message):
        fit().best_linear_projection(table)

"""Doubly robust scores from any scikit-learn models."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestRegressor

from graphite.core.covariates import as_matrix, learn_schema
from graphite.core.inputs import (
    as_pandas,
    binary,
    check_rows,
    cluster_codes,
    numbers,
    row_labels,
    weights,
)
from graphite.core.progress import progress_bar
from graphite.core.seeding import seeded
from graphite.evaluation.folds import assign_folds, fit_copy, take
from graphite.inference.design import Design
from graphite.inference.overlap import Assignment, usable_propensity


def aipw_scores(
    X: Any,
    treatment: ArrayLike,
    y: ArrayLike,
    *,
    outcome_model: Any = None,
    propensity: Any = None,
    sample_weight: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    n_folds: int = 5,
    random_state: int | None = 0,
    progress: bool = True,
) -> np.ndarray | pd.Series:
    """Augmented inverse-propensity scores (n,) for `rate`; a Series if X is a DataFrame.

        Γ = μ₁(X) - μ₀(X) + (W - e(X)) / (e(X) (1 - e(X))) · (Y - μ_W(X))

    A unit's μ and e come from models fitted on the other folds. The mean of Γ in a group estimates
    the group's effect if either model is right. For censored times, use a CausalSurvivalForest.

    outcome_model: a regressor, or a classifier for a 0/1 outcome; a copy is fitted to each arm.
    propensity: the known chance of treatment (one number, or one per unit), or a model of it.
        A model that is left out is a random forest, which takes text columns and missing values.
        Your own models get X as it is.
    sample_weight: passed to the models that take it. Give it to `rate` as well.
    clusters: labels of units that must share a fold. Give them to `rate` as well.
    """
    known = propensity is not None and not hasattr(propensity, "fit")
    per_unit = propensity if known and np.ndim(propensity) else None
    options = {"sample_weight": sample_weight, "clusters": clusters}
    n = check_rows(X=X, treatment=treatment, y=y, propensity=per_unit, **options)
    treated, outcome = binary(treatment, "treatment"), numbers(y, "y")
    weight, cluster = weights(sample_weight, n), cluster_codes(clusters, n)
    used, rng = weight > 0, np.random.default_rng(random_state)
    fold = assign_folds(cluster, n_folds, rng)
    arms = [used & (treated == arm) for arm in (0, 1)]
    if min(len(np.unique(fold[arm])) for arm in arms) < 2:
        raise ValueError(
            f"treatment has {arms[1].sum()} treated and {arms[0].sum()} control units. Everyone is "
            "in one arm, or nearly: each arm needs units in at least two folds."
        )

    def cross_fit(model: Any, values: np.ndarray, name: str, among: np.ndarray) -> np.ndarray:
        features = X
        if model is None:
            features = as_matrix(X, learn_schema(X), allow_missing=True)
            model = RandomForestRegressor(min_samples_leaf=5, max_features=0.5, max_samples=0.5)
            if name == "treatment":
                # Wide leaves steady the chances; trying many columns finds where one is nil.
                tried = min(features.shape[1], 20 + features.shape[1] // 2)
                model.set_params(min_samples_leaf=max(10, int(np.sqrt(n))), max_features=tried)
        elif is_classifier(model):
            binary(values, f"For a classifier, {name}")
        model, predicted = seeded(model, rng.integers(2**31), keep_own=True), np.empty(n)
        for k in progress_bar(range(n_folds), f"Models of {name}", progress):
            fitted = fit_copy(model, among & (fold != k), features, values, **options)
            predicted[fold == k] = _expectation(fitted, take(features, fold == k))
        return numbers(predicted, f"The model of {name}")

    design = Design(*_comparable(X), row_labels(X), treated == 1, weight, cluster)
    if known:
        e = numbers(np.full(n, propensity) if per_unit is None else per_unit, "propensity")
        design.check([outcome], usable_propensity(e, estimated=False))
    else:
        design.check([outcome], None)
        e = usable_propensity(cross_fit(propensity, treated, "treatment", used), estimated=True)
    Assignment(design.treated, e).require_overlap(weight)
    if_control, if_treated = (cross_fit(outcome_model, outcome, "y", arm) for arm in arms)
    residual = outcome - np.where(treated, if_treated, if_control)
    scores = if_treated - if_control + (treated - e) / (e * (1 - e)) * residual
    return pd.Series(scores, X.index, name="score") if isinstance(X, pd.DataFrame) else scores


def _comparable(X: Any) -> tuple[np.ndarray, list[str]]:
    """Numbers that tell rows apart, and their columns' names. A user's model may take any X."""
    table = pd.DataFrame(as_pandas(X))
    columns = [
        column.to_numpy(float, na_value=np.nan)
        if column.dtype.kind in "biuf"
        else pd.factorize(column.astype(str), sort=True)[0]
        for _, column in table.items()
    ]
    return np.column_stack(columns).astype(float), list(map(str, table.columns))


def _expectation(model: Any, X: Any) -> np.ndarray:
    return model.predict_proba(X) @ model.classes_ if is_classifier(model) else model.predict(X)

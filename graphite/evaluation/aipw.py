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
from graphite.inference.arms import chances_by_row, read_arms, read_chances
from graphite.inference.design import Design
from graphite.inference.overlap import Assignment, usable_chances


def aipw_scores(
    X: Any,
    treatment: ArrayLike,
    y: ArrayLike,
    *,
    control: Any = None,
    outcome_model: Any = None,
    propensity: Any = None,
    sample_weight: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    n_folds: int = 5,
    random_state: int | None = 0,
    progress: bool = True,
) -> np.ndarray | pd.Series | pd.DataFrame:
    """Augmented inverse-propensity scores (n,) for `rate`; a Series if X is a DataFrame.

        Γ = μ₁(X) - μ₀(X) + (W - e(X)) / (e(X) (1 - e(X))) · (Y - μ_W(X))

    A unit's μ and e come from models fitted on the other folds. The mean of Γ in a group estimates
    the group's effect if either model is right. For censored times, use a CausalSurvivalForest.

    control: one of the named arms in `treatment`. The result is then a DataFrame, with a column
        for each other arm.
    outcome_model: a regressor, or a classifier for a 0/1 outcome; a copy is fitted to each arm.
    propensity: the known chance of treatment (one number, or one per unit), or a model of it.
        For named arms, a dict or Series of every arm's chance, or a DataFrame with a row per unit.
        A model that is left out is a random forest, which takes text columns and missing values.
        Your own models get X as it is.
    sample_weight: passed to the models that take it. Give it to `rate` as well.
    clusters: labels of units that must share a fold. Give them to `rate` as well.
    """
    known = propensity is not None and not hasattr(propensity, "fit")
    stated = chances_by_row(propensity, control, X) if known else None
    options = {"sample_weight": sample_weight, "clusters": clusters}
    n = check_rows(X=X, treatment=treatment, y=y, propensity=stated, **options)
    weight, cluster = weights(sample_weight, n), cluster_codes(clusters, n)
    arms, outcome = read_arms(treatment, control, weight, cluster), numbers(y, "y")
    used, rng = weight > 0, np.random.default_rng(random_state)
    fold, members = assign_folds(cluster, n_folds, rng), arms.indicators.T & used
    for arm, rows in enumerate(members):
        if len(np.unique(fold[rows])) < 2:
            raise ValueError(
                f"treatment has only {rows.sum()} units in {arms.spoken(arm)}, all in one fold. "
                "Each arm needs units in at least two folds."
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
        elif is_classifier(model) and name == "y":
            binary(values, "For a classifier, y")
        model, predicted = seeded(model, rng.integers(2**31), keep_own=True), np.empty(n)
        for k in progress_bar(range(n_folds), f"Models of {name}", progress):
            fitted = fit_copy(model, among & (fold != k), features, values, **options)
            predicted[fold == k] = _expectation(fitted, take(features, fold == k))
        return numbers(predicted, f"The model of {name}")

    chances = usable_chances(read_chances(propensity, arms, weight), False, 2) if known else None
    Design(*_comparable(X), row_labels(X), arms, weight, cluster, chances).check([outcome])
    if chances is None:
        modelled = members[1:] if len(members) == 2 else members  # two arms mirror each other
        shares = [cross_fit(propensity, 1.0 * rows, "treatment", used) for rows in modelled]
        chances = usable_chances(arms.completed(np.column_stack(shares)), True, 2)
    assignment = Assignment(arms, chances)
    assignment.require_overlap(weight, range(len(members)))
    means = np.column_stack([cross_fit(outcome_model, outcome, "y", rows) for rows in members])
    by_arm = assignment.arm_scores(means, outcome)
    scores = arms.by_name(by_arm[:, 1:] - by_arm[:, :1], row_labels(X))
    is_series = control is None and isinstance(X, pd.DataFrame)
    return pd.Series(scores, X.index, name="score") if is_series else scores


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

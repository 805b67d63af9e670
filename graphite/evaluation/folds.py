"""Fitting copies of an estimator on parts of a data set, with clusters kept whole."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from graphite.core.inputs import as_pandas


def assign_folds(cluster: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """A random fold in 0..n_folds-1 for each unit, from cluster codes 0..k-1."""
    n_clusters = cluster.max() + 1
    if not isinstance(n_folds, Integral) or not 2 <= n_folds <= n_clusters:
        raise ValueError(
            f"n_folds must be a whole number from 2 to the number of units or clusters "
            f"({n_clusters}), not {n_folds!r}."
        )
    return rng.permutation(n_clusters)[cluster] % n_folds


def take(values: Any, rows: np.ndarray) -> Any:
    """The rows that a mask marks. A single number, or None, holds for every row."""
    values = as_pandas(values)
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.iloc[rows]
    return values if np.ndim(values) == 0 else np.asarray(values)[rows]


def with_categories(X: Any) -> Any:
    """Text columns as categories, so that a rare level is known to every fold."""
    X = as_pandas(X)
    X = X.to_frame() if isinstance(X, pd.Series) and X.dtype.kind == "O" else X
    if not isinstance(X, pd.DataFrame):
        return X
    return X.astype(dict.fromkeys(X.select_dtypes(["object", "string"]), "category"))


def fit_copy(estimator: Any, rows: np.ndarray, *data: Any, **options: Any) -> Any:
    """A clone fitted on the marked rows, given those of the options that its `fit` names."""
    accepted = {
        name: take(values, rows)
        for name, values in options.items()
        if values is not None and has_fit_parameter(estimator, name)
    }
    model = clone(estimator)
    model.fit(*(take(values, rows) for values in data), **accepted)
    return model

"""Which covariates change the effect, and how: linear in the weights, and so with errors."""

from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from graphite.causalgp.fitting import EffectPosterior
from graphite.core.covariates import Schema, holds_dates, in_category_order
from graphite.core.inputs import as_pandas, listed
from graphite.inference.intervals import intervals

MIN_ROWS, N_ROWS, N_POINTS = 8, 1_000, 41
CLEAR = 3  # standard errors


def importance(posterior: EffectPosterior, x: np.ndarray, sources: list[str]) -> list[pd.DataFrame]:
    """For each arm, a row per column: the change in the effect when that column is shuffled."""
    if len(x) < MIN_ROWS:
        raise ValueError(f"X needs {MIN_ROWS} rows or more, to show how its columns vary.")
    x, names = _some_rows(x), pd.Index(sources).unique().rename("column")
    phi, shuffled, found = posterior.phi(x), np.roll(x, 1, axis=0), []
    for name in names:
        other = np.where(np.array(sources) == name, shuffled, x)
        change = (posterior.phi(other) - phi).astype(float) / np.sqrt(2 * len(x))
        moved = change @ posterior.mean.T
        directions = (moved / np.maximum(np.linalg.norm(moved, axis=0), 1e-300)).T @ change
        found.append(posterior.of(directions).diagonal(axis1=0, axis2=2))
    tables = [pd.DataFrame(v.T, names, ["importance", "std_err"]) for v in np.transpose(found)]
    return [
        table.assign(is_clear=table["importance"] > CLEAR * table["std_err"]).sort_values(
            "importance", ascending=False, kind="stable"
        )
        for table in tables
    ]


def along(
    posterior: EffectPosterior, x: np.ndarray, schema: Schema, X: Any, column: str
) -> list[pd.DataFrame]:
    """For each arm, a row per value of the column. `x` is the user's `X`, encoded."""
    name = str(column)
    if name not in schema.columns:
        nearest = listed(get_close_matches(name, schema.columns, 8, cutoff=0))
        raise ValueError(f"column={column!r} was not in X at fit. Choose one such as {nearest}.")
    is_own = np.array(schema.sources) == name
    given = pd.DataFrame(as_pandas(X)).rename(columns=str).get(name, pd.Series(dtype=float))
    if name in schema.levels:
        known = pd.Index(schema.levels[name])
        labels = pd.Index(in_category_order(schema.levels[name], given))
        points = np.eye(len(known))[known.get_indexer(labels)]
    else:
        points = _points(x[:, is_own], name)[:, None]
        labels = pd.Index(points[:, 0])
        if given.dtype.kind == "b":
            labels = labels.astype(bool)
        elif given.dtype.kind not in "iuf" and holds_dates(given):
            labels = pd.to_datetime(labels, unit="D")
    some, phi = _some_rows(x), []
    for point in points:
        some[:, is_own] = point
        phi.append(posterior.phi(some).mean(axis=0, dtype=float))
    return [
        pd.DataFrame(intervals(mean, std_err, np.array(np.inf)), labels.rename(name)).drop(
            columns="p_value"
        )
        for mean, std_err in posterior.of(np.array(phi)).T
    ]


def _some_rows(x: np.ndarray) -> np.ndarray:
    return x[np.random.default_rng(0).permutation(len(x))[:N_ROWS]]


def _points(values: np.ndarray, name: str) -> np.ndarray:
    """Every value if there are few, or else even steps over all but the outermost."""
    measured = values[~np.isnan(values)]
    if not len(measured):
        raise ValueError(f"X's column {name} is empty, so there is nothing to draw along.")
    distinct = np.unique(measured)
    if len(distinct) <= N_POINTS:
        return distinct
    low, high = np.quantile(measured, [0.01, 0.99])
    return np.linspace(low, high, N_POINTS)

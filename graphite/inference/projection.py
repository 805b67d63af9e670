"""Averages and linear summaries of doubly robust scores, with cluster-robust errors."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from graphite.core.covariates import as_matrix, learn_schema


class Estimate(NamedTuple):
    """An estimate with its standard error, 95% interval and two-sided p-value against 0."""

    estimate: float
    std_err: float
    ci_low: float
    ci_high: float
    p_value: float


def linear_terms(X: Any) -> pd.DataFrame:
    """`X` as numbers, less the first level of each text column, which the intercept stands for."""
    schema = learn_schema(X)
    terms = pd.DataFrame(as_matrix(X, schema, allow_missing=False), columns=schema.names)
    sources = pd.Index(schema.sources)
    return terms.loc[:, sources.duplicated() | ~sources.isin(schema.levels)]


def linear_projection(
    scores: np.ndarray, terms: pd.DataFrame, weights: np.ndarray, clusters: np.ndarray
) -> pd.DataFrame:
    """Weighted least squares of `scores` on an intercept and `terms`, with sandwich errors.

    Intervals use Student's t with one degree of freedom fewer than there are clusters.
    """
    design = np.column_stack([np.ones(len(scores)), terms.to_numpy(dtype=float)])
    names = ["intercept", *terms.columns]
    n, k = np.count_nonzero(weights), len(names)
    n_clusters = len(np.unique(clusters[weights > 0]))
    if n <= k:
        raise ValueError(f"X gives {k} terms for {n} units. Choose fewer columns.")
    root = np.sqrt(weights)
    scaled = design * root[:, None]
    q, r = np.linalg.qr(scaled)
    redundant = np.abs(np.diag(r)) <= 1e-10 * np.linalg.norm(scaled, axis=0)
    if redundant.any():
        raise ValueError(
            f"X's column {names[redundant.argmax()]!r} is constant, or a combination of "
            "the columns before it. Leave it out."
        )
    leverage = np.linalg.solve(r, q.T) * root  # (terms, units): estimates = leverage @ scores
    estimate = leverage @ scores
    influence = leverage * (scores - design @ estimate)
    variance = np.array([np.sum(np.bincount(clusters, row) ** 2) for row in influence])
    std_err = np.sqrt(variance * n_clusters / (n_clusters - 1) * (n - 1) / (n - k))

    t = stats.t(n_clusters - 1)
    margin = t.ppf(0.975) * std_err
    z = np.divide(estimate, std_err, out=np.where(estimate == 0, 0, np.inf), where=std_err > 0)
    columns = estimate, std_err, estimate - margin, estimate + margin, 2 * t.sf(np.abs(z))
    return pd.DataFrame(dict(zip(Estimate._fields, columns, strict=True)), index=names)

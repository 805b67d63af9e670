"""Weighted least squares with the errors of the cluster jackknife. An average is its intercept."""

from typing import Any

import numpy as np
import pandas as pd

from graphite.core.covariates import as_matrix, in_category_order, learn_schema
from graphite.core.inputs import as_pandas
from graphite.inference.intervals import degrees_of_freedom, intervals

# A term is carried by two clusters if its variance grows this many times without them.
CARRIED = 10
SLIGHT_LEVERAGE = 0.01


def linear_terms(X: Any, used: np.ndarray) -> pd.DataFrame:
    """An intercept and `X`, as numbers. A text column's first level in use is the intercept's."""
    X = as_pandas(X)
    schema = learn_schema(X)
    if isinstance(X, pd.DataFrame | pd.Series):
        for name, column in pd.DataFrame(X).items():
            if levels := schema.levels.get(str(name)):
                schema.levels[str(name)] = in_category_order(levels, column)
    terms = pd.DataFrame(0.0, range(len(used)), schema.names)
    rows = X[used] if isinstance(X, pd.DataFrame | pd.Series) else np.asarray(X)[used]
    terms.loc[used] = as_matrix(rows, schema, allow_missing=False)
    sources = pd.Index(schema.sources)
    in_use = terms.any().to_numpy() | ~sources.isin(schema.levels)
    terms, sources = terms.loc[:, in_use], sources[in_use]
    terms = terms.loc[:, sources.duplicated() | ~sources.isin(schema.levels)]
    terms.insert(0, "intercept", 1.0, allow_duplicates=True)
    return terms


def regress_on_terms(
    y: np.ndarray,
    terms: pd.DataFrame,
    weights: np.ndarray,
    clusters: np.ndarray,
    spread: np.ndarray,
) -> pd.DataFrame:
    """A row per term, with the fields of `Estimate`. Those that two clusters carry get no error.

    `spread` is each y's relative standard deviation, as far as the design tells it.
    """
    used = weights > 0
    y, spread, design = y[used], spread[used], terms.to_numpy(float)[used]
    root, clusters = np.sqrt(weights[used] / weights.max()), pd.factorize(clusters[used])[0]
    basis, to_terms = _orthonormal(design * root[:, None], terms.columns)
    estimate = to_terms @ (basis.T @ (root * y))
    residuals = y - design @ estimate

    n_clusters = clusters.max() + 1
    changes = _changes_without_each(basis, root * residuals, clusters) @ to_terms.T
    std_err = np.sqrt(np.sum(changes**2, axis=0) * (n_clusters - 1) / n_clusters)
    std_err[[_is_carried(term, basis, clusters) for term in to_terms]] = np.nan
    freedom = [
        degrees_of_freedom(basis @ term * root * spread, residuals / spread, clusters)
        for term in to_terms
    ]
    return pd.DataFrame(intervals(estimate, std_err, np.array(freedom)), terms.columns)


def _orthonormal(design: np.ndarray, names: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """A basis of the design, and the matrix that turns coefficients on it into the terms'."""
    if len(design) <= len(names):
        raise ValueError(f"X gives {len(names)} terms for {len(design)} units. Choose fewer.")
    basis, r = np.linalg.qr(design)
    redundant = np.abs(np.diag(r)) <= 1e-10 * np.linalg.norm(design, axis=0)
    if redundant.any():
        raise ValueError(
            f"X's column {names[redundant.argmax()]!r} is constant, or a combination of "
            "the columns before it. Leave it out."
        )
    return basis, np.linalg.inv(r)


def _changes_without_each(
    basis: np.ndarray, residuals: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """(clusters, terms): (I - H_g)⁻¹ Z_g' e_g, which is how far the fit moves without cluster g.

    The trace of H_g stands in for it where that is exact (one row, or one term) or slight.
    """
    pulls = np.column_stack([np.bincount(clusters, column * residuals) for column in basis.T])
    leverage = np.bincount(clusters, np.sum(basis**2, axis=1))
    changes = pulls / np.maximum(1 - leverage, 1e-12)[:, None]
    for cluster in np.flatnonzero((leverage > SLIGHT_LEVERAGE) & (basis.shape[1] > 1)):
        rows = basis[clusters == cluster]
        changes[cluster] = _inverse_without(rows) @ pulls[cluster]
    return changes


def _is_carried(term: np.ndarray, basis: np.ndarray, clusters: np.ndarray) -> bool:
    heaviest = np.argsort(np.bincount(clusters, (basis @ term) ** 2))[-2:]
    rows = basis[np.isin(clusters, heaviest)]
    return bool(term @ _inverse_without(rows) @ term > CARRIED * term @ term)


def _inverse_without(rows: np.ndarray) -> np.ndarray:
    """(I - Z'Z)⁻¹ for some rows Z of the basis. What only they identify gets a huge variance."""
    values, vectors = np.linalg.eigh(np.eye(rows.shape[1]) - rows.T @ rows)
    return vectors / np.maximum(values, 1e-9) @ vectors.T

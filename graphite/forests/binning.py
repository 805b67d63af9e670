"""Each feature becomes one byte per unit, once, so that no node of any tree has to sort."""

import numpy as np

from graphite.forests.tree import HIGHEST, MISSING


def cut_points(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Cuts between all distinct values or, if those outnumber the bins, at even quantiles."""
    measured = np.sort(values[~np.isnan(values)])
    distinct = np.unique(measured)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > n_bins:
        quantiles = measured[np.arange(1, n_bins) * len(measured) // n_bins - 1]
        below = np.intersect1d(below, np.searchsorted(distinct, quantiles))
    lower, upper = distinct[below], distinct[below + 1]
    halfway = lower / 2 + upper / 2
    return np.where(halfway < upper, halfway, lower)  # neighbouring floats have no halfway


def learn_cuts(X: np.ndarray) -> np.ndarray:
    """The cut points of every column, (features, 254), padded with infinity."""
    cuts = np.full((X.shape[1], HIGHEST), np.inf)
    for row, column in zip(cuts, X.T, strict=True):
        found = cut_points(column, HIGHEST + 1)
        row[: len(found)] = found
    return cuts


def bin_codes(X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The bin of every value, as (features, units) bytes: the layout that trees read fastest."""
    codes = np.empty(X.shape[::-1], dtype=np.uint8)
    for row, column, points in zip(codes, X.T, cuts, strict=True):
        row[:] = np.where(np.isnan(column), MISSING, np.searchsorted(points, column))
    return codes

"""Columns with a mean of 0 and a standard deviation of 1."""

import numpy as np


def mean_and_scale(
    values: np.ndarray, if_constant: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, over the values that it has.

    A column that never varied says nothing, so an infinite scale makes it 0 for good. Values that
    differ only by rounding, as 0.1 + 0.2 and 0.3 do, count as constant.
    """
    present = ~np.isnan(values)
    count = np.maximum(present.sum(axis=0), 1)
    mean = values.sum(axis=0, where=present) / count
    std = np.sqrt(np.sum((values - mean) ** 2, axis=0, where=present) / count)
    varies = np.fmax.reduce(values) - np.fmin.reduce(values) > 1e-14 * np.abs(mean)
    return mean, np.where(varies, std, if_constant)


def standardised(values: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """`values` in the standard units of `like`, by default their own."""
    mean, scale = mean_and_scale(values if like is None else like)
    return (values - mean) / scale

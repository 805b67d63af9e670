"""A gentle curve on each treatment's predictions: a targeted drug does nothing, until it does."""

from typing import NamedTuple

import numpy as np

PRIOR_PAIRS = 50  # the ridge penalty on a treatment's bend


class Curves(NamedTuple):
    """z + bend (√(1 + s²) - offset - slope s), where s = (z - centre) / width.

    Each array has an entry for each treatment, and a last one for a new treatment.
    """

    centre: np.ndarray
    width: np.ndarray
    offset: np.ndarray
    slope: np.ndarray
    bend: np.ndarray

    def __call__(self, z: np.ndarray, treatment: np.ndarray) -> np.ndarray:
        centre, width, offset, slope, bend = (values[treatment] for values in self)
        s = (z - centre) / width
        return z + bend * (np.hypot(1, s) - offset - slope * s)


def fit_curves(treatment: np.ndarray, predicted: np.ndarray, errors: np.ndarray) -> Curves:
    """Regress left-out errors on the part of the curve that no straight line can give."""

    def total(values: np.ndarray) -> np.ndarray:
        return np.append(np.bincount(treatment, values), 0)

    counts = np.maximum(total(np.ones(len(errors))), 1)
    centre = total(predicted) / counts
    width = np.sqrt(total((predicted - centre[treatment]) ** 2) / counts + 1e-12)
    s = (predicted - centre[treatment]) / width[treatment]
    offset, slope = total(np.hypot(1, s)) / counts, total(np.hypot(1, s) * s) / counts
    curve = np.hypot(1, s) - offset[treatment] - slope[treatment] * s
    bend = total(curve * errors) / (total(curve**2) + PRIOR_PAIRS)
    return Curves(centre, width, offset, slope, bend.clip(-width / 2, width / 2))  # keeps the order

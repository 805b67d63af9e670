"""Observations with one entry for each (unit, treatment), however often it was measured."""

from typing import NamedTuple

import numpy as np

MIN_REPEATS = 10


class Pairs(NamedTuple):
    """Sorted by treatment. `y` is a pair's mean, and `error` that mean's sampling variance."""

    unit: np.ndarray
    treatment: np.ndarray
    y: np.ndarray
    error: np.ndarray

    def take(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(*(column[chosen] for column in self))


def average_repeats(
    unit: np.ndarray, treatment: np.ndarray, y: np.ndarray
) -> tuple[Pairs, np.ndarray, float]:
    """The pairs, the treatments that their codes stand for, and the variance between repeats.

    Repeats share whatever is peculiar to their pair, so they must not count as new evidence about
    other pairs. If they are too few to estimate their variance, it stays part of the noise.
    """
    n_units = unit.max() + 1
    treatments, code = np.unique(treatment, return_inverse=True)
    keys, pair, repeats = np.unique(code * n_units + unit, return_inverse=True, return_counts=True)
    means = np.bincount(pair, y) / repeats
    spare = len(y) - len(keys)
    squares = float(np.sum((y - means[pair]) ** 2))
    # Exact copies of a row are one measurement, not proof that measuring is exact.
    within = squares / spare if spare >= MIN_REPEATS and squares > 1e-12 else 0.0
    treatment, unit = np.divmod(keys, n_units)
    return Pairs(unit, treatment, means, within / repeats), treatments, within

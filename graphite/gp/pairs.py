"""Observations with one entry for each (unit, treatment), however often it was measured."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import erfcx, ndtri

MIN_REPEATS = 10
DENSE_SHARE = 0.03  # of all pairs, above which a full table is quicker than a list


class Pairs(NamedTuple):
    """Sorted by treatment. `y` is a pair's mean, and `error` that mean's sampling variance."""

    unit: np.ndarray
    treatment: np.ndarray
    y: np.ndarray
    error: np.ndarray
    shape: tuple[int, int]  # how many units and treatments there are

    @property
    def is_dense(self) -> bool:
        return len(self.y) > DENSE_SHARE * self.shape[0] * self.shape[1]

    def table(self, values: np.ndarray) -> Any:
        """A value for each pair as a (units, treatments) matrix, with 0 where there is no pair."""
        if not self.is_dense:
            return sparse.coo_array((values, (self.unit, self.treatment)), self.shape)
        table = np.zeros(self.shape)
        table[self.unit, self.treatment] = values
        return table

    def products(self, of_units: np.ndarray, of_treatments: np.ndarray) -> np.ndarray:
        """For each pair, the inner product of its unit's row and its treatment's."""
        if self.is_dense:
            return (of_units @ of_treatments.T)[self.unit, self.treatment]
        parts = [slice(start, start + 256) for start in range(0, len(self.y), 256)]
        rows = ((of_units[self.unit[p]], of_treatments[self.treatment[p]]) for p in parts)
        return np.concatenate([np.vecdot(*both) for both in rows])


def average_repeats(
    unit: np.ndarray, treatment: np.ndarray, y: np.ndarray, side: np.ndarray
) -> tuple[Pairs, np.ndarray, np.ndarray, float]:
    """The pairs, their sides, the treatments behind their codes, and the variance between repeats.

    Repeats share whatever is peculiar to their pair, so they must not count as new evidence about
    other pairs. If they are too few to estimate their variance, it stays part of the noise. A pair
    is a bound (see `stand_in`) if all its repeats are.
    """
    n_units = unit.max() + 1
    treatments, code = np.unique(treatment, return_inverse=True)
    keys, pair, repeats = np.unique(code * n_units + unit, return_inverse=True, return_counts=True)
    sides = np.trunc(np.bincount(pair, side) / repeats)
    means, within = _means_of_repeats(pair, y, side * (sides[pair] == 0), sides == 0)
    # For k repeats all to pass a bound at even odds, their mean must lie this far beyond it.
    means += sides * np.sqrt(within) * ndtri(0.5 ** (1 / repeats))
    treatment, unit = np.divmod(keys, n_units)
    pairs = Pairs(unit, treatment, means, within / repeats, (n_units, len(treatments)))
    return pairs, sides, treatments, within


def _means_of_repeats(
    pair: np.ndarray, y: np.ndarray, side: np.ndarray, counted: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each pair's mean, and the variance within the counted pairs. EM fills in any bounds."""
    repeats, filled, doubt = np.bincount(pair), y, np.zeros(len(y))
    spare = np.sum((repeats - 1)[counted])
    for _ in range(30 if side.any() else 1):
        means = np.bincount(pair, filled) / repeats
        squares = np.sum(((filled - means[pair]) ** 2 + doubt)[counted[pair]])
        # Exact copies of a row are one measurement, not proof that measuring is exact.
        if spare < MIN_REPEATS or squares < 1e-12:
            return means, 0.0
        within = squares / spare
        value, error = stand_in(y, side, means[pair], np.full(len(y), within))
        gain = within / (within + error)
        filled, doubt = means[pair] + gain * (value - means[pair]), gain * error
    return means, float(within)


def stand_in(
    y: np.ndarray, side: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian measurement, and its error's variance, that says as much as a bound does.

    `side` is 1 where the truth is at least y, -1 where at most y, and 0 where it is y. `mean` and
    `variance` are what was expected without it. This is a step of expectation propagation.
    """
    std = np.sqrt(variance)
    beyond = (side * (y - mean) / std).clip(-5, 30)
    pull = np.sqrt(2 / np.pi) / erfcx(beyond / np.sqrt(2))
    narrowing = pull * (pull - beyond)
    value, error = mean + side * std * pull / narrowing, variance * (1 / narrowing - 1)
    return np.where(side, value, y), np.where(side, error, 0.0)

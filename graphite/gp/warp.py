"""Covariates made safe for a linear kernel: long tails drawn in, gaps filled, outliers noted."""

from typing import NamedTuple

import numpy as np

from graphite.core.scaling import mean_and_scale
from graphite.gp.kernels import NARROW

LONG_TAIL = 10  # robust standard deviations from the median
MARGIN = 1  # standard deviations beyond the range, up to which trends are followed


class Warp(NamedTuple):
    """Draws in each column's long tails, and keeps a new unit near the range that was seen."""

    centre: np.ndarray
    bend: np.ndarray  # 0 leaves a column straight
    mean: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    gapped: np.ndarray  # the columns whose gaps get an indicator

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns, and each row's squared distance from the range, as a mean over them."""
        z = (_bent(x, self.centre, self.bend, self.gapped) - self.mean) / self.scale
        z[np.isnan(z)] = 0
        inside = z.clip(self.low, self.high)
        z -= inside
        return inside, np.vecdot(z, z) / z.shape[1]


def learn_warp(x: np.ndarray, narrow: int = NARROW) -> Warp:
    """For standardised columns. Gaps get indicators if there are at most `narrow` columns."""
    centre, bend = _bends(np.nan_to_num(x))  # a gap counts as 0, which is its column's mean
    gapped = np.flatnonzero(np.isnan(x).any(axis=0) & (x.shape[1] <= narrow))
    bent = _bent(x, centre, bend, gapped)
    mean, scale = mean_and_scale(bent)
    low, high = ((end.reduce(bent, initial=0) - mean) / scale for end in (np.fmin, np.fmax))
    return Warp(centre, bend, mean, scale, low - MARGIN, high + MARGIN, gapped)


def _bends(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column is bent by asinh, which is a logarithm far out, if any value lies far out."""
    low, centre, high = np.quantile(x, [0.25, 0.5, 0.75], axis=0)
    distance = np.abs(x - centre)
    width = np.where(high > low, (high - low) / 1.35, distance.mean(axis=0))
    has_tail = distance.max(axis=0) > LONG_TAIL * width
    return centre, np.divide(1, width, out=np.zeros_like(width), where=has_tail)


def _bent(x: np.ndarray, centre: np.ndarray, bend: np.ndarray, gapped: np.ndarray) -> np.ndarray:
    bent, curved = np.hstack([x, np.isnan(x[:, gapped])]), np.flatnonzero(bend)
    bent[:, curved] = np.arcsinh((x[:, curved] - centre[curved]) * bend[curved])
    return bent

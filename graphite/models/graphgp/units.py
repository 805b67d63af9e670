"""Which training unit a row of covariates is, if any, even after its numbers were rounded."""

from hashlib import sha1
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

SKETCH_WIDTH = 16
GAP = -np.pi  # stands for a missing value; no rounded number equals it
FARTHEST = 0.03  # in standard deviations, as a root mean square over the covariates
STRANGERS = 1e-4  # about this share of new units may lie as near to a known one by chance


class KnownUnits(NamedTuple):
    keys: np.ndarray  # a hash of each unit's exact covariates
    axes: np.ndarray  # (covariates, at most SKETCH_WIDTH), which nearly keep distances
    sketches: np.ndarray
    reach: np.ndarray  # how far from its sketch a row may lie and still be that unit

    def find(self, x: np.ndarray) -> np.ndarray:
        """Each row's position among the units; -1 if it is none, or could be several."""
        x = np.nan_to_num(x, nan=GAP)
        alone = np.flatnonzero(~pd.Index(self.keys).duplicated(keep=False))
        unit = np.append(alone, -1)[pd.Index(self.keys[alone]).get_indexer(_keys(x))]
        if len(self.sketches) and (inexact := unit < 0).any():
            search = NearestNeighbors(n_neighbors=1).fit(self.sketches)
            distance, nearest = (a[:, 0] for a in search.kneighbors(x[inexact] @ self.axes))
            unit[inexact] = np.where(distance < self.reach[nearest], nearest, -1)
        return unit


def remember_units(x: np.ndarray) -> KnownUnits:
    """A unit's reach is a small part of the way to the next unit."""
    x, width = np.nan_to_num(x, nan=GAP), x.shape[1]
    random = np.random.default_rng(0).normal(0, SKETCH_WIDTH**-0.5, (width, SKETCH_WIDTH))
    axes = (np.eye(width) if width <= SKETCH_WIDTH else random) / np.sqrt(width)
    sketches, gap = x @ axes, np.full(len(x), np.inf)
    if len(x) > 1:
        gap = NearestNeighbors(n_neighbors=1).fit(sketches).kneighbors()[0][:, 0]
    part = min(0.2, STRANGERS ** (1 / width))
    return KnownUnits(_keys(x), axes, sketches, np.minimum(part * gap, FARTHEST))


def _keys(x: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"".join(sha1(row.tobytes()).digest()[:8] for row in x), "<i8").copy()

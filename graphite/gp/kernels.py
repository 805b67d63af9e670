"""What makes two units, or two treatments, alike."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.extmath import randomized_svd

from graphite.core.inputs import check_size

NARROW = 40
KNOTS = np.linspace(-2.5, 2.5, 6)
MAX_FEATURE_VALUES = 100_000_000
# A component's prior variance is its spread to this power. The plain linear kernel has 2.
SPECTRUM_POWER = 1.0
# Prior shares of the unit kernel, for its linear, additive and radial features.
SHARES = np.array([0.65, 0.15, 0.35])


class UnitMap(NamedTuple):
    """Features φ(x) of warped covariates, whose inner product is the unit kernel."""

    axes: np.ndarray  # (covariates, scores): principal axes if x is wide, else a rescaling
    curved: np.ndarray  # the covariates that get a smooth curve of their own
    landmarks: np.ndarray  # (landmarks, scores), the centres of the radial features
    centre: np.ndarray
    mixing: np.ndarray  # (raw features, features)

    def raw(self, x: np.ndarray) -> np.ndarray:
        scores = x @ self.axes
        bumps = np.exp(-0.5 * (x[:, self.curved, None].clip(-4, 4) - KNOTS) ** 2)
        radial = rbf_kernel(scores, self.landmarks, gamma=0.5)
        return np.hstack([scores, bumps.reshape(len(x), -1), radial])

    def captured(self, x: np.ndarray) -> np.ndarray:
        """The share of each row's squared length that lies along the axes."""
        directions = self.axes / np.linalg.norm(self.axes, axis=0)
        return (np.sum((x @ directions) ** 2, axis=1) + 1e-9) / (np.vecdot(x, x) + 1e-9)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (self.raw(x) - self.centre) @ self.mixing


def learn_unit_map(x: np.ndarray, rank: int) -> tuple[UnitMap, np.ndarray]:
    """The features, and (features, knobs): how each knob moves each feature's log variance.

    Every kind of feature has a knob. Narrow covariates have one each, to find those that matter;
    wide ones have a single knob that moves weight along their spectrum.
    """
    n, width = x.shape
    is_narrow = width <= NARROW
    n_raw = rank + (width * (1 + len(KNOTS)) if is_narrow else min(rank, width))
    check_size(n * n_raw, MAX_FEATURE_VALUES, "unit features (distinct units x features)")
    if is_narrow:
        # Telling which covariates matter takes several units for each.
        axes, linear_knobs = np.eye(width), min(1.5, n / width / 5) * np.eye(width)
        curved = np.flatnonzero([len(np.unique(column)) > 2 for column in x.T])
    else:
        _, spread, directions = randomized_svd(
            x, min(rank, max(n // 2, 1), width), n_iter=2, random_state=0
        )
        spread = np.maximum(spread / (spread[0] or 1.0), 1e-4)
        axes = directions.T * spread ** (SPECTRUM_POWER / 2 - 1)
        log_spread = np.log(spread) - np.average(np.log(spread), weights=spread**SPECTRUM_POWER)
        linear_knobs, curved = 0.25 * log_spread[:, None], np.arange(0)
    scores = x @ axes
    length = _length(scores)
    landmarks = spread_out(scores, min(n if is_narrow else n // 2 + 1, rank)) / length
    radial = nystroem(landmarks)

    bump_knobs = np.repeat(linear_knobs[curved], len(KNOTS), axis=0)
    blocks = [np.eye(len(linear_knobs)), np.eye(len(bump_knobs)), radial]
    kind = np.repeat(np.arange(3), [block.shape[1] for block in blocks])
    unit_map = UnitMap(axes / length, curved, landmarks, np.zeros(1), linalg.block_diag(*blocks))
    raw = unit_map.raw(x)
    variances = np.bincount(kind, (raw @ unit_map.mixing).var(axis=0), 3)
    scale = np.sqrt(SHARES / np.maximum(variances, 1e-6))[kind]
    radial_knobs = np.zeros((radial.shape[1], linear_knobs.shape[1]))
    knobs = np.hstack([0.7 * np.eye(3)[kind], np.vstack([linear_knobs, bump_knobs, radial_knobs])])
    return unit_map._replace(centre=raw.mean(axis=0), mixing=unit_map.mixing * scale), knobs


def spread_out(scores: np.ndarray, count: int) -> np.ndarray:
    """Rows spaced along a fixed direction, so that their order changes nothing."""
    order = np.argsort(scores @ np.cos(np.arange(scores.shape[1])))
    return scores[order[np.linspace(0, len(scores) - 1, count).astype(int)]]


def nystroem(landmarks: np.ndarray) -> np.ndarray:
    """The matrix that turns Gaussian bumps at the landmarks into features of that kernel."""
    kernel = np.exp(-0.5 * cdist(landmarks, landmarks, "sqeuclidean"))
    values, vectors = linalg.eigh(kernel, driver="evd")
    return vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])


def orthogonalise(gram: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The rotation that makes rescaled features orthogonal, less the directions that are empty."""
    power, rotation = np.linalg.eigh(gram * np.outer(scale, scale))
    return rotation[:, power >= 1e-12 * power[-1]]


def _length(scores: np.ndarray) -> float:
    return float(np.sqrt(scores.var(axis=0).sum())) or 1.0


def treatment_kernel(weights: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """A part that all treatments share, one of each one's own, and one that follows structure."""
    shared, own, structural = weights
    return shared + own * np.eye(len(similarity)) + structural * similarity

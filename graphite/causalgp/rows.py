"""A study as the process sees it: standardised rows, their noise, and their sums."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphite.core.scaling import mean_and_scale
from graphite.gp.scales import Summary
from graphite.gp.warp import Warp, learn_warp

ROWS_PER_SUM = 20_000
HEAVIEST = 20  # times the median weight


class Standardiser(NamedTuple):
    """Covariates in standard units, with long tails drawn in and an indicator for each gap."""

    mean: np.ndarray
    scale: np.ndarray
    warp: Warp
    stretch: np.ndarray  # puts two-valued columns 2 apart, so that a rare one is no outlier

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.warp((x - self.mean) / self.scale)[0] * self.stretch


def learn_standardiser(x: np.ndarray) -> Standardiser:
    mean, scale = mean_and_scale(x)
    warp = learn_warp((x - mean) / scale, narrow=x.shape[1])
    z = warp((x - mean) / scale)[0]
    low, high = z.min(axis=0), z.max(axis=0)
    has_two = (low < high) & ((z == low) | (z == high)).all(axis=0)
    return Standardiser(mean, scale, warp, 2 / np.where(has_two, high - low, 2))


def information(weights: np.ndarray) -> np.ndarray:
    """Positive weights, scaled to add up to the number of equal rows that they are worth."""
    capped = np.minimum(weights / np.median(weights), HEAVIEST)
    return capped * capped.sum() / (capped @ capped)


class Units(NamedTuple):
    """The units of positive weight. The last columns of `z` are their chances of the arms."""

    z: np.ndarray
    arm: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    cluster: np.ndarray

    def take(self, which: np.ndarray) -> Units:
        return Units(*(values[which] for values in self))


class RowNoise(NamedTuple):
    """Each row's variance, and the correlation of two rows of a cluster."""

    variance: np.ndarray
    same_arm: float = 0.0
    other_arm: float = 0.0
    wild: np.ndarray | float = 0.0  # the part of each residual that no normal noise would give


def summarise(
    features: np.ndarray, rows: Units, noise: RowNoise, n_arms: int, among: np.ndarray | bool = True
) -> Summary:
    """Φ' R⁻¹ Φ and Φ' R⁻¹ y of the whole clusters `among` the rows, a block at a time."""
    width = features.shape[1]
    sums = np.zeros((n_arms, width + 1, n_arms, width + 1))
    n_blocks = 1 + len(features) // ROWS_PER_SUM
    for block in range(n_blocks):
        which = np.flatnonzero(among & (rows.cluster % n_blocks == block))
        scale = np.sqrt(rows.weight[which] / noise.variance[which] / (1 - noise.same_arm))
        white = np.column_stack([features[which], rows.y[which]]) * scale[:, None]
        for arm in range(n_arms):
            in_arm = white[rows.arm[which] == arm]
            sums[arm, :, arm] += in_arm.T @ in_arm
        if noise.same_arm and len(which):
            _discount_clusters(sums, white, rows.arm[which], rows.cluster[which], noise)
    gram = sums[:, :-1, :, :-1].reshape(n_arms * width, -1)
    return Summary(gram, sums[:, :-1, :, -1].sum(axis=2).ravel())


def cell_sums(
    values: np.ndarray, arm: np.ndarray, cluster: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sum of the rows in each cell of a cluster and an arm; and (clusters, arms) tables of
    each cell's place among the sums, and of its size."""
    cluster, n_arms = np.unique(cluster, return_inverse=True)[1], arm.max() + 1
    sizes = np.bincount(cluster * n_arms + arm, minlength=(cluster.max() + 1) * n_arms)
    places = (np.cumsum(sizes > 0) - 1).reshape(-1, n_arms)
    members = sparse.csr_array((np.ones(len(arm)), (places[cluster, arm], np.arange(len(arm)))))
    return members @ values, places, sizes.reshape(-1, n_arms)


def _discount_clusters(
    sums: np.ndarray, white: np.ndarray, arm: np.ndarray, cluster: np.ndarray, noise: RowNoise
) -> None:
    """Woodbury's identity, for a random level in each arm of each cluster."""
    totals, places, sizes = cell_sums(white, arm, cluster)
    own = np.eye(sizes.shape[1])
    levels = (noise.other_arm + (noise.same_arm - noise.other_arm) * own) / (1 - noise.same_arm)
    discount = np.linalg.solve(own + levels * sizes[:, None], levels)
    for a, b in np.ndindex(own.shape):
        both = (sizes[:, a] > 0) & (sizes[:, b] > 0)
        sums[a, :, b] -= totals[places[both, a]].T * discount[both, a, b] @ totals[places[both, b]]

"""How noisy each row is, and how alike a cluster's rows are, from a fit's residuals."""

import numpy as np
from sklearn.linear_model import GammaRegressor

from graphite.causalgp.rows import ROWS_PER_SUM, RowNoise, Units, cell_sums
from graphite.core.scaling import standardised
from graphite.gp.scales import Mixture

LEAST_VARIANCE = 1e-5  # of the outcome's
CLEAR = 3  # standard errors by which a column must move the size of the residuals
# A wild residual is this many deviations out, and this rare too, so that a trial's events are not.
WILD, RARE = 4, 0.005
SLOPE_PRECISION = 50
MOST_ALIKE = 0.95
ENOUGH_PAIRS = 100  # past which a cluster's size adds little to what it says of the correlation


def first_noise(rows: Units) -> RowNoise:
    """Before any fit: clusters are as alike as their outcomes are, which errs on the safe side."""
    means = np.bincount(rows.arm, rows.y) / np.bincount(rows.arm)
    residuals = rows.y - means[rows.arm]
    alike = _correlations(rows, residuals / (residuals.std() or 1))
    return RowNoise(np.full(len(rows.y), 0.5), *alike)


def learn_noise(
    rows: Units, features: np.ndarray, posterior: Mixture, old: RowNoise, most: float
) -> RowNoise:
    """A log-linear variance in the arm, the covariates and the fitted outcome.

    No row's is over `most` times the median, or under as small a part of it.
    """
    n_arms = rows.arm.max() + 1
    weights = posterior.mean.reshape(n_arms, -1)
    within = posterior.within.reshape(n_arms, len(weights.T), n_arms, -1)
    fitted, unsure = np.empty((2, len(rows.y)))
    for arm in range(n_arms):
        members = np.flatnonzero(rows.arm == arm)
        for block in np.array_split(members, 1 + len(members) // ROWS_PER_SUM):
            some = features[block].astype(float)
            fitted[block] = some @ weights[arm]
            unsure[block] = np.vecdot(some @ within[arm, :, arm], some)
    leverage = np.clip(unsure * rows.weight / old.variance, 0, 0.9)
    squares = (rows.y - fitted) ** 2 / (1 - leverage)
    arms = rows.arm[:, None] == np.arange(int(n_arms == 2), n_arms)
    variance = _log_linear(np.column_stack([arms, rows.z, fitted, fitted**2]), squares, most)
    # What the fit is unsure of, it may have taken from the clusters' own levels.
    alike = _correlations(rows, (rows.y - fitted) / np.sqrt(variance), np.mean(unsure / variance))
    bound = np.sqrt(variance * max(WILD**2, np.quantile(squares / variance, 1 - RARE)))
    return RowNoise(variance, *alike, rows.y - np.clip(rows.y, fitted - bound, fitted + bound))


def _log_linear(columns: np.ndarray, squares: np.ndarray, most: float) -> np.ndarray:
    squares, columns = np.maximum(squares, LEAST_VARIANCE), standardised(columns)
    excess = standardised(squares[:, None] ** 0.25)[:, 0]  # which a long tail does not drown
    is_clear = (excess @ columns) ** 2 > CLEAR**2 * (excess**2 @ columns**2) + 1e-12
    if not is_clear.any():
        return np.full(len(squares), squares.mean())
    model = GammaRegressor(alpha=SLOPE_PRECISION / len(squares), solver="newton-cholesky")
    variance = model.fit(columns[:, is_clear], squares / squares.mean()).predict(
        columns[:, is_clear]
    )
    variance = np.clip(variance / np.median(variance), 1 / most, most)
    return variance * np.mean(squares / variance)


def _correlations(rows: Units, residuals: np.ndarray, hidden: float = 0.0) -> tuple[float, float]:
    """The mean product of two standardised residuals of a cluster: in one arm, and across arms."""
    if np.bincount(rows.cluster).max() == 1:
        return 0.0, 0.0
    sums, places, sizes = cell_sums(
        np.column_stack([residuals, residuals**2]), rows.arm, rows.cluster
    )
    totals, squares = sums[places].transpose(2, 0, 1) * (sizes > 0)

    def mean_product(products: np.ndarray, pairs: np.ndarray) -> float:
        say = 1 / (pairs + ENOUGH_PAIRS)
        return float(products @ say / (pairs @ say)) + hidden if pairs.any() else 0.0

    same = mean_product(np.sum(totals**2 - squares, axis=1), np.sum(sizes * (sizes - 1), axis=1))
    other = mean_product(*(v.sum(axis=1) ** 2 - np.sum(v**2, axis=1) for v in (totals, sizes)))
    same = float(np.clip(max(same, other), 0, MOST_ALIKE))
    return same, float(np.clip(other, 0, same))

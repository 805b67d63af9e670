"""Leading principal components, which stand in for wide covariates."""

from typing import TypeGuard

import numpy as np
from sklearn.utils.extmath import randomized_svd

from graphite.models.base import Rows

WIDE = 64
ROWS_PER_COMPONENT = 100


def takes_components(min_components: int | None, train: Rows) -> TypeGuard[int]:
    return min_components is not None and train.x.shape[1] > WIDE


def axes_if_wide(min_components: int | None, train: Rows) -> np.ndarray | None:
    """More rows can support more components: one for each hundred, up to 64."""
    if takes_components(min_components, train):
        supported = min(len(train.y) // ROWS_PER_COMPONENT, WIDE)
        return principal_axes(train.x, max(min_components, supported))
    return None


def principal_axes(x: np.ndarray, n_components: int) -> np.ndarray | None:
    """(features, components) axes that give centred x a mean variance of 1; None keeps x whole."""
    if x.shape[1] <= n_components:
        return None
    _, spread, axes = randomized_svd(x, min(n_components, len(x)), n_iter=4, random_state=0)
    return axes.T / (np.sqrt(np.mean(spread**2) / len(x)) or 1.0)


def component_scores(x: np.ndarray, axes: np.ndarray | None) -> np.ndarray:
    return x if axes is None else x @ axes

"""Leading principal components, which stand in for wide covariates."""

import numpy as np
from sklearn.utils.extmath import randomized_svd


def principal_axes(x: np.ndarray, n_components: int | None) -> np.ndarray | None:
    """(features, components) axes that give centred `x` a mean variance of 1; None if it is narrow."""
    if n_components is None or x.shape[1] <= n_components:
        return None
    _, spread, axes = randomized_svd(x, min(n_components, len(x)), n_iter=4, random_state=0)
    return axes.T / (np.sqrt(np.mean(spread**2) / len(x)) or 1.0)


def project(x: np.ndarray, axes: np.ndarray | None) -> np.ndarray:
    return x if axes is None else x @ axes

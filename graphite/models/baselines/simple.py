"""Baselines with a closed form: one mean, a mean per drug, and least squares."""

import numpy as np
from scipy import linalg, sparse

from graphite.core.inputs import check_size
from graphite.models.base import OutcomeModel, Rows
from graphite.molecules.graphs import Graph

MAX_OLS_VALUES = 200_000_000


class Mean(OutcomeModel):
    """The mean training outcome, for every unit and treatment."""

    predicts_unseen = True

    def _fit(self, train: Rows, validation: Rows) -> None:
        """Standardising y has already found its mean."""

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return np.zeros((len(x), len(graphs)))


class DrugMean(OutcomeModel):
    """Each drug's mean outcome, shrunk towards the mean of those means by `prior_rows` rows."""

    def __init__(self, prior_rows: float = 1.0) -> None:
        self.prior_rows = prior_rows

    def _fit(self, train: Rows, validation: Rows) -> None:
        counts = np.bincount(train.treatment, minlength=len(self.treatments_))
        means = np.bincount(train.treatment, train.y, len(counts)) / np.maximum(counts, 1)
        # Each drug counts once, so that the popular ones do not pull the rare ones up.
        centre = means[counts > 0].mean()
        trust = counts / (np.maximum(counts, 1) + self.prior_rows)
        self.means_ = centre + trust * (means - centre)

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return np.tile(self.means_[self._positions(graphs)], (len(x), 1))


class OLS(OutcomeModel):
    """Least squares on the covariates and a one-hot treatment; of equal fits, the shortest.

    Which fit is shortest depends on the covariates' units, so `scale_covariates` matters once there
    are more unknowns than rows.
    """

    def __init__(self, scale_covariates: bool = True) -> None:
        self.scale_covariates = scale_covariates

    def _learn_scales(self, train: Rows) -> None:
        super()._learn_scales(train)
        if not self.scale_covariates:
            self.x_scale_ = np.ones_like(self.x_scale_)

    def _fit(self, train: Rows, validation: Rows) -> None:
        width = train.x.shape[1] + len(self.treatments_)
        check_size(max(len(train.x), width) * width, MAX_OLS_VALUES, "values in the least squares")
        one_hot = sparse.eye_array(len(self.treatments_), format="csr")[train.treatment]
        n_units = len(train.x)
        if n_units < len(train.y):
            # Rows of one unit share x, so the normal equations are far smaller than the design.
            units = sparse.eye_array(n_units, format="csr")[train.unit]
            cross = (one_hot.T @ units) @ train.x
            weighted = train.x.T * units.sum(axis=0)
            left = np.block(
                [[weighted @ train.x, cross.T], [cross, (one_hot.T @ one_hot).toarray()]]
            )
            right = np.append(train.x.T @ (units.T @ train.y), one_hot.T @ train.y)
        else:
            left, right = np.hstack([train.x[train.unit], one_hot.toarray()]), train.y
        solution = linalg.lstsq(left, right, cond=1e-11, lapack_driver="gelsy")[0]
        self.slopes_, self.intercepts_ = np.split(solution, [train.x.shape[1]])

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return (x @ self.slopes_)[:, None] + self.intercepts_[self._positions(graphs)]

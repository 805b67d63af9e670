"""The two plain models that lead benchmarks of drug response: ridge for each drug, and a forest."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV

from graphite.core.inputs import check_size
from graphite.gp.warp import Warp, learn_warp
from graphite.models.base import OutcomeModel, Rows
from graphite.molecules.graphs import Graph

MAX_TABLE_VALUES = 20_000_000
MIN_UNITS = 5  # of a drug, for a regression of its own


@dataclass(eq=False, repr=False, kw_only=True)
class _AroundDrugMeans(OutcomeModel):
    """Each drug's mean, plus what a subclass learns of the rest from the warped covariates."""

    warp_: Warp = field(init=False)

    allows_missing: ClassVar[bool] = True

    def _fit(self, train: Rows, validation: Rows) -> None:
        shape = len(train.x), len(self.treatments_)
        check_size(shape[0] * shape[1], MAX_TABLE_VALUES, "units x treatments")
        totals, counts = (
            sparse.coo_array((values, (train.unit, train.treatment)), shape).toarray()
            for values in (train.y, np.ones(len(train.y)))
        )
        table, measured = totals / np.maximum(counts, 1), counts > 0
        self.means_ = table.sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
        self.warp_ = learn_warp(train.x)
        self._fit_residuals(self.warp_(train.x)[0], (table - self.means_) * measured, measured)

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return (self.means_ + self._residuals(self.warp_(x)[0]))[:, self._positions(graphs)]

    def _fit_residuals(self, x: np.ndarray, residuals: np.ndarray, measured: np.ndarray) -> None:
        raise NotImplementedError

    def _residuals(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class DrugRidge(_AroundDrugMeans):
    """A ridge regression for each drug, on its own units, with its penalty by leave-one-out."""

    def _fit_residuals(self, x: np.ndarray, residuals: np.ndarray, measured: np.ndarray) -> None:
        left, spread, axes = np.linalg.svd(x, full_matrices=False)  # the same fits, but smaller
        scores, penalties = left * spread, x.shape[1] * np.logspace(-3, 3, 13)
        slopes, self.intercepts_ = np.zeros((len(spread), measured.shape[1])), 0 * self.means_
        for drug in np.flatnonzero(measured.sum(axis=0) >= MIN_UNITS):
            rows = measured[:, drug]
            ridge = RidgeCV(penalties).fit(scores[rows], residuals[rows, drug])
            slopes[:, drug], self.intercepts_[drug] = ridge.coef_, ridge.intercept_
        self.slopes_ = axes.T @ slopes

    def _residuals(self, x: np.ndarray) -> np.ndarray:
        return x @ self.slopes_ + self.intercepts_


class Branches(NamedTuple):
    """One tree, with an entry for each node. A leaf's children are -1."""

    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # (nodes, 2)

    def leaf_of(self, x: np.ndarray) -> np.ndarray:
        node = np.zeros(len(x), int)
        while len(rows := np.flatnonzero(self.children[node, 0] >= 0)):
            at = node[rows]
            goes_right = x[rows, self.feature[at]].astype(np.float32) > self.threshold[at]
            node[rows] = self.children[at, goes_right.astype(int)]
        return node


@dataclass(eq=False, repr=False, kw_only=True)
class DrugForest(_AroundDrugMeans):
    """One random forest for all drugs. A drug's prediction averages the neighbours that took it."""

    n_estimators: int = 100
    min_samples_leaf: int = 3
    max_features: float = 0.1
    random_state: int | None = None
    trees_: list[Branches] = field(init=False)

    def _fit_residuals(self, x: np.ndarray, residuals: np.ndarray, measured: np.ndarray) -> None:
        forest = RandomForestRegressor(
            self.n_estimators,
            min_samples_leaf=self.min_samples_leaf,
            max_features=max(min(x.shape[1], 3), int(self.max_features * x.shape[1])),
            random_state=int(np.random.default_rng(self.random_state).integers(2**31)),
        )
        forest.fit(x, residuals if residuals.shape[1] > 1 else residuals[:, 0])
        self.trees_ = [
            Branches(t.feature, t.threshold, np.column_stack([t.children_left, t.children_right]))
            for t in (estimator.tree_ for estimator in forest.estimators_)
        ]
        self.unit_leaves_, self.table_ = forest.apply(x).T, np.hstack([residuals, measured])

    def _residuals(self, x: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(x), self.table_.shape[1]))
        for tree, own in zip(self.trees_, self.unit_leaves_, strict=True):
            shares = sparse.csr_array((1 / np.bincount(own)[own], (own, np.arange(len(own)))))
            sums += (shares @ self.table_)[tree.leaf_of(x)] / len(self.trees_)
        totals, weights = np.hsplit(sums, 2)
        return totals / (weights + 0.02)  # towards the drug's mean, if few neighbours took it

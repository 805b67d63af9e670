"""Gradient-boosted trees on the covariates and the treatment's fingerprint."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor

from graphite.core.inputs import check_size
from graphite.models.base import OutcomeModel, Rows
from graphite.models.baselines.tree_sum import TreeSum, sum_of_leaves, walk
from graphite.models.components import axes_if_wide, component_scores
from graphite.molecules.fingerprints import count_fingerprints, count_stereo
from graphite.molecules.graphs import Graph

MAX_DESIGN_VALUES = 250_000_000


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedTrees(OutcomeModel):
    """scikit-learn's histogram boosting, cut at the tree with the lowest validation error.

    It sees the `n_substructures` fingerprint counts that divide the training drugs most evenly.
    Drugs that those cannot tell apart get a column each.
    """

    learning_rate: float = 0.1
    max_depth: int = 3
    min_samples_leaf: int = 8
    max_trees: int = 500
    min_components: int | None = 8
    n_substructures: int = 256
    random_state: int | None = None
    tree_sum_: TreeSum = field(init=False)

    predicts_unseen: ClassVar[bool] = True
    needs_validation: ClassVar[bool] = True

    def _fit(self, train: Rows, validation: Rows) -> None:
        self.axes_ = axes_if_wide(self.min_components, train)
        counts, seen = _count_substructures(self.treatments_), np.unique(train.treatment)
        share = (counts[seen] > 0).mean(axis=0)
        evenness = np.where(share > 0, -np.abs(share - 0.5), -1)
        self.substructures_ = np.argsort(-evenness, kind="stable")[: self.n_substructures]
        alike = pd.DataFrame(counts[seen][:, self.substructures_].toarray()).duplicated(keep=False)
        self.lookalikes_ = seen[alike]
        fingerprints = self._describe(self.treatments_)

        def design(rows: Rows) -> np.ndarray:
            x = component_scores(rows.x, self.axes_)
            check_size(
                len(rows.y) * (x.shape[1] + fingerprints.shape[1]), MAX_DESIGN_VALUES, "values"
            )
            return np.hstack([x[rows.unit], fingerprints[rows.treatment]])

        model = HistGradientBoostingRegressor(
            learning_rate=self.learning_rate,
            max_iter=self.max_trees,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_features=0.3,
            l2_regularization=3.0,
            early_stopping=True,
            n_iter_no_change=20,
            random_state=int(np.random.default_rng(self.random_state).integers(2**31)),
        )
        model.fit(design(train), train.y, X_val=design(validation), y_val=validation.y)
        self.n_trees_ = int(model.validation_score_.argmax())
        self.tree_sum_ = from_boosting(model, self.n_trees_)

    def _describe(self, graphs: list[Graph]) -> np.ndarray:
        counts = _count_substructures(graphs)[:, self.substructures_].toarray()
        return np.hstack([counts, self._positions(graphs)[:, None] == self.lookalikes_])

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        fingerprints = self._describe(graphs)
        return self.tree_sum_.predict(component_scores(x, self.axes_), fingerprints)


def _count_substructures(graphs: list[Graph]) -> sparse.csr_array:
    return sparse.hstack([count_fingerprints(graphs), count_stereo(graphs)], format="csr")


def from_boosting(model: Any, n_trees: int) -> TreeSum:
    """scikit-learn has no public view of these trees; a test holds this equal to its `predict`."""

    def expand(node: tuple[np.ndarray, int]) -> Any:
        tree, row = node[0], node[0][node[1]]
        if row["is_leaf"]:
            return row["value"]
        return row["feature_idx"], row["num_threshold"], (tree, row["left"]), (tree, row["right"])

    roots = [(tree.nodes, 0) for (tree,) in model._predictors[:n_trees]]
    leaves = (leaf for root in roots for leaf in walk(root, expand))
    return sum_of_leaves(leaves, 1.0, model._baseline_prediction.item())

"""Bayesian additive regression trees on the covariates and a one-hot treatment."""

import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

import numpy as np
from stochtree import BARTModel

from graphite.core.inputs import check_size
from graphite.models.base import OutcomeModel, Rows
from graphite.models.baselines.tree_sum import TreeSum, sum_of_leaves, walk
from graphite.models.components import axes_if_wide, component_scores
from graphite.molecules.graphs import Graph

MAX_DESIGN_VALUES = 100_000_000
_THINNING = 10


@dataclass(eq=False, repr=False, kw_only=True)
class BART(OutcomeModel):
    """The posterior mean over every tenth of `n_draws` draws, after as many of burn-in.

    `backend` is "stochtree", or "bartpy": the paper's choice, from the `bartpy2` package, and far
    slower. More than 64 covariates enter as `min_components` or more principal components.
    """

    backend: str = "stochtree"
    n_trees: int = 100
    n_draws: int = 200
    min_components: int | None = 8
    random_state: int | None = None
    tree_sum_: TreeSum = field(init=False)

    def _fit(self, train: Rows, validation: Rows) -> None:
        samplers = {"stochtree": self._stochtree, "bartpy": self._bartpy}
        if self.backend not in samplers:
            raise ValueError(f"backend must be 'stochtree' or 'bartpy', not {self.backend!r}.")
        if self.n_draws < 2 * _THINNING:
            raise ValueError(f"n_draws must be at least {2 * _THINNING}, not {self.n_draws}.")
        self.axes_ = axes_if_wide(self.min_components, train)
        x = component_scores(train.x, self.axes_)
        check_size(len(train.y) * (x.shape[1] + len(self.treatments_)), MAX_DESIGN_VALUES, "values")
        design = np.hstack([x[train.unit], self._one_hot(train.treatment)])
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        if train.y.any():
            self.tree_sum_ = samplers[self.backend](design, train.y, seed)
        else:  # neither sampler can scale a constant outcome
            self.tree_sum_ = sum_of_leaves([], 0.0, 0.0)

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return self.tree_sum_.predict(
            component_scores(x, self.axes_), self._one_hot(self._positions(graphs))
        )

    def _one_hot(self, positions: np.ndarray) -> np.ndarray:
        return positions[:, None] == np.arange(len(self.treatments_))

    def _stochtree(self, design: np.ndarray, y: np.ndarray, seed: int) -> TreeSum:
        model = BARTModel()
        model.sample(
            X_train=design,
            y_train=y,
            num_gfr=0,
            num_burnin=self.n_draws,
            num_mcmc=self.n_draws // _THINNING,
            general_params={"random_seed": seed, "keep_every": _THINNING},
            # Many drugs have a row or two, which the usual five rows a leaf would never set apart.
            mean_forest_params={"num_trees": self.n_trees, "min_samples_leaf": 1},
        )
        return from_stochtree(model)

    def _bartpy(self, design: np.ndarray, y: np.ndarray, seed: int) -> TreeSum:
        from bartpy2.sklearnmodel import SklearnModel  # an optional dependency

        model = SklearnModel(
            n_trees=self.n_trees,
            n_chains=1,
            n_burn=self.n_draws,
            n_samples=self.n_draws,
            thin=1 / _THINNING,
            n_jobs=1,
        )
        state = np.random.get_state()  # bartpy draws from the global generator
        np.random.seed(seed)
        try:
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):  # it has no quiet mode
                return from_bartpy(model.fit(design, y))
        finally:
            np.random.set_state(state)


def from_stochtree(model: Any) -> TreeSum:
    def expand(node: tuple[dict[str, Any], int]) -> Any:
        tree, i = node
        if tree["left"][i] < 0:
            return tree["leaf_value"][i]
        children = (tree, tree["left"][i]), (tree, tree["right"][i])
        return tree["split_index"][i], tree["threshold"][i], *children

    draws = json.loads(model.forest_container_mean.dump_json_string())
    forests = [draws[f"forest_{i}"] for i in range(draws["num_samples"])]
    roots = [(forest[f"tree_{i}"], 0) for forest in forests for i in range(forest["num_trees"])]
    leaves = (leaf for root in roots for leaf in walk(root, expand))
    return sum_of_leaves(leaves, model.y_std / len(forests), model.y_bar)


def from_bartpy(model: Any) -> TreeSum:
    def path(leaf: Any) -> Any:
        ranges = leaf.split.variables.items()
        above = [(i, r.min_value, False) for i, r in ranges if r.min_value > -np.inf]
        return (*above, *((i, r.max_value, True) for i, r in ranges if r.max_value < np.inf))

    draws = model.model_samples
    nodes = (leaf for draw in draws for tree in draw.trees for leaf in tree.leaf_nodes)
    leaves = ((path(leaf), leaf.current_value) for leaf in nodes)
    scale = model.data.normalizing_scale / len(draws)
    return sum_of_leaves(leaves, scale, model.data.unnormalize_y(0.0))

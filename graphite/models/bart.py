"""Bayesian additive regression trees on the covariates and a one-hot treatment."""

import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from typing import Any

import numpy as np
from stochtree import BARTModel

from graphite.inputs import check_size
from graphite.models.base import OutcomeModel, Rows
from graphite.models.components import axes_if_wide, project
from graphite.models.graphs import Graph
from graphite.models.leaves import Leaves, collect_leaves, walk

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

    def _fit(self, train: Rows, validation: Rows) -> None:
        samplers = {"stochtree": self._stochtree, "bartpy": self._bartpy}
        if self.backend not in samplers:
            raise ValueError(f"backend must be 'stochtree' or 'bartpy', not {self.backend!r}.")
        if self.n_draws < 2 * _THINNING:
            raise ValueError(f"n_draws must be at least {2 * _THINNING}, not {self.n_draws}.")
        self.axes_ = axes_if_wide(train, self.min_components)
        x = project(train.x, self.axes_)
        check_size(len(train.y) * (x.shape[1] + len(self.treatments_)), MAX_DESIGN_VALUES, "values")
        design = np.hstack([x[train.unit], self._one_hot(train.treatment)])
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        if train.y.any():
            self.leaves_ = samplers[self.backend](design, train.y, seed)
        else:  # neither sampler can scale a constant outcome
            self.leaves_ = collect_leaves([], 0.0, 0.0)

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return self.leaves_.predict(project(x, self.axes_), self._one_hot(self._positions(graphs)))

    def _one_hot(self, positions: np.ndarray) -> np.ndarray:
        return positions[:, None] == np.arange(len(self.treatments_))

    def _stochtree(self, design: np.ndarray, y: np.ndarray, seed: int) -> Leaves:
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
        return stochtree_leaves(model)

    def _bartpy(self, design: np.ndarray, y: np.ndarray, seed: int) -> Leaves:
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
                return bartpy_leaves(model.fit(design, y))
        finally:
            np.random.set_state(state)


def stochtree_leaves(model: Any) -> Leaves:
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
    return collect_leaves(leaves, model.y_std / len(forests), model.y_bar)


def bartpy_leaves(model: Any) -> Leaves:
    def path(leaf: Any) -> Any:
        ranges = leaf.split.variables.items()
        above = [(i, r.min_value, False) for i, r in ranges if r.min_value > -np.inf]
        return (*above, *((i, r.max_value, True) for i, r in ranges if r.max_value < np.inf))

    draws = model.model_samples
    nodes = (leaf for draw in draws for tree in draw.trees for leaf in tree.leaf_nodes)
    leaves = ((path(leaf), leaf.current_value) for leaf in nodes)
    scale = model.data.normalizing_scale / len(draws)
    return collect_leaves(leaves, scale, model.data.unnormalize_y(0.0))

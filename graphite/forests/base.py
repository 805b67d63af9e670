"""What the causal forests share: settings, and the forest of effects."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from graphite.core.inputs import check_rows, check_size
from graphite.forests.binning import bin_codes
from graphite.forests.engine import Rule, Workers
from graphite.forests.helpers import HelperForests
from graphite.forests.ratio import RatioForest, fit_ratio_forest
from graphite.forests.tree import FEATURE, LEFT
from graphite.inference.design import Design
from graphite.inference.effects import EffectEstimator

MAX_UNIT_TREES = 2_000_000_000
MAX_UNIT_PAIRS = 100_000_000  # B holds a number for each unit and pair of arms


class EffectForest(EffectEstimator):
    """A forest of treatment effects. Subclasses give the outcome Y and its expectation m."""

    forest_: RatioForest

    def __init__(
        self,
        n_estimators: int = 2000,
        *,
        min_samples_leaf: int = 5,
        min_child_share: float = 0.05,
        max_features: int | None = None,
        n_jobs: int | None = -1,
        random_state: int | None = None,
        progress: bool = True,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.min_child_share = min_child_share
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def variable_importance(self, max_depth: int = 4) -> pd.Series:
        """Each column's share of the splits at depths 1 to `max_depth`, weighted by 1 / depth².

        It describes the forest and is no test: columns with many distinct values get more splits.
        """
        check_is_fitted(self)
        _require_count("max_depth", max_depth, 1)
        nodes, roots = self.forest_.trees
        level, shares = roots, np.zeros(len(self.cuts_))
        for depth in range(1, max_depth + 1):
            splits = nodes[level, LEFT] > 0
            if not splits.any():
                break
            level, roots = level[splits], roots[splits]
            counts = np.bincount(nodes[level, FEATURE], minlength=len(shares))
            shares += counts / counts.sum() / depth**2
            left = roots + nodes[level, LEFT]
            level, roots = np.r_[left, left + 1], np.r_[roots, roots]
        by_column = pd.Series(shares / (shares.sum() or 1), list(self.schema_.sources))
        by_column = by_column.groupby(level=0, sort=False).sum().rename("importance")
        return by_column.sort_values(ascending=False, kind="stable")

    def _predict(self, values: np.ndarray, with_error: bool) -> np.ndarray:
        workers = Workers(self.n_jobs, self.progress)
        return self.forest_.predict(bin_codes(values, self.cuts_), workers, with_error)

    def _check_settings(self, X: Any) -> None:
        _require_count("n_estimators", self.n_estimators, 4)
        _require_count("min_samples_leaf", self.min_samples_leaf, 1)
        if self.max_features is not None:
            _require_count("max_features", self.max_features, 1)
        if not 0 < self.min_child_share < 0.5:
            raise ValueError(f"min_child_share must lie in (0, 0.5), not {self.min_child_share!r}.")
        size = check_rows(X=X) * self.n_estimators
        check_size(size, MAX_UNIT_TREES, "rows of X times n_estimators")

    def _helpers(self, design: Design) -> HelperForests:
        pairs = len(design.x) * (len(design.arms.names) - 1) ** 2
        check_size(pairs, MAX_UNIT_PAIRS, "rows of X times pairs of arms")
        n_trees, workers = 2 * max(25, self.n_estimators // 8), Workers(self.n_jobs, self.progress)
        rng = np.random.default_rng(self.random_state)
        return HelperForests(design, n_trees, rng, workers, self.max_features, self.min_child_share)

    def _fit_effects(
        self,
        helpers: HelperForests,
        outcome: np.ndarray,
        expected: np.ndarray,
        seen: np.ndarray | bool = True,
    ) -> None:
        """Grow the effect forest on A = (W - e)(Y - m) and B = (W - e)(W - e)', then score."""
        arms, leaf = helpers.design.arms, self.min_samples_leaf
        surprise = (arms.indicators - helpers.chances)[:, 1:]
        a = surprise * (outcome - expected)[:, None]
        b = (surprise[:, :, None] * surprise[:, None]).reshape(len(a), -1)
        rule = Rule(a, b, arms.codes, seen, min_node=leaf, min_arm=min(leaf, len(a)))
        n_trees = 4 * -(-self.n_estimators // 4)  # two pairs of trees per draw
        self.forest_, found = fit_ratio_forest(helpers.sample, rule, n_trees, helpers.rng, True)
        self.cuts_ = helpers.cuts
        self._score(helpers.chances, outcome, expected, found[:, 0], found[:, 1])

        nodes, roots = self.forest_.trees
        stumps = np.mean(nodes[roots, LEFT] == 0)
        if stumps > 0.5:
            warnings.warn(
                f"{stumps:.0%} of the trees could not split, so effects will look constant. Each "
                f"child needs min_samples_leaf={leaf} units of each arm, and uncensored outcomes "
                f"for min_child_share={self.min_child_share} of its parent. Lower these settings, "
                "or check that the covariates and outcomes vary.",
                stacklevel=3,
            )


def _require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")

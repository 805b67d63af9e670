"""The causal forest, for outcomes that are fully observed."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from graphite.core.inputs import numbers
from graphite.forests.base import EffectForest
from graphite.forests.ratio import regress


class CausalForest(EffectForest):
    """Estimates τ(x) = E[Y(1) - Y(0) | X = x] with honest trees (Athey, Tibshirani, Wager 2019).

    Parameters
    ----------
    n_estimators : trees, rounded up to a multiple of 4. Helper forests get a quarter as many.
    min_samples_leaf : units of each arm that a child keeps, among those that pick the splits.
    min_child_share : the least share of its parent that a child keeps.
    max_features : the mean number of features tried per split; by default min(⌈√p⌉ + 20, p).
    n_jobs : threads, -1 for all cores. It never changes the result.

    Attributes
    ----------
    oob_effects_ : each training unit's effect, from the trees that never saw it.
    scores_ : doubly robust scores, for `ate` and `gi.rate`.
    propensity_, sample_weight_, clusters_ : as used in the fit, one entry per unit.
    """

    def fit(
        self,
        X: Any,
        treatment: ArrayLike,
        y: ArrayLike,
        *,
        propensity: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit to covariates, a 0/1 treatment and an outcome.

        `propensity` is the chance of treatment, one number or one per unit; None estimates it.
        Units that share a label in `clusters` are sampled together.
        """
        treated, weight, groups = self._check_design(
            X, treatment, sample_weight, clusters, y=y, propensity=propensity
        )
        outcome = numbers(y, "y")
        outcome = outcome - np.median(outcome)  # so that a large offset costs no precision
        sample, rng = self._begin(X, weight, groups), np.random.default_rng(self.random_state)
        self._fit_propensity(sample, treated, propensity, rng)
        expected = regress(sample, outcome, self._helper_trees, rng)
        self._fit_effects(sample, treated, outcome - expected, rng)
        return self

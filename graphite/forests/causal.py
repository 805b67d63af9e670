"""The causal forest, for outcomes that are fully observed."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import mode

from graphite.core.inputs import numbers
from graphite.forests.base import MAX_UNITS, EffectForest
from graphite.forests.ratio import regress


class CausalForest(EffectForest):
    """Estimates τ(x) = E[Y(1) - Y(0) | X = x] with honest trees (Athey, Tibshirani, Wager 2019).

    Parameters
    ----------
    n_estimators : trees, rounded up to a multiple of 4. Helper forests get a quarter as many.
    min_samples_leaf : units of each arm that a child keeps, among those that pick the splits.
    min_child_share : the least share of its parent that a child keeps, unless it stands far out.
    max_features : the mean number of features tried per split; by default min(⌈√p⌉ + 20, p).
    n_jobs : threads, -1 for all cores. It never changes the result.

    Attributes
    ----------
    oob_effects_, oob_std_errs_ : each training unit's effect, from the trees that never saw it.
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
        self._check_settings(X)
        arms = self._read_arms(
            X, treatment, sample_weight, clusters, MAX_UNITS, y=y, propensity=propensity
        )
        outcome = numbers(y, "y")
        sample = self._sample(self._begin(X, arms, [outcome], propensity))
        self.telling_ = outcome != mode(outcome).mode
        rng = np.random.default_rng(self.random_state)
        if propensity is None:
            self._fit_propensity(sample, rng)
        outcome = outcome - np.median(outcome)  # so that a large offset costs no precision
        if propensity is None and clusters is None:
            expected = regress(sample, outcome, self._helper_trees, rng)
        else:
            expected = self._expected_by_arm(sample, outcome, rng)
        self._fit_effects(sample, outcome - expected, rng)
        return self

"""The causal forest, for outcomes that are fully observed."""

from typing import Any, Self

from numpy.typing import ArrayLike

from graphite.forests.base import EffectForest
from graphite.inference.outcomes import observed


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
    arms_, control_ : the arms' names, the control's first; and `control`, as the data spell it.

    With `control`, effects, errors and scores are tables with a column for each other arm.
    """

    def fit(
        self,
        X: Any,
        treatment: ArrayLike,
        y: ArrayLike,
        *,
        control: Any = None,
        propensity: Any = None,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit to covariates, a treatment and an outcome.

        `treatment` is 0/1, or holds the names of any number of arms, one of which is `control`.
        `propensity` is the chance of treatment, one number or one per unit. For named arms it is a
        dict or Series of every arm's chance, or a DataFrame with a row per unit. None estimates it.
        Units that share a label in `clusters` are sampled together.
        """
        self._check_settings(X)
        outcome = observed(y)
        design = self._begin(X, treatment, outcome, control, propensity, sample_weight, clusters)
        helpers = self._helpers(design)
        by_arm = propensity is not None or clusters is not None
        self._fit_effects(helpers, outcome.y, helpers.expected(outcome.y, by_arm))
        return self

"""The causal survival forest, for right-censored times."""

from typing import Any, Self

from numpy.typing import ArrayLike

from graphite.forests.base import EffectForest
from graphite.inference.outcomes import censored


class CausalSurvivalForest(EffectForest):
    """Estimates effects on censored times (Cui et al., arXiv 2001.09887).

    With `target="rmst"` the effect is E[min(T(1), h) - min(T(0), h) | X = x]: the event-free
    time gained within the `horizon` h. With "survival_probability" it is the gain in P(T > h).
    Censoring may depend on the covariates and the arm, but not otherwise on T.

    The other parameters and the attributes are those of `CausalForest`.
    """

    def __init__(
        self,
        horizon: float,
        target: str = "rmst",
        n_estimators: int = 2000,
        *,
        min_samples_leaf: int = 5,
        min_child_share: float = 0.05,
        max_features: int | None = None,
        n_jobs: int | None = -1,
        random_state: int | None = None,
        progress: bool = True,
    ) -> None:
        super().__init__(
            n_estimators,
            min_samples_leaf=min_samples_leaf,
            min_child_share=min_child_share,
            max_features=max_features,
            n_jobs=n_jobs,
            random_state=random_state,
            progress=progress,
        )
        self.horizon = horizon
        self.target = target

    def fit(
        self,
        X: Any,
        treatment: ArrayLike,
        time: ArrayLike,
        event: ArrayLike,
        *,
        control: Any = None,
        propensity: Any = None,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit to times, where `event` is 1 if the event was seen and 0 if the time is censored.

        The other arguments are those of `CausalForest.fit`.
        """
        self._check_settings(X)
        times = censored(time, event, self.horizon, self.target)
        design = self._begin(X, treatment, times, control, propensity, sample_weight, clusters)
        helpers = self._helpers(design)
        outcome, expected, seen = helpers.uncensored(times)
        if clusters is not None:
            expected = helpers.expected(outcome, by_arm=True)
        self._fit_effects(helpers, outcome, expected, seen)
        return self

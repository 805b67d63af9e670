"""The causal survival forest, for right-censored times."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from graphite.core.inputs import binary, numbers
from graphite.forests.base import MAX_UNITS, EffectForest
from graphite.forests.censoring import Adjusted, adjust_for_censoring, follow_up

TARGETS = ("rmst", "survival_probability")
FEW_EVENTS = 20
LOW_CHANCE_FOR_UNIT, LOW_CHANCE_FOR_ARM = 0.05, 0.15  # of being still uncensored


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
        propensity: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit to times, where `event` is 1 if the event was seen and 0 if the time is censored.

        The other arguments are those of `CausalForest.fit`.
        """
        self._check_settings(X)
        columns = {"time": time, "event": event, "propensity": propensity}
        arms = self._read_arms(X, treatment, sample_weight, clusters, MAX_UNITS, **columns)
        times, events = numbers(time, "time"), binary(event, "event").astype(bool)
        treated, used = arms[0], arms[1] > 0
        self._check_follow_up(times, events, treated, used)
        sample = self._sample(self._begin(X, arms, [times, events], propensity))
        self.telling_ = events & (times <= self.horizon)
        rng = np.random.default_rng(self.random_state)
        if propensity is None:
            self._fit_propensity(sample, rng)

        data = follow_up(times, events, self.horizon, self.target)
        adjusted = adjust_for_censoring(sample, treated, data, self._helper_trees, rng)
        self._warn_of_heavy_censoring(adjusted, treated)
        if clusters is None:
            own = np.where(treated, self.propensity_, 1 - self.propensity_)
            expected = own * adjusted.in_own_arm + (1 - own) * adjusted.in_other_arm
        else:
            expected = self._expected_by_arm(sample, adjusted.outcome, rng)
        self._fit_effects(sample, adjusted.outcome - expected, rng, data.seen)
        return self

    def _check_follow_up(
        self, time: np.ndarray, event: np.ndarray, treated: np.ndarray, used: np.ndarray
    ) -> None:
        if self.target not in TARGETS:
            raise ValueError(f"target must be one of {TARGETS}, not {self.target!r}.")
        if not isinstance(self.horizon, Real) or not self.horizon > 0:
            raise ValueError(f"horizon must be a positive number, not {self.horizon!r}.")
        if time.min() < 0:
            raise ValueError(
                f"time is negative for {np.sum(time < 0)} units (first at position "
                f"{np.argmax(time < 0)}). Measure it from each unit's entry to the study."
            )
        time, event, treated = time[used], event[used], treated[used]
        if not event.any():
            raise ValueError("event shows no events. Use 1 for an event and 0 for censoring.")
        # An arm whose last patient had the event is known beyond that time: no one is left.
        last = [np.where(arm, time, -1).argmax() for arm in (treated, ~treated)]
        longest = min([time.max(), *(time[unit] for unit in last if not event[unit])])
        if self.horizon > longest:
            raise ValueError(
                f"horizon={self.horizon} is beyond all follow-up in an arm. The longest usable "
                f"horizon is {longest}; a shorter one, that many units reach, is more reliable."
            )
        n_events = np.count_nonzero(event & (time <= self.horizon))
        if n_events == 0:
            raise ValueError(
                f"There are no events within horizon={self.horizon}. "
                f"Choose a horizon beyond the first event, at time {time[event].min()}."
            )
        if n_events < FEW_EVENTS:
            warnings.warn(
                f"Only {n_events} events fall within horizon={self.horizon}: too rare for trees to "
                "split on, whatever min_child_share and min_samples_leaf allow. Differences "
                "between predicted effects will be mostly noise.",
                stacklevel=3,
            )

    def _warn_of_heavy_censoring(self, adjusted: Adjusted, treated: np.ndarray) -> None:
        in_arm = min(adjusted.uncensored_at_horizon[arm].mean() for arm in (treated, ~treated))
        unlikely = np.count_nonzero(adjusted.uncensored_at_exit < LOW_CHANCE_FOR_UNIT)
        if in_arm < LOW_CHANCE_FOR_ARM or unlikely:
            warnings.warn(
                f"Few patients are left uncensored at horizon={self.horizon}: the chance is "
                f"{in_arm:.0%} in the more censored arm, and {unlikely} patients stand in for over "
                f"{1 / LOW_CHANCE_FOR_UNIT:.0f} others each. Choose a shorter horizon.",
                stacklevel=3,
            )

"""The estimator."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from graphite.causalgp import explaining
from graphite.causalgp.fitting import EffectPosterior, fit_effects
from graphite.core.covariates import learn_schema
from graphite.core.inputs import check_size, labels
from graphite.forests.engine import Workers
from graphite.forests.helpers import HelperForests
from graphite.inference.effects import EffectEstimator
from graphite.inference.outcomes import Outcome, censored, observed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ARMS, MAX_COLUMN_ARMS, MAX_VALUES = 10, 2_000, 50_000_000
HELPER_TREES = 200


class CausalGP(EffectEstimator):
    """Estimates τ(x) = E[Y(1) - Y(0) | X = x] with a Gaussian process, and needs no tuning.

    The kernel is a sum of lines, curves, steps and interactions, in the outcome and in the effect.
    The posterior averages over which of them are there, so its intervals allow for that doubt.

    Parameters
    ----------
    horizon, target : for censored times, as in `CausalSurvivalForest`.
    n_jobs : threads for the forests that estimate propensities and censoring. It never changes
        the result.

    The attributes are those of `CausalForest`. `oob_effects_` leave out the unit's own cluster.
    """

    max_units = 500_000
    posterior_: EffectPosterior

    def __init__(
        self,
        horizon: float | None = None,
        target: str = "rmst",
        *,
        n_jobs: int | None = -1,
        random_state: int | None = None,
        progress: bool = True,
    ) -> None:
        self.horizon = horizon
        self.target = target
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        X: Any,
        treatment: ArrayLike,
        y: ArrayLike,
        event: ArrayLike | None = None,
        *,
        control: Any = None,
        propensity: Any = None,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit to an outcome or, with a `horizon`, to times `y` that end in an `event` or censoring.

        The other arguments are those of `CausalForest.fit`.
        """
        outcome = self._outcome(y, event)
        _check_size(X, treatment, control)
        design = self._begin(X, treatment, outcome, control, propensity, sample_weight, clusters)

        rng = np.random.default_rng(self.random_state)
        helpers = HelperForests(design, HELPER_TREES, rng, Workers(self.n_jobs, self.progress))
        values = outcome.y if event is None else helpers.uncensored(outcome)[0]
        self.largest_effect_ = _largest_effect(outcome)
        with threadpool_limits(1):  # the matrices are small, and threads would change the rounding
            self.posterior_, by_arm = fit_effects(design, helpers.chances, values, rng)
            std_errs = self._predict(design.x, with_error=True)[:, 1]
        effects = (by_arm[:, 1:] - by_arm[:, :1]).clip(-self.largest_effect_, self.largest_effect_)
        self._score(helpers.chances, values, np.vecdot(by_arm, helpers.chances), effects, std_errs)
        return self

    def effect_importance(self, X: Any) -> pd.DataFrame:
        """Which columns change the effect, among units like those of `X`; the strongest first.

        importance: how far the effect varies with a column while the others stay, as a standard
            deviation in the outcome's units.
        std_err: the posterior's doubt about a change of that shape.
        is_clear: whether the change is beyond that doubt.
        """
        found = explaining.importance(self.posterior_, self._covariates(X), self.schema_.sources)
        return self._by_arm(found)

    def effect_along(self, X: Any, column: str) -> pd.DataFrame:
        """The mean effect if all units of `X` had each value of a column, with 95% intervals."""
        found = explaining.along(self.posterior_, self._covariates(X), self.schema_, X, column)
        return self._by_arm(found)

    def plot_effect(self, X: Any, column: str, ax: "Axes | None" = None) -> "Axes":
        """Draw `effect_along`, with its band."""
        from graphite.plots.effects import plot_effect_along  # so that fitting needs no matplotlib

        return plot_effect_along(self.effect_along(X, column), ax)

    def _outcome(self, y: ArrayLike, event: ArrayLike | None) -> Outcome:
        if self.horizon is None and (event is not None or self.target != "rmst"):
            raise ValueError("An event and a target need a horizon, as in CausalGP(horizon=365).")
        if self.horizon is not None and event is None:
            raise ValueError(
                f"horizon={self.horizon} is for censored times: call fit(X, treatment, time, "
                "event), or leave the horizon out."
            )
        return observed(y) if event is None else censored(y, event, self.horizon, self.target)

    def _predict(self, values: np.ndarray, with_error: bool) -> np.ndarray:
        found = self.posterior_.predict(values, with_error)
        return found.clip(-self.largest_effect_, self.largest_effect_)

    def _by_arm(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        if self.control_ is None:
            return tables[0]
        return pd.concat(tables, keys=self.arms_[1:], names=["arm"])


def _check_size(X: Any, treatment: ArrayLike, control: Any) -> None:
    n_arms = 2 if control is None else len(labels(treatment, "treatment")[1])
    width = len(learn_schema(X).sources)
    check_size(n_arms, MAX_ARMS, "arms")
    check_size(width * n_arms, MAX_COLUMN_ARMS, "encoded columns of X times arms")
    check_size(width * len(X), MAX_VALUES, "covariate values")


def _largest_effect(outcome: Outcome) -> float:
    """What no effect can pass, if the outcome has two values or is a time cut at a horizon."""
    if outcome.event is not None:
        return outcome.horizon if outcome.target == "rmst" else 1.0
    return float(np.ptp(outcome.y)) if len(np.unique(outcome.y)) == 2 else np.inf

"""A valid test for heterogeneous effects from a single data set."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from graphite.core.inputs import (
    check_rows,
    cluster_codes,
    numbers,
    ranks,
    row_labels,
    weights,
)
from graphite.core.seeding import seeded
from graphite.evaluation.folds import assign_folds, fit_copy
from graphite.evaluation.in_sequence import N_FOLDS, predict_in_sequence, ranks_in_folds
from graphite.evaluation.rate import Rate, check_settings, named_rules, rate
from graphite.evaluation.scores import MIN_CLUSTERS, one_arm, rows_of, unpack
from graphite.evaluation.summary import titled_html, titled_text
from graphite.inference.intervals import Estimate
from graphite.inference.provenance import FitArguments

LEARNED = "learned"


@dataclass(frozen=True, repr=False, eq=False)
class SequentialTest:
    """The result of `sequential_test`.

    statistic: standard normal if effects are constant; large if the rule finds who benefits.
    folds: a row per scored fold, with n_train, n_test, estimate, std_err and t.
    priorities: each unit's rank in its own fold, from 0 to 1, under a rule that never saw it.
        NaN in the first fold, which only trains, and at weight 0.
    """

    statistic: float
    folds: pd.DataFrame
    priorities: pd.Series
    scores: np.ndarray
    sample_weight: np.ndarray
    clusters: np.ndarray
    target: str

    @property
    def p_value(self) -> float:
        """Two-sided. Only a positive statistic means that the rule is of use."""
        return float(2 * ndtr(-abs(self.statistic)))

    def rate(self, rules: Any = None, **options: Any) -> Rate:
        """RATE and TOC of the held-out priorities, named "learned", beside any other rules.

        rules: priorities for all n units, fixed without a look at these outcomes.
        options: as for `rate`.
        """
        others = {} if rules is None else named_rules(rules)
        if LEARNED in others:
            raise ValueError(f"rules has a column named {LEARNED!r}, which is taken. Rename it.")
        scored = self.priorities.notna().to_numpy()
        columns = {f"rules[{name!r}]": values for name, values in others.items()}
        check_rows(X=self.priorities, **columns)
        priorities = {LEARNED: self.priorities.fillna(0).to_numpy()}
        priorities |= {name: ranks(others[name], f"rules[{name!r}]") for name in others}
        return rate(
            self.scores,
            priorities,
            sample_weight=self.sample_weight * scored,
            clusters=self.clusters,
            **{"target": self.target, **options},
        )

    def _title(self) -> str:
        return f"Sequential test ({self.target}): z = {self.statistic:.2f}, p = {self.p_value:.3g}"

    def __repr__(self) -> str:
        return titled_text(self._title(), self.folds)

    def _repr_html_(self) -> str:
        return titled_html(self._title(), self.folds)


def sequential_test(
    estimator: Any,
    X: Any,
    *data: ArrayLike,
    scores: Any = None,
    propensity: Any = None,
    sample_weight: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    control: Any = None,
    arm: Any = None,
    n_folds: int = N_FOLDS,
    target: str = "autoc",
    n_bootstrap: int = 200,
    random_state: int | None = 0,
    progress: bool = True,
) -> SequentialTest:
    """Test whether `estimator` can learn who benefits, never scoring it on data that it saw.

    For k = 2..K a copy is fitted on the folds before k, and t_k is its RATE on fold k over the
    standard error. No fold informs an earlier fold's rule, so the t_k are uncorrelated, and
    Σ t_k / √(K - 1) is standard normal when effects are constant.

        sequential_test(CausalForest(), X, treatment, y, propensity=0.5)
        sequential_test(CausalSurvivalForest(horizon=365), X, treatment, time, event)
        sequential_test(Ridge(), X, scores, scores=scores)

    estimator: anything with `fit(X, *data)`, and a `predict(X)` that is high for those to treat.
    scores: doubly robust scores (n,), or a fitted forest, which brings its weights and clusters.
        By default, the `scores_` of a copy of `estimator` fitted on all rows.
    propensity, sample_weight, clusters: passed to `fit` where it names them. Weights always enter
        the RATE, and clusters always stay within one fold.
    control, arm: with many arms, the control for `fit`, and the one arm to test against it.
    """
    check_settings(target, n_bootstrap)
    fitted_rows = rows_of(scores)
    control = getattr(scores, "control_", None) if control is None else control
    scores, sample_weight, clusters = unpack(scores, sample_weight, clusters)
    if isinstance(propensity, pd.Series) and control is not None and len(propensity) != len(X):
        propensity = propensity.to_dict()  # By arm, so the same for every fold.
    n = check_rows(
        fitted=fitted_rows,
        X=X,
        **{f"argument {position}": values for position, values in enumerate(data, start=3)},
        scores=scores,
        propensity=propensity if np.ndim(propensity) else None,
        sample_weight=sample_weight,
        clusters=clusters,
    )
    weight, cluster = weights(sample_weight, n), cluster_codes(clusters, n)
    rng = np.random.default_rng(random_state)
    fold = assign_folds(cluster, n_folds, rng)
    if cluster.max() + 1 < MIN_CLUSTERS * n_folds:
        raise ValueError(
            f"n_folds={n_folds} needs {MIN_CLUSTERS * n_folds} units or clusters, "
            f"and there are {cluster.max() + 1}. Use fewer folds."
        )
    options = {"propensity": propensity, "sample_weight": sample_weight, "control": control}
    options["clusters"] = clusters if cluster.max() + 1 < n else None  # Lone units are no clusters.
    estimator = seeded(estimator, rng.integers(2**31), keep_own=True)
    if scores is None:
        scores = unpack(fit_copy(estimator, np.full(n, True), X, *data, **options), None, None)[0]
    scores = numbers(one_arm(scores, arm), "scores")

    predicted, name = np.full(n, np.nan), "the estimator's predictions"
    arguments = FitArguments((X, *data), options)
    for test, effects in predict_in_sequence(estimator, arguments, fold, progress):
        is_by_arm = isinstance(effects, pd.DataFrame)
        predicted[test] = numbers(one_arm(effects, arm, name) if is_by_arm else effects, name)
    held_out = pd.Series(predicted, row_labels(X))
    return grade_folds(scores, held_out, fold, weight, cluster, target, n_bootstrap, rng)


def grade_folds(
    scores: np.ndarray,
    predicted: pd.Series,
    fold: np.ndarray,
    weight: np.ndarray,
    cluster: np.ndarray,
    target: str = "autoc",
    n_bootstrap: int = 200,
    rng: np.random.Generator | int | None = 0,
) -> SequentialTest:
    """The test, from each fold's priorities as learned on the folds before it; NaN elsewhere."""
    values, rng = predicted.to_numpy(float), np.random.default_rng(rng)
    priorities = ranks_in_folds(values, fold, weight)
    scored, rows = ~np.isnan(priorities), []
    grade = partial(rate, n_bootstrap=n_bootstrap, random_state=rng, allow_own_rule=True)
    for k in np.unique(fold[scored]):
        test = scored & (fold == k)
        result = grade(scores[test], values[test], target, [1], weight[test], cluster[test])
        found = Estimate(*result.summary.iloc[0])
        rows.append((k + 1, np.sum(fold < k), test.sum(), *found[:2], _normal_score(found)))

    folds = pd.DataFrame(rows, columns=["fold", "n_train", "n_test", "estimate", "std_err", "t"])
    statistic = float(folds["t"].sum() / np.sqrt(len(folds)))
    held_out = pd.Series(priorities, predicted.index, name=LEARNED)
    return SequentialTest(
        statistic, folds.set_index("fold"), held_out, scores, weight, cluster, target
    )


def _normal_score(found: Estimate) -> float:
    """estimate / std_err, shrunk to the normal value that is as rare: clusters may be few."""
    if not found.std_err:
        return 0.0
    size = min(abs(found.estimate) / found.std_err, -ndtri(found.p_value / 2))
    return float(np.copysign(size, found.estimate))

"""The value of a way to assign arms, on units that it did not learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from graphite.core.inputs import as_pandas, check_rows, check_size, listed, row_labels, weights
from graphite.core.seeding import seeded
from graphite.evaluation.folds import assign_folds, take
from graphite.evaluation.in_sequence import N_FOLDS, predict_in_sequence
from graphite.evaluation.own_rule import refuse_own_choice
from graphite.evaluation.scores import (
    CONTROL,
    MAX_SCORES,
    TREATED,
    arm_table,
    control_of,
    is_estimator,
    net_rewards,
    resampling_units,
    rows_of,
    unpack,
)
from graphite.evaluation.summary import Summarised, check_fractions
from graphite.evaluation.training_rows import marked_rows
from graphite.inference.effects import EffectEstimator
from graphite.inference.intervals import intervals, weighted_mean
from graphite.inference.provenance import FitArguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REMEDY = (
    "Grade it on other units, or pass an unfitted tree, which is learned and graded on different "
    "folds: gi.policy_value(scores, gi.PolicyTree(), X)."
)


@dataclass(frozen=True, repr=False, eq=False)
class PolicyValue(Summarised):
    """The mean score, net of costs, of each policy and of giving one arm to all.

    summary: estimate, std_err, ci_low, ci_high and p_value (two-sided, against 0) for each policy,
        each "all: <arm>", each "<policy> - all: <arm>", each "<policy> - best arm", and each pair
        of policies. The interval against the best arm allows for not knowing which it is.
    best_arm: the single arm with the highest estimate.
    shares: the weighted share of the units that each policy gives each arm.
    n_units: the units that were graded.
    """

    best_arm: Any
    shares: pd.DataFrame
    n_units: int

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the value of each policy and of each single arm, with intervals."""
        from graphite.plots.toc import plot_intervals  # Computing never loads matplotlib.

        return plot_intervals(self.summary.head(sum(self.shares.shape)), "Value", ax)


def policy_value(
    scores: Any,
    chosen: Any,
    X: Any = None,
    *,
    cost: Any = None,
    control: Any = None,
    sample_weight: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    n_folds: int = N_FOLDS,
    random_state: int | None = 0,
    level: float = 0.95,
    allow_own_rule: bool = False,
) -> PolicyValue:
    """Grade an assignment by the mean score of its arms, beside giving one arm to everyone.

    scores: (n, arms), or (n,) for "treated" against "control"; or a fitted forest or CausalGP,
        which brings its scores, control, weights and clusters.
    chosen: one of these, or a dict of them, one per policy:
        - each unit's arm, by name (for two arms, also as 0 and 1);
        - a table of each unit's share of each arm, such as a Qini curve's `allocation`;
        - a tree fitted on other units, with `X`;
        - an unfitted tree, with `X`. For k = 2..n_folds a copy learns from the folds before k and
          is graded on fold k. Every policy is then graded on those folds alone.
    cost: subtracted from the scores, so in the outcome's units; as for `PolicyTree.fit`.
    control: the name of one more arm, whose score is 0. Scores from graphite know theirs.
    allow_own_rule: grade a policy that seems to be learned from these rows, which is refused by
        default.
    """
    check_fractions(level=level)
    source, control = scores, control_of(scores) if control is None else control
    scores, sample_weight, clusters = unpack(scores, sample_weight, clusters)
    policies, names = _named_policies(chosen, X)
    given = {names[key]: rule for key, rule in policies.items() if not is_estimator(rule)}
    n = check_rows(
        fitted=rows_of(source),
        scores=scores,
        **given,
        X=X,
        sample_weight=sample_weight,
        clusters=clusters,
    )
    table, weight = net_rewards(scores, "scores", cost, control), weights(sample_weight, n)
    check_size(table.size * len(policies), MAX_SCORES, "shares (units x arms x policies)")
    used, rng = weight > 0, np.random.default_rng(random_state)

    learners = [key for key, rule in policies.items() if _is_unfitted(rule)]
    fold = np.where(used, 1, -1)
    if learners:
        fold[used] = assign_folds(resampling_units(clusters, used), n_folds, rng)
    graded, shares, gross = fold > 0, {}, arm_table(scores, "scores")
    costs = (gross - table[gross.columns]).to_numpy()
    for key, rule in policies.items():
        if key in learners:
            actions = _held_out(seeded(rule, rng.integers(2**31), True), X, table, weight, fold)
        else:
            actions = rule.predict(X) if is_estimator(rule) else rule
            if not allow_own_rule:
                _refuse_training_rows(actions, used, names[key])
        shares[key] = _shares(actions, table.columns, control, graded, names[key])
        if not (is_estimator(rule) or allow_own_rule):
            choice = shares[key].argmax(axis=1)
            refuse_own_choice(gross.to_numpy(), choice, costs, graded, names[key], REMEDY)

    cluster = resampling_units(clusters, graded)
    summary, best = _compare(table[graded], shares, weight[graded], cluster, level)
    mix = {key: np.average(share, 0, weight[graded]) for key, share in shares.items()}
    title = (
        f"Value{'' if cost is None else ' net of costs'} on {graded.sum():,}"
        f"{' held-out' if learners else ''} units, with {100 * level:g}% intervals. "
        f"Best single arm: {best}"
    )
    return PolicyValue(summary, title, best, pd.DataFrame(mix, table.columns).T, int(graded.sum()))


def _named_policies(chosen: Any, X: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The policies by name, and what an error calls each."""
    is_many = isinstance(chosen, Mapping)
    policies = {str(k): v for k, v in chosen.items()} if is_many else {"policy": chosen}
    if not policies or (is_many and len(policies) < len(chosen)):
        raise ValueError(f"chosen needs one or more policies, each with its own name: {[*chosen]}.")
    if any(isinstance(rule, EffectEstimator) for rule in policies.values()):
        raise TypeError(
            "chosen is a model of effects, which chooses no arms. Give a PolicyTree, each unit's "
            "arm, or the allocation of a Qini curve."
        )
    if X is None and any(map(is_estimator, policies.values())):
        raise ValueError("A tree needs the covariates: gi.policy_value(scores, tree, X).")
    return policies, {key: f"chosen[{key!r}]" if is_many else "chosen" for key in policies}


def _is_unfitted(rule: Any) -> bool:
    if not is_estimator(rule):
        return False
    try:
        check_is_fitted(rule)
    except NotFittedError:
        return True
    return False


def _held_out(
    learner: Any, X: Any, rewards: pd.DataFrame, weight: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    actions = np.empty(len(fold), object)
    arguments = FitArguments((X, rewards.set_axis(row_labels(X))), {"sample_weight": weight})
    for test, chosen in predict_in_sequence(learner, arguments, fold):
        actions[test] = chosen
    return actions


def _refuse_training_rows(actions: Any, used: np.ndarray, name: str) -> None:
    if count := np.sum(marked_rows(actions) & used):
        raise ValueError(
            f"{name} comes from a tree that learned from {count:,} of these rows, which would "
            f"flatter it. {REMEDY} If these are other units with the very same covariates, or a "
            "rule fixed beforehand that the tree merely found, pass allow_own_rule=True."
        )


def _shares(actions: Any, arms: pd.Index, control: Any, rows: np.ndarray, name: str) -> np.ndarray:
    """(graded units, arms): the chance that each unit gets each arm."""
    actions = as_pandas(actions)
    if np.ndim(actions) == 2:
        return _given_shares(take(actions, rows), arms, control, name)
    labels = pd.Series(np.asarray(actions, object)[rows], dtype=object)
    if arms.to_list() == [CONTROL, TREATED]:
        labels = labels.map(lambda label: {0: CONTROL, 1: TREATED}.get(label, label))
    position = arms.astype(object).get_indexer(labels)
    if (position < 0).any():
        hint = " An arm whose score is 0 is named with control=." if control is None else ""
        unknown = labels[position < 0].infer_objects().unique().tolist()
        raise ValueError(
            f"{name} holds {listed(map(repr, unknown))}, but the arms are "
            f"{listed(map(repr, arms))}. Give each unit one of these.{hint}"
        )
    return 1.0 * (position[:, None] == np.arange(len(arms)))


def _given_shares(table: Any, arms: pd.Index, control: Any, name: str) -> np.ndarray:
    if isinstance(table, pd.DataFrame) and any(d.kind not in "biuf" for d in table.dtypes):
        raise ValueError(
            f"A table as {name} holds each unit's share of each arm. For several policies, give a "
            "dict with an entry for each."
        )
    lacks_control = control is not None and np.shape(table)[1] < len(arms)
    shares = arm_table(table, name, arms.drop(control) if lacks_control else arms)
    if lacks_control:
        shares = shares.reindex(columns=arms).fillna({control: 0.0})
        shares[control] = 1 - shares.sum(axis=1)
    if (shares < -1e-9).any(axis=None) or not np.allclose(shares.sum(axis=1), 1):
        raise ValueError(
            f"The shares in each row of {name} must be 0 or more, and sum to 1. If the rest of a "
            "row is for an arm whose score is 0, name that arm with control=."
        )
    return shares.to_numpy()


def _compare(
    scores: pd.DataFrame,
    shares: dict[str, np.ndarray],
    weight: np.ndarray,
    cluster: np.ndarray,
    level: float,
) -> tuple[pd.DataFrame, Any]:
    """The summary, and the best single arm."""

    def means(columns: Any) -> np.ndarray:
        return np.array([weighted_mean(column, weight, cluster) for column in columns]).T

    def rows(found: np.ndarray, names: list[str]) -> pd.DataFrame:
        return pd.DataFrame(intervals(found[0], found[1], found[2], level), names)

    arms, single = scores.to_numpy().T, [f"all: {arm}" for arm in scores]
    values = {key: np.sum(share * arms.T, axis=1) for key, share in shares.items()}
    parts = [rows(means(values.values()), [*values]), rows(means(arms), single)]
    best = int(np.argmax(parts[1]["estimate"]))
    for key, value in values.items():
        gaps = means(value - arm for arm in arms)
        parts.append(rows(gaps, [f"{key} - {arm}" for arm in single]))
        parts.append(pd.DataFrame(_against_best(gaps, best, level), [f"{key} - best arm"]))
    for a, b in combinations(values, 2):
        parts.append(rows(means([values[a] - values[b]]), [f"{a} - {b}"]))
    return pd.concat(parts).rename_axis("rule"), scores.columns[best]


def _against_best(gaps: np.ndarray, best: int, level: float) -> dict[str, float]:
    """The policy less the truly best arm, from its gap to each: estimates, errors and freedom.

    To beat the best it must beat them all. To lose it need only lose to one, so that side is
    widened, as Bonferroni does, by the number of arms that could be the best.
    """
    estimate, std_err, freedom = gaps
    each = intervals(estimate, std_err, freedom, level)
    could_be_best = (each["ci_low"] <= each["ci_high"].min()) & (std_err > 0)
    contenders = max(np.sum(could_be_best), 1)
    widened = intervals(estimate, std_err, freedom, 1 - (1 - level) / contenders)
    losses = each["p_value"][estimate < 0]
    return {
        "estimate": estimate[best],
        "std_err": std_err[best],
        "ci_low": each["ci_low"].min(),
        "ci_high": widened["ci_high"].min(),
        "p_value": min(1, contenders * losses.min()) if len(losses) else each["p_value"].max(),
    }

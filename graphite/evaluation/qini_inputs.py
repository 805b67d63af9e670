"""Reading the arguments of `qini_curve`: its tables, its budgets, and a plan for each curve."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.core.inputs import as_pandas, check_rows, check_size, listed, numbers, weights
from graphite.evaluation.own_rule import own_orders, refusal
from graphite.evaluation.scores import (
    arm_table,
    control_of,
    cost_table,
    costs_by_row,
    is_estimator,
    rows_of,
    unpack,
)

MAX_ARMS = 1000
REMEDY = "Fit one model on half of the units for the effects, and one on the rest for the scores."


class QiniInputs(NamedTuple):
    """The caller's tables, with the same arms in the same order."""

    scores: pd.DataFrame
    effects: dict[str, pd.DataFrame]
    costs: pd.DataFrame  # One row for everyone, or one for each unit.
    weight: np.ndarray
    clusters: Any
    labels: pd.Index


class Plan(NamedTuple):
    """What one curve allocates by."""

    effects: pd.DataFrame  # Of the arms that it may use.
    targeted: bool


def read_inputs(
    source: Any, effects: Any, cost: Any, sample_weight: Any, clusters: Any
) -> QiniInputs:
    scores, sample_weight, clusters = unpack(source, sample_weight, clusters)
    rules = _named_effects(effects)
    table = _score_table(scores, rules)
    costs = _positive_costs(cost, table.columns, control_of(source))
    names = {rule: "effects" if len(rules) == 1 else f"effects[{rule!r}]" for rule in rules}
    tables = {rule: arm_table(rules[rule], names[rule], table.columns) for rule in rules}
    given = {"fitted": rows_of(source), "scores": scores} | {names[r]: rules[r] for r in rules}
    n = check_rows(
        **given, cost=costs_by_row(cost, costs), sample_weight=sample_weight, clusters=clusters
    )
    weight, last_arm = weights(sample_weight, n), table.to_numpy()[:, -1]
    for rule, predicted in tables.items():
        if is_estimator(source) and np.array_equal(predicted, table):
            raise ValueError(f"{names[rule]} holds the scores that would grade it. {REMEDY}")
        if own_orders(last_arm, predicted.to_numpy().T, weight > 0):
            raise refusal(names[rule], REMEDY)
    labelled = [values for values in given.values() if isinstance(values, pd.Series | pd.DataFrame)]
    labels = labelled[0].index if labelled else pd.RangeIndex(n)
    return QiniInputs(table, tables, costs, weight / weight.max(), clusters, labels)


def _named_effects(effects: Any) -> dict[str, Any]:
    effects = effects if isinstance(effects, Mapping) else {"rule": effects}
    rules = {str(name): as_pandas(table) for name, table in effects.items()}
    if not rules or len(rules) < len(effects):
        raise ValueError(f"effects needs a table per rule, each with its own name; got {[*rules]}.")
    if any(map(is_estimator, rules.values())):
        raise TypeError(
            "effects is a model. Give its predictions for the graded units: predict(X)."
        )
    return rules


def _score_table(scores: Any, rules: dict[str, Any]) -> pd.DataFrame:
    """Scores without names of their own take those of the effects."""
    named = [t for t in [as_pandas(scores), *rules.values()] if isinstance(t, pd.DataFrame)]
    if np.ndim(scores) == 1 and named and named[0].shape[1] > 1:
        raise ValueError(
            f"scores is for one arm, but effects has the columns {listed(named[0])}. If those are "
            "rules, give them as a dict; if they are arms, give scores a column for each."
        )
    table = arm_table(scores, "scores", named[0].columns if named else None)
    check_size(table.shape[1], MAX_ARMS, "arms")
    return table


def _positive_costs(cost: Any, arms: pd.Index, control: Any) -> pd.DataFrame:
    costs = cost_table(cost, arms, None if control in arms else control)
    if (free := (costs <= 0).any()).any():
        raise ValueError(
            f"cost is zero or less for {listed(map(repr, arms[free]))}. Every arm must cost more "
            "than the control, which has no column. Give a nearly free arm a small cost."
        )
    return costs


def read_spends(spend: Any) -> np.ndarray:
    values = numbers(np.atleast_1d(spend), "spend")
    if not len(values) or values.min() < 0:
        raise ValueError("spend must be mean budgets per unit, of 0 or more, such as [1, 5].")
    return np.unique(values)


def read_plans(tables: dict[str, pd.DataFrame], sets: Any, targeted: Any) -> dict[str, Plan]:
    """A plan for each rule, set of arms and kind of targeting."""
    if targeted not in (True, False, "both"):
        raise ValueError(f"targeted must be True, False or 'both', not {targeted!r}.")
    if sets is not None:
        if not isinstance(sets, Mapping) or not sets:
            raise ValueError("arms must name sets of arms, as in {'cheap': ['a'], 'all': [...]}.")
        tables = {
            str(name) if len(tables) == 1 else f"{rule}, {name}": _only(table, members, name)
            for rule, table in tables.items()
            for name, members in sets.items()
        }
    plans = {name: Plan(table, bool(targeted)) for name, table in tables.items()}
    if targeted == "both":
        plans |= {f"{name}, untargeted": Plan(table, False) for name, table in tables.items()}
    return plans


def _only(table: pd.DataFrame, members: Any, name: str) -> pd.DataFrame:
    members = [members] if np.isscalar(members) else list(members)
    if not members or not set(members) <= set(table.columns):
        raise ValueError(f"arms[{name!r}] is {members}. Choose from {table.columns.to_list()}.")
    return table.loc[:, table.columns.isin(members)]

"""Reading what rules are graded on: scores, their weights and clusters, and tables by arm."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from graphite.core.inputs import (
    as_pandas,
    check_rows,
    check_size,
    cluster_codes,
    listed,
    numbers,
    row_labels,
    weights,
)

CONTROL, TREATED = "control", "treated"  # The arms behind a vector of scores.
MIN_CLUSTERS = 4  # A half must hold two, or there is nothing to rank.
MAX_SCORES = 100_000_000  # Units x arms.


def unpack(scores: Any, sample_weight: Any, clusters: Any) -> tuple[Any, Any, Any]:
    """Scores, weights and clusters: as given, or else those of a fitted estimator."""
    if not is_estimator(scores):
        return scores, sample_weight, clusters
    check_is_fitted(scores)
    if not hasattr(scores, "scores_"):
        raise TypeError(
            f"{type(scores).__name__} has no doubly robust scores. Give `scores` a fitted causal "
            "forest or the result of `aipw_scores`."
        )
    if sample_weight is None:
        sample_weight = getattr(scores, "sample_weight_", None)
    if hasattr(scores, "check_overlap"):
        n = check_rows(fitted=scores.rows_, sample_weight=sample_weight)
        scores.check_overlap(weights(sample_weight, n))
    clusters = getattr(scores, "clusters_", None) if clusters is None else clusters
    return scores.scores_, sample_weight, clusters


def is_estimator(value: Any) -> bool:
    return callable(getattr(value, "fit", None))  # A table may have a column of that name.


def rows_of(scores: Any) -> Any:
    """The rows that an estimator was fitted on, for `check_rows`; None for bare scores."""
    return getattr(scores, "rows_", None) if is_estimator(scores) else None


def control_of(scores: Any) -> Any:
    """The name of the arm that these scores are measured from, or None if they do not say."""
    if is_estimator(scores):
        control = getattr(scores, "control_", None)
        return CONTROL if control is None else control
    return CONTROL if np.ndim(scores) == 1 else getattr(scores, "attrs", {}).get("control")


def one_arm(values: Any, arm: Any, name: str = "scores") -> Any:
    """The column of `arm`, from a table with a column per arm. A single column needs no name."""
    table = as_pandas(values)
    if not isinstance(table, pd.DataFrame):
        if arm is None:
            return values
        raise ValueError(f"arm={arm!r} was given, but {name} has no named arms. Leave it out.")
    if arm is None and table.shape[1] == 1:
        return table.iloc[:, 0]
    if arm is None or arm not in table:
        raise ValueError(
            f"RATE grades one arm against the control, and {name} has "
            f"{listed(map(repr, table))}. Name one of them with arm=, or grade them all at once "
            "with gi.qini_curve or gi.policy_value."
        )
    return table[arm]


def resampling_units(clusters: Any, used: np.ndarray) -> np.ndarray:
    """Codes 0..k-1 for the clusters of the units in use."""
    codes = cluster_codes(clusters, len(used))[used]
    present = np.bincount(codes) > 0
    if (count := present.sum()) < MIN_CLUSTERS:
        what = "units" if clusters is None else "clusters"
        raise ValueError(
            f"Standard errors need at least {MIN_CLUSTERS} {what} of positive weight, and there "
            f"are {count}."
        )
    return (np.cumsum(present) - 1)[codes]


def arm_table(values: Any, name: str, arms: pd.Index | None = None) -> pd.DataFrame:
    """Finite floats with a column per arm. Given `arms`, a DataFrame is matched to them by name.

    Otherwise a vector is the arm "treated", and an array's arms are 0, 1, ...
    """
    values = as_pandas(values)
    if np.ndim(values) not in (1, 2) or 0 in np.shape(values):
        raise ValueError(
            f"{name} needs a row per unit and a column per arm; its shape is {np.shape(values)}."
        )
    is_named = isinstance(values, pd.DataFrame)
    if np.ndim(values) == 1:
        table = pd.DataFrame({TREATED: numbers(values, name)}, row_labels(values))
    else:
        table = values if is_named else pd.DataFrame(np.asarray(values), copy=False)
    check_size(table.size, MAX_SCORES, f"values in {name} (units x arms)")
    if table.columns.has_duplicates:
        repeated = listed(table.columns[table.columns.duplicated()].unique())
        raise ValueError(f"{name} has more than one column named {repeated}. Rename them.")
    if arms is not None and is_named:
        check_same_arms(table.columns, arms, name)
        table = table.reindex(columns=arms)
    elif arms is not None:
        if table.shape[1] != len(arms):
            raise ValueError(
                f"{name} has {table.shape[1]} values for a unit, but there are {len(arms)} arms: "
                f"{listed(arms)}. Give one for each, by name."
            )
        table = table.set_axis(arms, axis=1)
    if (table.dtypes == "float64").all() and np.isfinite(table.to_numpy()).all():
        return table
    columns = [numbers(column, f"{name}[{arm!r}]") for arm, column in table.items()]
    return pd.DataFrame(np.column_stack(columns), table.index, table.columns)


def check_same_arms(found: pd.Index, arms: pd.Index, name: str) -> None:
    if set(found) != set(arms):
        raise ValueError(
            f"{name} has the arms {listed(map(repr, found))}, but the scores have "
            f"{listed(map(repr, arms))}. Arms are matched by name, so give the same ones."
        )


def cost_table(cost: Any, arms: pd.Index, control: Any = None) -> pd.DataFrame:
    """Costs as one row for everyone, or a row per unit. A free `control` may be left in or out."""
    cost = as_pandas(cost)
    if isinstance(cost, pd.Series) and len(cost) <= len(arms) + 1 and cost.index.isin(arms).any():
        cost = cost.to_frame().T.infer_objects()
    elif isinstance(cost, Mapping):
        for_all = all(np.ndim(value) == 0 for value in cost.values())
        cost = pd.DataFrame(dict(cost), index=[0] if for_all else None)
    elif np.ndim(cost) == 0:
        cost = [[0.0 if arm == control else cost for arm in arms]]
    elif np.ndim(cost) == 1 and len(arms) > 1:
        if isinstance(cost, pd.Series) and not isinstance(cost.index, pd.RangeIndex):
            check_same_arms(cost.index, arms, "cost")
        cost = [list(cost)]
    if isinstance(cost, pd.DataFrame) and control is not None:
        if control in arms and control not in cost:
            cost = cost.reindex(columns=[*cost, control], fill_value=0.0)
        elif control not in arms and control in cost and not cost[control].any():
            cost = cost.drop(columns=control)
    return arm_table(cost, "cost", arms)


def net_rewards(rewards: Any, name: str, cost: Any, control: Any) -> pd.DataFrame:
    """A column per action, less its cost. A `control` without a column comes first, with 0."""
    table = arm_table(rewards, name)
    if cost is not None:
        costs = cost_table(cost, table.columns, control)
        check_rows(**{name: rewards}, cost=costs_by_row(cost, costs))
        if (costs < 0).any(axis=None):
            raise ValueError("cost is negative. Give costs of 0 or more, in the outcome's units.")
        table = table - costs.to_numpy()
    if control is not None and control not in table.columns:
        table = table.reindex(columns=[control, *table], fill_value=0.0)
    return table


def costs_by_row(cost: Any, costs: pd.DataFrame) -> Any:
    """What `check_rows` should see of the costs: nothing, if one row holds for everyone."""
    if len(costs) == 1:
        return None
    return costs.to_numpy() if isinstance(cost, np.ndarray | list) else costs

"""What the analyst gives for each arm: its chance and its cost."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from graphite.analysis.trials.columns import chosen
from graphite.analysis.trials.plan import is_by_arm
from graphite.core.inputs import listed, numbers

ROUNDING = 0.011  # Chances typed as 0.33 may miss 1 by this much.


def arm_chances(
    table: pd.DataFrame, given: pd.Series, arms: list[str], value: Any
) -> pd.DataFrame | None:
    """Each patient's chance of each arm, given that it is one of those compared."""
    if value is None:
        return None
    chances = pd.DataFrame(index=table.index)
    for arm, chance in _by_arm(given, arms, value, "propensity").items():
        if not isinstance(chance, str | Real):
            raise ValueError("propensity must be a number, a column's name, or a dict of those.")
        is_column = isinstance(chance, str)
        chances[arm] = numbers(table[chance], f"Column {chance!r}") if is_column else chance
    if arms[0] not in chances:
        chances[arms[0]] = 1 - chances.sum(axis=1)
    total, lacks_arms = chances.sum(axis=1), is_by_arm(value) and len(value) > len(arms)
    if (chances < 0).any(axis=None) or total.max() > 1 + ROUNDING:
        raise ValueError(
            "propensity must be chances between 0 and 1 that leave some for the control. With "
            "many arms, give a dict with each arm's chance."
        )
    if total.min() < 1 - ROUNDING and not lacks_arms:
        raise ValueError(f"The chances in propensity add up to {total.min():.3g}, and not to 1.")
    return chances[arms].div(total, axis=0)


def arm_costs(given: pd.Series, arms: list[str], value: Any) -> pd.Series:
    costs = {arms[0]: 0} | _by_arm(given, arms, value, "cost")
    if not all(isinstance(cost, Real) and np.isfinite(float(cost)) for cost in costs.values()):
        raise ValueError(f"cost must be a number, or a dict with one for each arm, not {value!r}.")
    return pd.Series(costs, arms, float) - costs[arms[0]]


def _by_arm(given: pd.Series, arms: list[str], value: Any, parameter: str) -> dict[str, Any]:
    """A dict's entries for the arms in use, or one value for every arm but the control."""
    if not is_by_arm(value):
        return dict.fromkeys(arms[1:], value)
    found = {}
    for key, entry in value.items():
        try:
            found[chosen(given, key, parameter)[0]] = entry
        except ValueError:
            continue  # An arm that is left out. A mistyped one is missed below.
    if missed := [arm for arm in arms[1:] if arm not in found]:
        raise ValueError(
            f"{parameter} has nothing for the arm {listed(map(repr, missed))}. Its keys are "
            f"{listed(map(repr, value))}, and the arms are {listed(map(repr, arms))}."
        )
    if arms[0] not in found and len(found) < len(value):
        raise ValueError(
            f"{parameter} has a key that is no arm. Give the control, {arms[0]!r}, too."
        )
    return found

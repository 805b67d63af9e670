"""Recognising a rule that was learned from the very outcomes that would grade it.

An estimator's effects for its own rows are out of bag, which is not enough: each depends on the
other rows' outcomes, so that a null study shows a significant harm about one time in five.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from graphite.evaluation.scores import is_estimator
from graphite.inference.provenance import traced_effects

CLOSE_CALL = 0.05  # Of the mean margin between a unit's two best arms.
MIN_UNITS = 12  # Fewer could be in the same order by chance.


def own_effects(scores: Any) -> np.ndarray | None:
    """The (units, arms) effects that the source of these scores predicts for the same units."""
    if is_estimator(scores):
        own = getattr(scores, "oob_effects_", None)
        return None if own is None else _as_columns(own)
    traced = [own for own in map(traced_effects, _as_columns(scores).T) if own is not None]
    return np.column_stack(traced) if traced else None


def refuse_own_order(
    rules: Iterable[np.ndarray], own: np.ndarray | None, name: str, remedy: str
) -> None:
    """A coarser rule may be a marker that the model merely found, so only the same order counts."""
    if own is None or len(own) < MIN_UNITS:
        return
    sample = slice(None, None, 1 + len(own) // 10_000)
    for rule in rules:
        for effect in own[sample].T:
            order = np.argsort(effect)
            rises, steps = (np.sign(np.diff(v[order])) for v in (effect, rule[sample]))
            if rises.any() and (np.array_equal(steps, rises) or np.array_equal(-steps, rises)):
                raise _refusal(name, remedy)


def refuse_own_choice(
    chosen: np.ndarray, own: np.ndarray | None, costs: np.ndarray, name: str, remedy: str
) -> None:
    """Refuse the choice of each unit's best arm by `own`, with the control, or without it.

    A marker that the model merely found splits the units alike, but leaves no close call.
    """
    if own is None or len(own) < MIN_UNITS:
        return
    nets = [own, own - costs] if costs.shape[1] == own.shape[1] else [own]
    for net in [*nets, *(np.column_stack([np.zeros(len(own)), net]) for net in nets)]:
        best = pd.factorize(net.argmax(axis=1))[0]
        if best.any() and np.array_equal(best, pd.factorize(chosen)[0]):
            margin = np.diff(np.sort(net, axis=1)[:, -2:])
            if margin.min() < CLOSE_CALL * margin.mean():
                raise _refusal(name, remedy)


def _as_columns(values: Any) -> np.ndarray:
    return np.asarray(values, float).reshape(len(values), -1)


def _refusal(name: str, remedy: str) -> ValueError:
    return ValueError(
        f"{name} follows this model's own predictions for its training units. They were learned "
        f"from the outcomes that would grade them. {remedy}"
    )

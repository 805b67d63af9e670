"""Recognising a rule that was learned from the very outcomes that would grade it.

An estimator's effects for its own rows are out of bag, which is not enough: each depends on the
other rows' outcomes, so that a null study shows a significant harm about one time in five.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from graphite.inference.provenance import Source, sources_of

CLOSE_CALL = 0.05  # Of the mean margin between a unit's two best arms.
MIN_UNITS = 12  # Fewer could be in the same order by chance,
MAX_UNITS = 10_000  # and more would only take longer.


class OwnOrder(NamedTuple):
    """A rule that follows an estimator's effects of one arm."""

    source: Source
    arm: int  # a column of its effects
    sign: int  # -1 if the order is reversed


def own_orders(scores: np.ndarray, rules: np.ndarray, used: np.ndarray) -> dict[int, OwnOrder]:
    """Those of `rules` (rules, n) that are in the order of the effects behind one arm's `scores`.

    A coarser rule may be a marker that the model merely found, so only the same order counts.
    """
    found: dict[int, OwnOrder] = {}
    rows = np.flatnonzero(used)[:: 1 + used.sum() // MAX_UNITS]
    sources = list(sources_of(scores)) if used.sum() >= MIN_UNITS else []
    for source in sorted(sources, key=lambda s: s.arguments is not None):  # The last one counts.
        for arm, effect in enumerate(source.effects.T):
            order = rows[np.argsort(effect[rows])]
            rises, steps = np.sign(np.diff(effect[order])), np.sign(np.diff(rules[:, order]))
            for sign in (1, -1) if rises.any() else ():
                alike = np.flatnonzero((steps == sign * rises).all(axis=1))
                found |= dict.fromkeys(alike.tolist(), OwnOrder(source, arm, sign))
    return found


def refuse_own_choice(
    scores: np.ndarray,
    chosen: np.ndarray,
    costs: np.ndarray,
    used: np.ndarray,
    name: str,
    remedy: str,
) -> None:
    """Refuse `chosen`, of the units in use, if it is the best arm by the effects behind `scores`.

    That may be with or without the costs, and the control. A marker that the model merely found
    splits the units alike, but leaves no close call. A model's `scores` (n, arms) are refused as
    effects too: each unit's highest is mostly noise.
    """
    effects = [s.effects for s in sources_of(scores[:, -1])] if used.sum() >= MIN_UNITS else []
    for own in [*effects, scores] if effects else []:
        nets = [own[used], (own - costs)[used]] if costs.shape == own.shape else [own[used]]
        for net in [*nets, *(np.pad(net, [(0, 0), (1, 0)]) for net in nets)]:
            best = pd.factorize(net.argmax(axis=1))[0]
            if best.any() and np.array_equal(best, pd.factorize(chosen)[0]):
                margin = np.diff(np.sort(net, axis=1)[:, -2:])
                if margin.min() < CLOSE_CALL * margin.mean():
                    raise refusal(name, remedy)


def refusal(name: str, remedy: str) -> ValueError:
    return ValueError(
        f"{name} follows a model's own predictions or scores for its training units. They were "
        f"learned from the outcomes that would grade them. {remedy}"
    )

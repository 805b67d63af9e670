"""Which estimator some scores came from, so that they never grade its own predictions.

Plain numbers carry no label, and nothing in them shows that a rule was learned from the same
outcomes. But scores are as good as fingerprints, so they are looked up among those of the
estimators that are still in memory.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

SAME_NOISE = 0.7  # The correlation past which scores come from the same outcomes.
T = TypeVar("T")


@cache
def _alive() -> WeakValueDictionary[int, Any]:
    """Behind a function, so that a task's digest does not depend on what is in memory."""
    return WeakValueDictionary()


def remember(estimator: T) -> T:
    _alive()[id(estimator)] = estimator
    return estimator


def own_effects(scores: np.ndarray) -> Iterator[np.ndarray]:
    """The (units, arms) out-of-bag effects of each estimator that saw the outcomes behind `scores`.

    `scores` (n,) are one arm's: its own, for any units in any order, or another model's for all.
    """
    for reference in _alive().valuerefs():
        fitted = getattr(reference(), "__dict__", {})
        if "scores_" not in fitted:
            continue
        known, effects = (
            np.atleast_2d(np.asarray(fitted[k]).T) for k in ("scores_", "oob_effects_")
        )
        for column, effect in zip(known, effects, strict=True):
            if (rows := _rows_behind(scores, column, effect)) is not None:
                yield effects.T[rows]
                break


def _rows_behind(scores: np.ndarray, known: np.ndarray, effects: np.ndarray) -> np.ndarray | None:
    if len(scores) == len(known):
        with np.errstate(all="ignore"):
            same_noise = np.corrcoef(scores, known - effects)[0, 1] > SAME_NOISE
        if same_noise or np.array_equal(known, scores):
            return np.arange(len(known))
    if (known == scores[0]).any():
        values, first = np.unique(known, return_index=True)
        if (found := pd.Index(values).get_indexer(scores)).min() >= 0:
            return first[found]
    return None

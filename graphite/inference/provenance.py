"""Which estimator some scores came from, so that they never grade its own predictions.

Plain numbers carry no label, and nothing in them shows that a rule was learned from the same
outcomes. But scores are as good as fingerprints, so they are looked up among those of the
estimators that are still in memory. What each was fitted on is kept here and not on it, so that
no saved or pickled model holds the data.
"""

from collections.abc import Iterator
from copy import copy
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from graphite.inference.design import Design
from graphite.inference.outcomes import Outcome

SAME_NOISE = 0.7  # The correlation past which scores come from the same outcomes.


class FitArguments(NamedTuple):
    """A call of `fit`."""

    data: tuple[Any, ...]  # X first
    options: dict[str, Any]


class Source(NamedTuple):
    """An estimator that saw the outcomes behind some scores."""

    estimator: Any
    arguments: FitArguments | None  # None if it was loaded or copied
    rows: np.ndarray  # each score's place among its training units
    effects: np.ndarray  # (scores, arms), out of bag


@cache
def _alive() -> WeakKeyDictionary[Any, FitArguments | None]:
    """Behind a function, so that a task's digest does not depend on what is in memory."""
    return WeakKeyDictionary()


def remember[T](estimator: T, arguments: FitArguments | None = None) -> T:
    _alive()[estimator] = arguments
    return estimator


def arguments_of(X: Any, design: Design, outcome: Outcome, has_clusters: bool) -> FitArguments:
    """A fit's arguments, in forms that can be cut by row and that a user's edits do not reach."""
    arms, chances = design.arms, design.chances
    treatment: Any = arms.codes
    propensity: Any = None if chances is None else chances[:, 1]
    if arms.control is not None:
        treatment = pd.Series(pd.Categorical.from_codes(arms.codes, arms.names), design.rows)
        propensity = None if chances is None else pd.DataFrame(chances, design.rows, arms.names)
    options = {"control": arms.control, "propensity": propensity, "sample_weight": design.weights}
    options["clusters"] = design.clusters if has_clusters else None
    return FitArguments((copy(X), treatment, *map(copy, outcome.columns)), options)


def sources_of(scores: np.ndarray) -> Iterator[Source]:
    """`scores` (n,) are an estimator's own, for any units in any order, or another's for all."""
    for reference in _alive().keyrefs():
        estimator = reference()
        fitted = getattr(estimator, "__dict__", {})
        if "scores_" not in fitted:
            continue
        known, effects = (
            np.atleast_2d(np.asarray(fitted[k]).T) for k in ("scores_", "oob_effects_")
        )
        for column, effect in zip(known, effects, strict=True):
            if (rows := _rows_behind(scores, column, effect)) is not None:
                yield Source(estimator, _alive()[estimator], rows, effects.T[rows])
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

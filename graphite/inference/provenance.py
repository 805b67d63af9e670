"""Which estimator some scores came from, so that they never grade its own predictions.

Plain numbers carry no label, and nothing in them shows that a rule was learned from the same
outcomes. But scores are as good as fingerprints, so they are looked up among those of the
estimators that are still in memory.
"""

from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

T = TypeVar("T")
_alive: WeakValueDictionary[int, Any] = WeakValueDictionary()


def remember(estimator: T) -> T:
    _alive[id(estimator)] = estimator
    return estimator


def traced_effects(scores: np.ndarray) -> np.ndarray | None:
    """The out-of-bag effects behind one arm's scores (n,), of any units in any order; or None."""
    for reference in _alive.valuerefs():
        fitted = getattr(reference(), "__dict__", {})
        if "scores_" not in fitted:
            continue
        tables = (np.atleast_2d(np.asarray(fitted[name]).T) for name in ("scores_", "oob_effects_"))
        for known, effects in zip(*tables, strict=True):
            if np.array_equal(known, scores):
                return effects
            if (known == scores[0]).any():
                found = pd.Series(effects, known).groupby(level=0).first().reindex(scores)
                if found.notna().all():
                    return found.to_numpy()
    return None

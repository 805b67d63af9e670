"""Rules that are learned fold by fold, each on the folds before the one that it is graded on.

No fold informs an earlier fold's rule, so their grades are uncorrelated. Plain cross-validation
lacks that, and its intervals are too narrow where effects are weak.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphite.core.progress import progress_bar
from graphite.evaluation.folds import fit_copy, take, with_categories
from graphite.inference.provenance import FitArguments

N_FOLDS = 5


def predict_in_sequence(
    estimator: Any, arguments: FitArguments, fold: np.ndarray, progress: bool = False
) -> Iterator[tuple[np.ndarray, Any]]:
    """Each fold after the first, as a mask, with its predictions. Fold -1 takes no part."""
    X, *outcomes = arguments.data
    X = with_categories(X)
    for k in progress_bar(range(1, fold.max() + 1), "Folds", progress):
        train, test = (fold >= 0) & (fold < k), fold == k
        try:
            rule = fit_copy(estimator, train, X, *outcomes, **arguments.options)
        except ValueError as error:
            error.add_note(
                f"This fit had {train.sum()} of {len(fold)} rows. Fewer folds give more."
            )
            raise
        yield test, rule.predict(take(X, test))


def ranks_in_folds(predicted: np.ndarray, fold: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted mid-ranks from 0 to 1; NaN without a prediction or a weight.

    Each fold has a rule of its own, so only ranks compare across folds.
    """
    scored, ranks = ~np.isnan(predicted) & (weight > 0), np.full(len(predicted), np.nan)
    for k in np.unique(fold[scored]):
        rows = scored & (fold == k)
        level = np.unique(predicted[rows], return_inverse=True)[1]
        mass = np.bincount(level, weight[rows])
        ranks[rows] = ((mass.cumsum() - mass / 2) / mass.sum())[level]
    return ranks

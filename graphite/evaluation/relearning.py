"""Putting held-out ranks in the place of a model's predictions for its own rows.

No wider error would mend those predictions. Leaving a unit out moves its effect against its own
score, by an amount that depends on the covariates and has no bound in standard errors.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from graphite.core.seeding import seeded
from graphite.evaluation.folds import assign_folds
from graphite.evaluation.in_sequence import N_FOLDS, predict_in_sequence, ranks_in_folds
from graphite.evaluation.own_rule import OwnOrder, refusal

REMEDY = "Use gi.sequential_test, or predictions from a model that was fitted on other units."


def held_out_ranks(own: OwnOrder, cluster: np.ndarray, seed: int, name: str) -> np.ndarray:
    """Each graded unit's rank under a copy fitted on earlier folds; NaN in the first fold.

    `cluster` holds the graded units' clusters. Like the model's own, each stays within one fold.
    """
    model, arguments, rows, _ = own.source
    if arguments is None:
        raise refusal(name, f"A loaded or copied model has no data to fit again. {REMEDY}")
    together = _joined(model.clusters_, rows, cluster)
    if together.max() + 1 < N_FOLDS:
        raise refusal(name, f"Its clusters are too few to fill {N_FOLDS} folds. {REMEDY}")
    fold = assign_folds(together, N_FOLDS, np.random.default_rng(seed))
    predicted, learner = np.full(len(fold), np.nan), seeded(model, seed, keep_own=True)
    try:
        # A first fold is small, which costs power but not validity. The full fit has warned.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for test, effects in predict_in_sequence(learner, arguments, fold, model.progress):
                is_by_arm = isinstance(effects, pd.DataFrame)
                predicted[test] = effects[model.arms_[1 + own.arm]] if is_by_arm else effects
    except (KeyError, ValueError) as error:  # KeyError: the first folds lack the arm.
        remedy = f"The study is too small to fit it again on one of {N_FOLDS} folds. {REMEDY}"
        raise refusal(name, remedy) from error
    return ranks_in_folds(own.sign * predicted, fold, model.sample_weight_)[rows]


def _joined(fitted: np.ndarray, rows: np.ndarray, graded: np.ndarray) -> np.ndarray:
    """Codes of groups that split neither the model's clusters nor those of the graded rows."""
    n = fitted.max() + 1
    links = coo_array((np.ones(len(rows)), (fitted[rows], n + graded)), (n + graded.max() + 1,) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][fitted])[0]

"""Other ways to assign treatments, which break GraphGP's assumption, and a floor on the error."""

import numpy as np
import pandas as pd

from graphite.datasets.screens import Screen
from graphite.models.components import principal_axes, project
from graphite.study.protocol import Trial, selection_strength

ASSIGNMENTS = ("covariates", "popularity", "reputation")
PENALTIES = np.logspace(-3, 2, 11)
SPECTRUM_POWERS = (1.0, 1.5, 2.0)


def preference(screen: Screen, assignment: str, seed: int) -> pd.DataFrame:
    """(units, drugs) logits for `draw_trial`, none of which looks at a unit's own outcomes.

    - covariates: each drug is favoured along its own random direction in the leading components.
    - popularity: each drug has a random appeal, the same for all units.
    - reputation: drugs that are stronger on average are favoured, as much as at η = 40.

    The first two have a standard deviation of 1, which is over twice that of ρ y at η = 40.
    """
    if assignment not in ASSIGNMENTS:
        raise ValueError(f"assignment must be one of {ASSIGNMENTS}, but it is {assignment!r}.")
    rng, outcomes = np.random.default_rng(seed), screen.outcomes
    if assignment == "covariates":
        x = _standardised(screen.covariates.loc[outcomes.index], outcomes.index)
        scores = project(x, principal_axes(x, 5))
        logits = scores @ rng.standard_normal((scores.shape[1], outcomes.shape[1]))
        logits /= logits.std() or 1.0
    elif assignment == "popularity":
        logits = rng.standard_normal(outcomes.shape[1])
    else:
        logits = selection_strength(outcomes, 40) * outcomes.mean().to_numpy()
    return pd.DataFrame(logits + np.zeros(outcomes.shape), outcomes.index, outcomes.columns)


def all_pairs_floor(screen: Screen, trial: Trial) -> pd.DataFrame:
    """Test predictions of kernel ridge that sees every measured pair of the training units.

    It is no rival: it shows what the covariates allow. Each drug has its own regression on the
    units measured with it. All share the kernel and penalty that do best on the validation units.
    """
    train, validation, test = trial.train.X.index, trial.validation.X.index, trial.test.outcomes
    y = screen.outcomes.loc[train, test.columns].to_numpy()
    truth = screen.outcomes.loc[validation, test.columns].to_numpy()
    x = _standardised(screen.covariates, train)
    held_out = x[screen.covariates.index.get_indexer(validation.append(test.index))]
    left, spread, right = np.linalg.svd(x[screen.covariates.index.get_indexer(train)], False)
    left, right, spread = (a[spread > 1e-8 * spread[0]] for a in (left.T, right, spread))
    scores = held_out @ right.T / spread

    means = np.nanmean(y, axis=0)
    fits = []
    for power in SPECTRUM_POWERS:
        variances = spread**power / np.sum(spread**power) * len(y)
        for penalty in PENALTIES:
            shrinkage = variances / (variances + penalty)
            filled = _fill_in(y - means, left.T * shrinkage @ left)
            fits.append(means + scores * shrinkage @ (left @ filled))
    best = min(fits, key=lambda fit: np.nanmean((fit[: len(truth)] - truth) ** 2))
    return pd.DataFrame(best[len(truth) :], test.index, test.columns)


def _fill_in(y: np.ndarray, hat: np.ndarray) -> np.ndarray:
    """Put in each gap the fit's own value, which is the same as leaving that row out of the fit."""
    filled = np.nan_to_num(y)
    for column, gaps in zip(filled.T, np.isnan(y).T, strict=True):
        rows = hat[gaps]
        column[gaps] = np.linalg.solve(np.eye(len(rows)) - rows[:, gaps], rows @ column)
    return filled


def _standardised(covariates: pd.DataFrame, units: pd.Index) -> np.ndarray:
    known = covariates.loc[units]
    return ((covariates - known.mean()) / known.std().replace(0, 1)).to_numpy()

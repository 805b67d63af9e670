"""Scores of a (units, treatments) table of predictions, over the pairs that were measured."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from graphite.core.inputs import as_pandas


def rmse(truth: Any, predicted: Any) -> float:
    """Eq. 9: the root mean squared error."""
    truth, predicted = _matched(truth, predicted)
    errors = (truth - predicted)[~np.isnan(truth)]
    return float(np.sqrt(np.mean(errors**2))) if errors.size else np.nan


def concordance(truth: Any, predicted: Any) -> float:
    """Eq. 10 and 11: a unit's share of treatment pairs put in the right order, averaged over units.

    A tie in the predictions counts a half. Units with no two different outcomes are left out.
    """
    shares = []
    for y, f in zip(*_matched(truth, predicted), strict=True):
        agreement, pairs = _agreement(y[~np.isnan(y)], f[~np.isnan(y)])
        if pairs:
            shares.append(0.5 + 0.5 * agreement / pairs)
    return float(np.mean(shares)) if shares else np.nan


def regret(truth: Any, predicted: Any) -> float:
    """What a unit loses, on average, by taking its predicted best treatment instead of its best.

    Treatments that tie for first place are equally likely to be taken.
    """
    truth, predicted = _matched(truth, predicted)
    keep = ~np.isnan(truth).all(axis=1)
    truth, predicted = truth[keep], np.where(np.isnan(truth), -np.inf, predicted)[keep]
    chosen = predicted == predicted.max(axis=1, keepdims=True)
    losses = np.nanmax(truth, axis=1) - np.mean(truth, axis=1, where=chosen)
    return float(losses.mean()) if losses.size else np.nan


def normalised_scores(truth: Any, predicted: Any, train: Any) -> dict[str, float]:
    """R² and Pearson's r of what is left once the drug's and the unit's means are taken out.

    The means come from `train`, a table like `truth` of the outcomes that the model learned from.
    They are what a model can score without knowing who benefits from what (DrEval's normalisation).
    """
    if isinstance(train, pd.DataFrame) and isinstance(truth, pd.DataFrame):
        train = train.reindex_like(truth)
    (truth, predicted), known = _matched(truth, predicted), np.asarray(train, float)
    if known.shape != truth.shape or np.isnan(known).all():
        raise ValueError("train must have the units and treatments of truth, and some outcomes.")
    effects = pd.DataFrame(known - np.nanmean(known))
    of_drugs, of_units = (effects.mean(axis=axis).fillna(0).to_numpy() for axis in (0, 1))
    naive, scored = np.nanmean(known) + of_drugs + of_units[:, None], ~np.isnan(truth)
    y, f = (truth - naive)[scored], (predicted - naive)[scored]
    r = np.corrcoef(y, f)[0, 1] if np.ptp(f) > 1e-9 * np.ptp(y) else 0.0
    return {"r2": float(1 - np.mean((y - f) ** 2) / y.var()), "r": float(r)}


def _untied_pairs(values: np.ndarray) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(len(values) ** 2 - counts @ counts) / 2


def _agreement(y: np.ndarray, f: np.ndarray) -> tuple[float, float]:
    """Concordant less discordant pairs, and the pairs that differ in y."""
    if len(y) <= 200:  # counting them all is quickest while they are few
        higher, put_higher = y[:, None] > y, f[:, None] > f
        right, wrong = (np.count_nonzero(higher & order) for order in (put_higher, put_higher.T))
        return float(right - wrong), float(np.count_nonzero(higher))
    pairs = _untied_pairs(y)
    scale = np.sqrt(pairs * _untied_pairs(f))
    return kendalltau(y, f).statistic * scale if scale else 0.0, pairs


def _matched(truth: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray]:
    have_rows = isinstance(truth, pd.DataFrame) and isinstance(predicted, pd.DataFrame)
    truth, predicted = as_pandas(truth), as_pandas(predicted)
    if isinstance(truth, pd.DataFrame) and isinstance(predicted, pd.DataFrame):
        predicted = predicted.reindex(truth.index if have_rows else None, columns=truth.columns)
    truth, predicted = np.asarray(truth, float), np.asarray(predicted, float)
    if truth.ndim != 2 or truth.shape != predicted.shape:
        raise ValueError(
            "truth and predicted must both be (units, treatments), "
            f"but they are {truth.shape} and {predicted.shape}."
        )
    if np.isinf(truth).any() or not np.isfinite(predicted[~np.isnan(truth)]).all():
        raise ValueError("Every measured pair needs a finite outcome and a finite prediction.")
    return truth, predicted

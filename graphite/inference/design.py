"""Designs that the data deny: a wrong propensity, the arm as a covariate, repeated rows.

Each check allows for clusters, and refuses sound data about once in a million times.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, gammaln, rel_entr

from graphite.core.covariates import row_keys
from graphite.core.inputs import listed

BY_CHANCE = 1e-6
MIN_KINDS = 25  # of row: that each occurs an even number of times is then beyond chance


class Design(NamedTuple):
    """A study as given to `fit`, without its outcomes."""

    x: np.ndarray
    columns: list[str]  # the user's column behind each of x's
    rows: pd.Index
    treated: np.ndarray
    weights: np.ndarray
    clusters: np.ndarray

    def check(self, outcomes: list[np.ndarray], propensity: np.ndarray | None) -> None:
        used = self.weights > 0
        kept = Design(self.x[used], self.columns, *(values[used] for values in self[2:]))
        _check_separation(kept)
        _check_repeats(kept, np.column_stack(outcomes)[used])
        if propensity is not None:
            _check_propensity(kept, propensity[used])

    @property
    def assigned_by_cluster(self) -> bool:
        treated = np.bincount(self.clusters, self.treated)
        return bool(np.all((treated == 0) | (treated == np.bincount(self.clusters))))


def _check_separation(design: Design) -> None:
    """Refuse a column whose values in one arm all lie beyond those in the other."""
    units = design.clusters if design.assigned_by_cluster else np.arange(len(design.x))
    counts = np.array([len(np.unique(units[design.treated == arm])) for arm in (0, 1)])
    log_orders = gammaln(counts.sum() + 1) - gammaln(counts + 1).sum()
    if np.log(2 * len(design.columns)) - log_orders > np.log(BY_CHANCE):
        return
    arms = [np.nan_to_num(design.x[design.treated == arm], nan=-np.inf) for arm in (0, 1)]
    separates = (arms[0].max(0) < arms[1].min(0)) | (arms[1].max(0) < arms[0].min(0))
    if separates.any():
        names = listed(dict.fromkeys(np.array(design.columns)[separates]))
        raise ValueError(
            f"X's column {names} tells each unit's arm without fail, so the arms have no overlap. "
            "If it is the arm itself, an id, or something measured after treatment, take it out "
            "of X. If it decided who was treated, these data cannot show the effect."
        )


def _check_propensity(design: Design, propensity: np.ndarray) -> None:
    """Sampling weights may depend on the arm, so the chance may hold with or without them."""
    even = np.ones(len(propensity))
    complaint = _denial(design, propensity, even)
    if complaint and _denial(design, propensity, design.weights / design.weights.mean()):
        raise ValueError(
            f"{complaint} Give the true chance of treatment (one for each unit, if it varied), "
            "or leave propensity out to have it estimated. If whole groups were assigned "
            "together, name them as clusters."
        )


def _denial(design: Design, propensity: np.ndarray, weights: np.ndarray) -> str | None:
    """What is wrong, if the treated are too many or too few: overall, or along some column."""
    surprise = weights * (design.treated - propensity)
    variance = _variance_of_sum(design, surprise, weights * np.sqrt(propensity * (1 - propensity)))
    stated, found = (np.average(v, weights=weights) for v in (propensity, design.treated))
    n_effective = weights.sum() ** 2 * stated * (1 - stated) / variance
    divergence = rel_entr(found, stated) + rel_entr(1 - found, 1 - stated)
    if 2 * np.exp(-n_effective * divergence) < BY_CHANCE:  # Chernoff's bound
        return f"propensity says that {stated:.1%} are treated, but {found:.1%} are."

    surprise = surprise - weights * surprise.sum() / weights.sum()
    drifts = np.array([_largest_drift(column, surprise) for column in [*design.x.T, propensity]])
    if 2 * len(drifts) * np.exp(-2 * drifts.max() ** 2 / variance) > BY_CHANCE:  # Kolmogorov's
        return None
    if drifts.argmax() == len(design.columns):
        return "propensity's high and low values do not match who was treated."
    return (
        f"X's column {design.columns[drifts.argmax()]} predicts who was treated, which propensity "
        "says that it cannot. If it is an id or was measured after assignment, take it out of X."
    )


def _variance_of_sum(design: Design, surprise: np.ndarray, std: np.ndarray) -> float:
    if design.assigned_by_cluster:
        return float(np.sum(np.bincount(design.clusters, std) ** 2))
    between = np.sum(np.bincount(design.clusters, surprise - surprise.mean()) ** 2)
    return float(max(std @ std, between))


def _largest_drift(column: np.ndarray, surprise: np.ndarray) -> float:
    """The largest running sum of the surprises, taken in the order of the column."""
    return float(
        np.abs(np.bincount(np.unique(column, return_inverse=True)[1], surprise).cumsum()).max()
    )


def _check_repeats(design: Design, outcomes: np.ndarray) -> None:
    """Refuse copies of whole rows in different clusters, which would pass for new evidence."""
    parts = {"x": row_keys(design.x), "arm": design.treated, "y": row_keys(outcomes)}
    table = pd.DataFrame(parts | {"cluster": design.clusters}).drop_duplicates()[list(parts)]
    repeated = table[table.duplicated(keep=False)]
    if repeated.empty:
        return
    counts = table.value_counts().to_numpy()
    all_multiplied = len(counts) >= MIN_KINDS and np.gcd.reduce(counts) > 1
    if all_multiplied or _twins_agree(table, "x") or _twins_agree(table, "y"):
        first = repeated.index[(repeated == repeated.iloc[0]).all(axis=1)]
        raise ValueError(
            f"{len(table) - len(counts):,} rows repeat another row's covariates, arm and outcome, "
            f"far more than chance allows: rows {listed(design.rows[first])}, for example. If a "
            "join made these copies, drop them. If they are several records of one unit, pass "
            "each row's unit as clusters."
        )


def _twins_agree(table: pd.DataFrame, part: str) -> bool:
    """Whether rows that share this part nearly always share the rest too.

    Discrete covariates give copies by chance, but then also rows that differ in arm or outcome.
    The fourth root allows for covariates that predict both strongly.
    """
    distinct = table.drop_duplicates()
    agreement = np.sum(distinct.drop(columns=part).value_counts(normalize=True) ** 2) ** 0.25
    shared, mixed = ((rows[part].value_counts() > 1).sum() for rows in (table, distinct))
    return bool(bdtr(mixed, shared, 1 - agreement) < BY_CHANCE)

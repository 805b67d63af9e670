"""Designs that the data deny: a wrong propensity, the arm as a covariate, repeated rows.

Each check allows for clusters, and refuses sound data about once in a million times.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, betaln, rel_entr

from graphite.core.covariates import row_keys
from graphite.core.inputs import listed
from graphite.inference.arms import Arms

BY_CHANCE = 1e-6
MIN_KINDS = 25  # of row: that each occurs an even number of times is then beyond chance


class Design(NamedTuple):
    """A study as given to `fit`, without its outcomes."""

    x: np.ndarray
    columns: list[str]  # the user's column behind each of x's
    rows: pd.Index
    arms: Arms
    weights: np.ndarray
    clusters: np.ndarray
    chances: np.ndarray | None  # (units, arms), if they are known

    def check(self, outcomes: list[np.ndarray]) -> None:
        used = self.weights > 0
        kept = Design(
            self.x[used],
            self.columns,
            self.rows[used],
            self.arms._replace(codes=self.arms.codes[used]),
            self.weights[used],
            self.clusters[used],
            None,
        )
        _check_separation(kept)
        _check_repeats(kept, np.column_stack(outcomes)[used])
        if self.chances is not None:
            _check_chances(kept, self.chances[used])

    @property
    def assigned_by_cluster(self) -> bool:
        arm_of = np.zeros(self.clusters.max() + 1, int)
        arm_of[self.clusters] = self.arms.codes
        return np.array_equal(arm_of[self.clusters], self.arms.codes)


def _check_separation(design: Design) -> None:
    """Refuse a column whose values in one arm all lie beyond those in another."""
    units = design.clusters if design.assigned_by_cluster else np.arange(len(design.x))
    counts, lowest, highest = [], [], []
    for in_arm in design.arms.indicators.T:
        values = np.nan_to_num(design.x[in_arm], nan=-np.inf)
        counts.append(len(np.unique(units[in_arm])))
        lowest.append(values.min(0))
        highest.append(values.max(0))
    pairs = list(combinations(range(len(counts)), 2))
    for a, b in pairs:
        log_orders = -betaln(counts[a] + 1, counts[b] + 1) - np.log(counts[a] + counts[b] + 1)
        if np.log(2 * len(design.columns) * len(pairs)) - log_orders > np.log(BY_CHANCE):
            continue
        separates = (highest[a] < lowest[b]) | (highest[b] < lowest[a])
        if separates.any():
            names = listed(dict.fromkeys(np.array(design.columns)[separates]))
            raise ValueError(
                f"X's column {names} tells {design.arms.spoken(a)} from {design.arms.spoken(b)} "
                "without fail, so they have no overlap. If it is the arm itself, an id, or "
                "something measured after treatment, take it out of X. If it decided who was "
                "treated, these data cannot show the effect."
            )


def _check_chances(design: Design, chances: np.ndarray) -> None:
    """Sampling weights may depend on the arm, so the chances may hold with or without them."""
    complaint = _denial(design, chances, np.ones(len(chances)))
    if complaint and _denial(design, chances, design.weights / design.weights.mean()):
        raise ValueError(
            f"{complaint} Give the true chance of treatment (one for each unit, if it varied), "
            "or leave propensity out to have it estimated. If whole groups were assigned "
            "together, name them as clusters."
        )


def _denial(design: Design, chances: np.ndarray, weights: np.ndarray) -> str | None:
    """What is wrong, if an arm's units are too many or too few: overall, or along some column."""
    tested = range(chances.shape[1]) if chances.shape[1] > 2 else [1]  # two arms mirror each other
    level, orders = BY_CHANCE / len(tested), [_order(column) for column in design.x.T]
    for arm in tested:
        in_arm, e = design.arms.codes == arm, chances[:, arm]
        there = "treated" if design.arms.control is None else f"in {design.arms.spoken(arm)}"
        surprise = weights * (in_arm - e)
        variance = _variance_of_sum(design, surprise, weights * np.sqrt(e * (1 - e)))
        stated, found = (np.average(v, weights=weights) for v in (e, in_arm))
        n_effective = weights.sum() ** 2 * stated * (1 - stated) / variance
        divergence = rel_entr(found, stated) + rel_entr(1 - found, 1 - stated)
        if 2 * np.exp(-n_effective * divergence) < level:  # Chernoff's bound
            return f"propensity says that {stated:.1%} are {there}, but {found:.1%} are."

        surprise = surprise - weights * surprise.sum() / weights.sum()
        drifts = np.array([_largest_drift(order, surprise) for order in [*orders, _order(e)]])
        if 2 * len(drifts) * np.exp(-2 * drifts.max() ** 2 / variance) > level:  # Kolmogorov's
            continue
        if drifts.argmax() == len(design.columns):
            return f"propensity's high and low values do not match who was {there}."
        return (
            f"X's column {design.columns[drifts.argmax()]} predicts who was {there}, which "
            "propensity says that it cannot. If it is an id or was measured after assignment, "
            "take it out of X."
        )
    return None


def _variance_of_sum(design: Design, surprise: np.ndarray, std: np.ndarray) -> float:
    if design.assigned_by_cluster:
        return float(np.sum(np.bincount(design.clusters, std) ** 2))
    between = np.sum(np.bincount(design.clusters, surprise - surprise.mean()) ** 2)
    return float(max(std @ std, between))


def _order(column: np.ndarray) -> np.ndarray:
    return np.unique(column, return_inverse=True)[1].astype(np.int32)


def _largest_drift(order: np.ndarray, surprise: np.ndarray) -> float:
    """The largest running sum of the surprises, taken in the order of a column."""
    return float(np.abs(np.bincount(order, surprise).cumsum()).max())


def _check_repeats(design: Design, outcomes: np.ndarray) -> None:
    """Refuse copies of whole rows in different clusters, which would pass for new evidence."""
    keys = row_keys(design.x)
    if len(pd.unique(keys)) == len(keys):
        return
    parts = {"x": keys, "arm": design.arms.codes, "y": row_keys(outcomes)}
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

"""Censored times become doubly robust outcomes (Cui, Kosorok, Sverdrup, Wager and Zhu).

Time is cut into slots, with a last slot for all who reach the horizon. A unit's rank is
2 x slot if its outcome is seen and 2 x slot + 1 if it is censored: within a slot, events come
first. One sort by rank then serves both the event curve S and the censoring curve K.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphite.forests.binning import cut_points
from graphite.forests.descent import sum_leaf_rows
from graphite.forests.engine import Rule, Sample, blocks, grow_forest

MAX_SLOTS = 127
MIN_NODE = 15
MIN_UNCENSORED = 0.02  # the floor on K, which caps any one unit's weight at 50


class FollowUp(NamedTuple):
    """What was seen of each unit up to the horizon."""

    ranks: np.ndarray
    outcome: np.ndarray  # f(T), for the units whose outcome is seen
    slot_outcome: np.ndarray  # the typical f(T) of an event in each slot

    @property
    def seen(self) -> np.ndarray:
        return self.ranks % 2 == 0


class Adjusted(NamedTuple):
    """Out-of-bag estimates for each unit."""

    outcome: np.ndarray  # V of `robust_outcomes`
    uncensored_at_exit: np.ndarray  # K(Y-)
    uncensored_at_horizon: np.ndarray  # K(h-)
    by_arm: np.ndarray  # (units, arms): E[f(T) | X, W = arm]


def follow_up(time: np.ndarray, event: np.ndarray, horizon: float, target: str) -> FollowUp:
    """Slot the times. f(T) is min(T, horizon) for "rmst", and otherwise 1{T > horizon}."""
    # An event on the horizon itself costs no time, but it is no survival beyond the horizon.
    survived = (time > horizon) | ((time == horizon) & (~event | (target == "rmst")))
    cuts = cut_points(time[~survived], MAX_SLOTS)
    slots = np.where(survived, len(cuts) + 1, np.searchsorted(cuts, time))
    outcome = np.minimum(time, horizon) if target == "rmst" else survived.astype(float)
    sizes = np.bincount(slots, minlength=len(cuts) + 2).clip(1)
    slot_outcome = np.bincount(slots, outcome, len(sizes)) / sizes
    slot_outcome[-1] = horizon if target == "rmst" else 1
    return FollowUp(2 * slots + ~(survived | event), outcome, slot_outcome)


class HazardForest:
    """An honest log-rank forest for the time to the event or, with `censoring`, to censoring."""

    def __init__(
        self,
        sample: Sample,
        data: FollowUp,
        n_trees: int,
        rng: np.random.Generator,
        censoring: bool,
    ) -> None:
        self.clusters, self.censoring = sample.clusters, int(censoring)
        self.width = 2 * len(data.slot_outcome)

        def weight_by_rank(
            rows: np.ndarray, leaves: np.ndarray, sizes: np.ndarray
        ) -> sparse.sparray:
            shares, ranks = sample.weights[rows] / sizes[leaves], data.ranks[rows].astype(np.int32)
            return sparse.csr_array((shares, (leaves, ranks)), shape=(len(sizes), self.width))

        ends = data.seen != censoring
        rule = Rule(a=ends, b=np.ones(len(ends)), events=ends, ranks=data.ranks, min_node=MIN_NODE)
        self.trees, tables, self.unseen = grow_forest(sample, rule, weight_by_rank, n_trees, rng)
        self.table = sparse.vstack(tables, format="csr")

    def hazard(self, codes: np.ndarray, block: slice) -> np.ndarray:
        """The out-of-bag chance of ending in each slot once in it, for the codes of a block."""
        leaves = self.trees.leaf_of(codes, self.unseen.take(self.clusters[block], axis=1))
        table = self.table
        weight = sum_leaf_rows(leaves, table.indptr, table.indices, table.data, self.width)
        at_risk = weight[:, ::-1].cumsum(axis=1)[:, ::-1]
        ending, at_risk = weight[:, self.censoring :: 2], at_risk[:, self.censoring :: 2]
        return ending / np.where(at_risk > 0, at_risk, 1)


def expected_outcomes(hazard: np.ndarray, slot_outcome: np.ndarray) -> np.ndarray:
    """E[f(T) | T is in slot t or later], (units, slots), from the event hazard of each slot."""
    expected = np.full(hazard.shape[::-1], slot_outcome[-1])
    for t in range(len(slot_outcome) - 2, -1, -1):
        expected[t] = expected[t + 1] + hazard[:, t] * (slot_outcome[t] - expected[t + 1])
    return expected.T


def robust_outcomes(data: FollowUp, expected: np.ndarray, uncensored: np.ndarray) -> np.ndarray:
    """V = [Δ f(Y) + (1 - Δ) Q(Y)] / K(Y-) - Σ_{t < Y} Q(t) [1 / K(t) - 1 / K(t-)].

    Q(t) = E[f(T) | T > t] is the next column of `expected`, and K(t-), the chance of entering
    slot t uncensored, is `uncensored`. The mean of V is E[f(T)] if either one is right.
    """
    units, slots = np.arange(len(expected)), data.ranks // 2
    inverse = 1 / np.maximum(uncensored, MIN_UNCENSORED)
    outcome = np.where(data.seen, data.outcome, expected[units, (data.ranks + 1) // 2])
    passed = np.arange(expected.shape[1] - 1) < slots[:, None]
    correction = np.sum(expected[:, 1:] * np.diff(inverse, axis=1), axis=1, where=passed)
    return outcome * inverse[units, slots] - correction


def adjust_for_censoring(
    sample: Sample, arm: np.ndarray, data: FollowUp, n_trees: int, rng: np.random.Generator
) -> Adjusted:
    """Grow the forests for S and K on (X, W), and adjust a block of units at a time."""
    n_arms = arm.max() + 1
    # W is an indicator for each arm, so that arms have no order. One tells two arms apart.
    indicators = np.eye(n_arms, dtype=np.uint8)[int(n_arms == 2) :]
    covariates = sample.codes
    sample = sample._replace(
        codes=np.vstack([covariates, indicators[:, arm]]),
        max_features=sample.max_features + len(indicators) - 1,
    )
    events = HazardForest(sample, data, n_trees, rng, censoring=False)
    censoring = HazardForest(sample, data, n_trees, rng, censoring=True)

    def adjust(block: slice) -> np.ndarray:
        some = FollowUp(data.ranks[block], data.outcome[block], data.slot_outcome)
        own, by_arm = np.empty((len(some.ranks), len(data.slot_outcome))), []
        for given in range(n_arms):
            codes = np.vstack([covariates[:, block], indicators[:, np.full(len(own), given)]])
            expected = expected_outcomes(events.hazard(codes, block), data.slot_outcome)
            own[arm[block] == given] = expected[arm[block] == given]
            by_arm.append(expected[:, 0].copy())
        uncensored, hazard = np.ones_like(own), censoring.hazard(sample.codes[:, block], block)
        uncensored[:, 1:] = np.cumprod(1 - hazard, axis=1)[:, :-1]
        at_exit = uncensored[np.arange(len(own)), some.ranks // 2]
        outcome = robust_outcomes(some, own, uncensored)
        return np.stack([outcome, at_exit, uncensored[:, -1], *by_arm])

    found = np.hstack(sample.workers.map(adjust, blocks(len(arm)), "censoring"))
    return Adjusted(found[0], found[1], found[2], by_arm=found[3:].T)

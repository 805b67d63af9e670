"""The queue of upgrades behind a Qini curve, and the gain along it.

A unit's upgrades are the edges of the upper convex hull of its (cost, predicted effect) points,
from (0, 0) and as far as the effect rises. All upgrades queue by added effect over added cost.
Those that tie are made together, each by the same share, so their order cannot matter.
"""

from typing import NamedTuple

import numpy as np

from graphite.core.compiled import compiled
from graphite.evaluation.halves import holds

NO_ARM = -1


class Queue(NamedTuple):
    """A value for each upgrade, best first."""

    unit: np.ndarray
    arm: np.ndarray
    arm_before: np.ndarray
    cost: np.ndarray  # The unit's weight times the added cost,
    gain: np.ndarray  # and times the added score.
    ends_tie: np.ndarray


def queue_up(
    scores: np.ndarray, effects: np.ndarray, costs: np.ndarray, weight: np.ndarray, targeted: bool
) -> Queue:
    """From (units, arms) tables; `costs` may be one row. Untargeted, all plan as the mean unit."""
    prices = costs
    if not targeted:
        effects = np.average(effects, axis=0, weights=weight)[None]
        prices = costs if len(costs) == 1 else np.average(costs, axis=0, weights=weight)[None]
    tables = (_read_only(table) for table in (scores, effects, costs, prices, weight))
    ratio, *columns = _upgrades(*tables)
    order = np.argsort(-ratio)
    ratio = ratio[order]
    ends_tie = np.append(ratio[1:] != ratio[:-1], True)[: len(ratio)]
    return Queue._make([*(column[order] for column in columns), ends_tie])


def shares_made(queue: Queue, budget: float) -> np.ndarray:
    """The share of each upgrade that `budget` pays for, in the units of `queue.cost`."""
    ends = np.flatnonzero(queue.ends_tie)
    spent = np.append(0, queue.cost.cumsum()[ends])
    shares = np.clip((budget - spent[:-1]) / np.diff(spent), 0, 1)
    return np.repeat(shares, np.diff(ends, prepend=-1))


def allocate(queue: Queue, budget: float, n_units: int, n_arms: int) -> np.ndarray:
    """Each unit's share of each arm."""
    table, made = np.zeros((n_units, n_arms + 1)), shares_made(queue, budget)
    np.add.at(table, (queue.unit, queue.arm), made)
    np.subtract.at(table, (queue.unit, queue.arm_before), made)  # NO_ARM is the spare column.
    return table[:, :n_arms]


@compiled
def total_weights(weight: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """The weight of each set of clusters, from that of each cluster."""
    totals = np.zeros(len(halves))
    for half, chosen in enumerate(halves):
        total = 0.0
        for cluster in range(len(weight)):
            total += holds(chosen, cluster) * weight[cluster]
        totals[half] = total
    return totals


@compiled
def gains(
    queue: Queue, cluster: np.ndarray, spend: np.ndarray, halves: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """The gain at each increasing spend, on each set of clusters: (halves, spends)."""
    out = np.empty((len(halves), len(spend)))
    cost, gain, ends_tie = queue.cost, queue.gain, queue.ends_tie
    for half, chosen in enumerate(halves):
        budgets = np.append(spend * totals[half], np.inf)
        c = g = c_before = g_before = 0.0
        point, budget = 0, budgets[0]
        for step in range(len(cost)):  # No branch on the coin toss, which cannot be predicted.
            keep = holds(chosen, cluster[step])
            c += keep * cost[step]
            g += keep * gain[step]
            if ends_tie[step]:
                while budget < c:
                    share = (budget - c_before) / (c - c_before)
                    out[half, point] = (g_before + share * (g - g_before)) / totals[half]
                    point += 1
                    budget = budgets[point]
                c_before, g_before = c, g
        out[half, point:] = g / totals[half]
    return out


def _read_only(table: np.ndarray) -> np.ndarray:
    """One layout, so that the loop is compiled once."""
    view = np.ascontiguousarray(table).view()
    view.flags.writeable = False
    return view


@compiled
def _upgrades(
    scores: np.ndarray,
    effects: np.ndarray,
    costs: np.ndarray,
    prices: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Each unit's hull. The plan goes by `effects` and `prices`; a single row serves all units."""
    n_units, n_arms = scores.shape
    ratios, cost, gain = np.empty(scores.size), np.empty(scores.size), np.empty(scores.size)
    units = np.empty(scores.size, np.uint32)
    arms, before = np.empty(scores.size, np.int16), np.empty(scores.size, np.int16)
    n = 0
    for unit in range(n_units):
        planned, priced = min(unit, len(effects) - 1), min(unit, len(prices) - 1)
        held, effect, price, paid, scored, last = NO_ARM, 0.0, 0.0, 0.0, 0.0, np.inf
        while weight[unit] > 0:
            best, steepest, farthest = NO_ARM, 0.0, np.inf
            for arm in range(n_arms):
                step = prices[priced, arm] - price
                ratio = (effects[planned, arm] - effect) / step if step > 0 else 0.0
                if ratio > steepest or (ratio == steepest and step > farthest):
                    best, steepest, farthest = arm, ratio, step
            if best == NO_ARM:
                break
            last = min(last, steepest)  # Rounding must not put an upgrade before the one below it.
            charge, score = costs[min(unit, len(costs) - 1), best], scores[unit, best]
            ratios[n], units[n], arms[n], before[n] = last, unit, best, held
            cost[n], gain[n] = weight[unit] * (charge - paid), weight[unit] * (score - scored)
            held, effect, price = best, effects[planned, best], prices[priced, best]
            paid, scored, n = charge, score, n + 1
    return ratios[:n], units[:n], arms[:n], before[:n], cost[:n], gain[:n]

"""The queue of upgrades behind a Qini curve, and the gain along it.

A unit's upgrades are the edges of the upper convex hull of its (cost, predicted effect) points,
from (0, 0) and as far as the effect rises. All upgrades queue by added effect over added cost.
Those that tie are made together, each by the same share, so their order cannot matter.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from graphite.core.compiled import compiled
from graphite.evaluation.halves import holds

NO_ARM = -1
FINE_BITS = 42  # Without these last bits of a float, ratios within 0.1% fall in one bucket.


class Upgrades(NamedTuple):
    """A value for each upgrade, in no order."""

    ratio: np.ndarray  # Added predicted effect over added cost.
    cost: np.ndarray  # The unit's weight times the added cost,
    gain: np.ndarray  # and times the added score.
    unit: np.ndarray
    arm: np.ndarray
    arm_before: np.ndarray


class Queue(NamedTuple):
    """Upgrades in the order in which they are made."""

    order: np.ndarray
    cost: np.ndarray
    gain: np.ndarray
    ends_tie: np.ndarray


def find_upgrades(
    scores: np.ndarray, effects: np.ndarray, costs: np.ndarray, weight: np.ndarray, targeted: bool
) -> Upgrades:
    """From (units, arms) tables; `costs` may be one row. Untargeted, all plan as the mean unit."""
    prices = costs
    if not targeted:
        effects = np.average(effects, axis=0, weights=weight)[None]
        prices = costs if len(costs) == 1 else np.average(costs, axis=0, weights=weight)[None]
    room = Upgrades._make(
        np.empty(scores.size, kind) for kind in ("f8", "f8", "f8", "u4", "i2", "i2")
    )
    count = _fill_hulls(room, *map(_read_only, (scores, effects, costs, prices, weight)))
    return Upgrades._make(column[:count] for column in room)


def queue_up(ratio: np.ndarray, cost: np.ndarray, gain: np.ndarray) -> Queue:
    order = np.argsort(-ratio)
    ordered = ratio[order]
    ends_tie = np.append(ordered[1:] != ordered[:-1], True)[: len(order)]
    return Queue(order, cost[order], gain[order], ends_tie)


def abridged_queue(upgrades: Upgrades, budgets: np.ndarray) -> Queue:
    """A far shorter queue with the same gains at these budgets, which spares the long sort.

    Upgrades of about the same ratio are made as one, unless a budget runs out among them.
    """
    ratio, cost, gain = upgrades[:3]
    if not len(ratio):
        return queue_up(ratio, cost, gain)
    bucket = ratio.view(np.int64) >> FINE_BITS  # Positive floats are in the order of their bits.
    np.subtract(top := bucket.max(), bucket, out=bucket)
    costs, gains = np.bincount(bucket, cost), np.bincount(bucket, gain)
    is_open = np.zeros(len(costs) + 1, bool)
    is_open[np.searchsorted(costs.cumsum(), budgets)] = True
    single, whole = np.flatnonzero(is_open[bucket]), np.flatnonzero(~is_open[:-1] & (costs != 0))
    floor = ((top - whole) << FINE_BITS).view(float)
    return queue_up(
        np.r_[ratio[single], floor],
        np.r_[cost[single], costs[whole]],
        np.r_[gain[single], gains[whole]],
    )


def shares_made(queue: Queue, budgets: Iterable[float]) -> Iterator[np.ndarray]:
    """For each budget, in the units of `cost`, the share that it pays for of each upgrade."""
    spent, tie = np.append(0, queue.cost.cumsum()[queue.ends_tie]), np.empty_like(queue.order)
    tie[queue.order] = queue.ends_tie.cumsum() - queue.ends_tie
    before, within = spent[tie], np.diff(spent)[tie]
    for budget in budgets:
        yield np.clip((budget - before) / np.maximum(within, np.spacing(spent[-1])), 0, 1)


def allocate(upgrades: Upgrades, budget: float, n_units: int, n_arms: int) -> np.ndarray:
    """Each unit's share of each arm."""
    (made,) = shares_made(queue_up(*upgrades[:3]), [budget])
    table = np.zeros((n_units, n_arms + 1))  # NO_ARM is the spare column.
    np.add.at(table, (upgrades.unit, upgrades.arm), made)
    np.subtract.at(table, (upgrades.unit, upgrades.arm_before), made)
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
def _fill_hulls(
    out: Upgrades,
    scores: np.ndarray,
    effects: np.ndarray,
    costs: np.ndarray,
    prices: np.ndarray,
    weight: np.ndarray,
) -> int:
    """Write out each unit's hull, and count. The plan goes by `effects` and `prices`.

    A table of a single row serves all units.
    """
    n = 0
    for unit in range(len(scores)):
        planned, priced = min(unit, len(effects) - 1), min(unit, len(prices) - 1)
        held, effect, price, paid, scored, ratio = NO_ARM, 0.0, 0.0, 0.0, 0.0, np.inf
        highest = 0.0
        for arm in range(scores.shape[1]):
            highest = max(highest, effects[planned, arm])
        while effect < highest and weight[unit] > 0:
            best, steepest = NO_ARM, 0.0
            for arm in range(scores.shape[1]):
                step = prices[priced, arm] - price
                slope = (effects[planned, arm] - effect) / (step if step > 0 else np.inf)
                best = arm if slope > steepest else best
                steepest = max(steepest, slope)
            if best == NO_ARM:
                break
            ratio = min(ratio, steepest)  # Rounding must not put an upgrade before the one below.
            charge, score = costs[min(unit, len(costs) - 1), best], scores[unit, best]
            out.ratio[n], out.unit[n], out.arm[n], out.arm_before[n] = ratio, unit, best, held
            out.cost[n] = weight[unit] * (charge - paid)
            out.gain[n] = weight[unit] * (score - scored)
            held, effect, price = best, effects[planned, best], prices[priced, best]
            paid, scored, n = charge, score, n + 1
    return n

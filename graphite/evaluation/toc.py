"""The TOC curve and its areas, on a whole sample and on random halves of it.

Units are sorted by priority, highest first. With C_i the running weight, G_i the running sum of
weight times score, and C and G their totals:

    TOC_i = G_i / C_i - G / C      AUTOC = Σ w_i TOC_i / C      QINI = Σ w_i C_i TOC_i / C²

Tied units share their group's weight and score equally, so their order cannot matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from graphite.core.compiled import compiled
from graphite.evaluation.halves import has_heavy_cluster, holds
from graphite.inference.intervals import degrees_of_freedom

AUTOC, QINI, CURVE = 0, 1, 2  # Positions in a row of statistics; the curve fills the rest.


class Ranking(NamedTuple):
    """The units in each rule's order. Every array is (rules, units)."""

    cluster: np.ndarray
    tie: np.ndarray  # Equal for units with equal priority.
    weight: np.ndarray
    gain: np.ndarray  # Weight times score.


def rank(
    scores: np.ndarray, priorities: np.ndarray, weight: np.ndarray, cluster: np.ndarray
) -> Ranking:
    """Sort the units once for each row of `priorities` (rules, units)."""
    order = np.argsort(-priorities, axis=1)
    ordered = np.take_along_axis(priorities, order, axis=1)
    tie = np.zeros(order.shape, np.uint32)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=tie[:, 1:])
    # The TOC ignores a shift of the scores. Centring keeps their digits in the running sums.
    gain = weight * (scores - np.median(scores))
    return Ranking(cluster.astype(np.uint32)[order], tie, weight[order], gain[order])


def freedom_of(ranking: Ranking, q: np.ndarray) -> np.ndarray:
    """The degrees of freedom of the statistics. Each is Σ Γ_i ΔF(u_i), along the queue u."""
    freedom = np.full((len(ranking.tie), CURVE + len(q)), np.inf)
    total = ranking.weight[0].sum()
    if not has_heavy_cluster(ranking.cluster[0], ranking.weight[0]):
        return freedom
    for row, cluster, tie, weight, gain in zip(freedom, *ranking, strict=True):
        mass, cluster, tie = np.bincount(tie, weight), cluster.astype(int), tie.astype(int)
        u, part = np.append(0, mass.cumsum() / mass.sum()), weight / mass[tie]
        residuals = gain / weight - gain.sum() / total
        shapes = [entr(u), u * (1 - u), *(np.minimum(u / top, 1) - u for top in q)]
        row[:] = [degrees_of_freedom(np.diff(f)[tie] * part, residuals, cluster) for f in shapes]
    return freedom


@compiled
def statistics(ranking: Ranking, q: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """AUTOC, QINI and the TOC at each q, on each set of clusters: (halves, rules, 2 + len(q))."""
    n_rules, n_units = ranking.tie.shape
    out, rows = np.zeros((len(halves), n_rules, CURVE + len(q))), np.empty(n_units + 1, np.uint32)
    for half, rule in np.ndindex(len(halves), n_rules):
        chosen, cluster, tie = halves[half], ranking.cluster[rule], ranking.tie[rule]
        weight, gain = ranking.weight[rule], ranking.gain[rule]
        n, total = 0, 0.0
        for row in range(n_units):  # No branch here: a coin toss cannot be predicted.
            keep = holds(chosen, cluster[row])
            rows[n] = row
            n += keep
            total += keep * weight[row]
        if tie[rows[0]] != tie[rows[n - 1]]:  # A constant rule scores exactly 0.
            _sweep(rows[:n], tie, weight, gain, total, q, out[half, rule])
    return out


@compiled
def _sweep(
    rows: np.ndarray,
    tie: np.ndarray,
    weight: np.ndarray,
    gain: np.ndarray,
    total: float,
    q: np.ndarray,
    out: np.ndarray,
) -> None:
    """One pass down the ranking, a tie at a time. `q` is increasing."""
    c = g = c_before = g_before = mean_area = gain_area = weight_area = 0.0
    tied = point = 0
    for position, row in enumerate(rows):
        c += weight[row]
        g += gain[row]
        tied += 1
        if position + 1 < len(rows) and tie[rows[position + 1]] == tie[row]:
            continue
        c_step, g_step = (c - c_before) / tied, (g - g_before) / tied
        for behind in range(tied):
            c_i, g_i = c - behind * c_step, g - behind * g_step
            mean_area += c_step * g_i / c_i
            gain_area += c_step * g_i
            weight_area += c_step * c_i
        while point < len(q) and q[point] * total < c:  # Never q = 1, where the TOC is 0.
            treated = q[point] * total
            out[CURVE + point] = (g_before + (treated - c_before) * g_step / c_step) / treated
            point += 1
        c_before, g_before, tied = c, g, 0
    ate = g / total
    out[AUTOC] = mean_area / total - ate
    out[QINI] = (gain_area - ate * weight_area) / total**2
    for column in range(CURVE, CURVE + point):
        out[column] -= ate

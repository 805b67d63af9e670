"""The TOC curve and its areas, on a whole sample and on random halves of it.

Units are sorted by priority, highest first. With C_i the running weight, G_i the running sum of
weight times score, and C and G their totals:

    TOC_i = G_i / C_i - G / C      AUTOC = Σ w_i TOC_i / C      QINI = Σ w_i C_i TOC_i / C²

Tied units share their group's weight and score equally, so their order cannot matter.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs
from scipy.special import entr

from graphite.core.compiled import compiled
from graphite.inference.intervals import degrees_of_freedom

AUTOC, QINI, CURVE = 0, 1, 2  # Positions in a row of statistics; the curve fills the rest.
HALVES_PER_STREAM = 25  # Random streams belong to blocks of halves, never to threads.
SLIGHT_SHARE = 1e-4  # If no cluster has more of the weight, Student's t is the normal.
ROWS_PER_THREAD = 20_000  # Below this, a thread costs more than it saves.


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


def whole_sample(ranking: Ranking, q: np.ndarray) -> np.ndarray:
    """AUTOC, QINI and the TOC at each q, shape (rules, 2 + len(q))."""
    everyone = np.full(ranking.cluster.max() // 32 + 1, 2**32 - 1, np.uint32)
    return _statistics(ranking, everyone, q, np.empty(ranking.tie.shape[1] + 1, np.uint32))


def freedom_of(ranking: Ranking, q: np.ndarray) -> np.ndarray:
    """The degrees of freedom of those statistics. Each is Σ Γ_i ΔF(u_i), along the queue u."""
    freedom = np.full((len(ranking.tie), CURVE + len(q)), np.inf)
    total = ranking.weight[0].sum()
    if np.bincount(ranking.cluster[0], ranking.weight[0]).max() < SLIGHT_SHARE * total:
        return freedom
    for row, cluster, tie, weight, gain in zip(freedom, *ranking, strict=True):
        mass, cluster, tie = np.bincount(tie, weight), cluster.astype(int), tie.astype(int)
        u, part = np.append(0, mass.cumsum() / mass.sum()), weight / mass[tie]
        residuals = gain / weight - gain.sum() / total
        shapes = [entr(u), u * (1 - u), *(np.minimum(u / top, 1) - u for top in q)]
        row[:] = [degrees_of_freedom(np.diff(f)[tie] * part, residuals, cluster) for f in shapes]
    return freedom


def half_samples(
    ranking: Ranking, q: np.ndarray, n_halves: int, rng: np.random.Generator, n_jobs: int
) -> np.ndarray:
    """The same statistics on random halves of the clusters, shape (n_halves, rules, 2 + len(q))."""
    n_rules, n_units = ranking.tie.shape
    n_clusters = int(ranking.cluster.max()) + 1
    halves = np.empty((n_halves, n_rules, CURVE + len(q)))
    blocks = np.split(halves, range(HALVES_PER_STREAM, n_halves, HALVES_PER_STREAM))

    def fill(block: np.ndarray, stream: np.random.Generator) -> None:
        _fill_halves(ranking, n_clusters, q, stream, block)

    with ThreadPoolExecutor(min(effective_n_jobs(n_jobs), 1 + n_units // ROWS_PER_THREAD)) as pool:
        list(pool.map(fill, blocks, rng.spawn(len(blocks))))
    return halves


@compiled
def _fill_halves(
    ranking: Ranking, n_clusters: int, q: np.ndarray, rng: np.random.Generator, out: np.ndarray
) -> None:
    rows = np.empty(ranking.tie.shape[1] + 1, np.uint32)
    for half in range(len(out)):
        statistics = _statistics(ranking, draw_half(n_clusters, rng), q, rows)
        for rule, column in np.ndindex(statistics.shape):
            out[half, rule, column] = statistics[rule, column]


@compiled
def draw_half(n: int, rng: np.random.Generator) -> np.ndarray:
    """A uniform choice of n // 2 among n, as a bit set in 32-bit words.

    Toss a coin for everyone, 32 at a time, then turn over random coins from the side that has too
    many. Both steps treat everyone alike, so all halves are equally likely.
    """
    chosen = np.empty((n + 31) // 32, np.uint32)
    surplus = -(n // 2)
    for word in range(len(chosen)):
        coins = int(rng.random() * (1 << min(32, n - 32 * word)))
        chosen[word] = coins
        while coins:
            coins &= coins - 1
            surplus += 1
    while surplus:
        member = int(rng.random() * n)
        if _holds(chosen, member) == (surplus > 0):
            chosen[member >> 5] ^= 1 << (member & 31)
            surplus += -1 if surplus > 0 else 1
    return chosen


@compiled
def _holds(chosen: np.ndarray, member: int) -> int:
    return (chosen[np.uint32(member >> 5)] >> (member & 31)) & 1


@compiled
def _statistics(
    ranking: Ranking, chosen: np.ndarray, q: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Every rule's statistics on the chosen clusters. `rows` is scratch space."""
    out = np.zeros((len(ranking.tie), CURVE + len(q)))
    for rule in range(len(out)):
        cluster, tie = ranking.cluster[rule], ranking.tie[rule]
        weight, gain = ranking.weight[rule], ranking.gain[rule]
        n, total = 0, 0.0
        for row in range(len(cluster)):  # No branch here: a coin toss cannot be predicted.
            keep = _holds(chosen, cluster[row])
            rows[n] = row
            n += keep
            total += keep * weight[row]
        if tie[rows[0]] != tie[rows[n - 1]]:  # A constant rule scores exactly 0.
            _sweep(rows[:n], tie, weight, gain, total, q, out[rule])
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

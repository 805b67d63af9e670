"""Random halves of the clusters, and the errors, intervals and bands that come from them.

Halves drawn without replacement vary as much as new samples of the full size would. RATE and the
Qini curve each supply a statistic, and the rest is here.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from graphite.core.compiled import compiled
from graphite.core.inputs import check_size
from graphite.inference.intervals import band, intervals

HALVES_PER_STREAM = 25  # Random streams belong to blocks of halves, never to threads.
ROWS_PER_THREAD = 20_000  # Below this, a thread costs more than it saves.
SLIGHT_SHARE = 1e-4  # If no cluster has more of the weight, Student's t is the normal.
MAX_REPLICATED = 50_000_000


class Replicated(NamedTuple):
    """Statistics of each rule, on the whole sample and on its halves."""

    rules: list[str]
    estimate: np.ndarray  # (rules, statistics)
    halves: np.ndarray  # (halves, rules, statistics)
    freedom: np.ndarray  # (rules, statistics)
    n_clusters: int

    def with_differences(self) -> Replicated:
        """These rules, then every paired difference, named "a - b"."""
        first, second = np.triu_indices(len(self.rules), 1)

        def extended(values: np.ndarray, combine: np.ufunc) -> np.ndarray:
            pairs = combine(values[..., first, :], values[..., second, :])
            return np.concatenate([values, pairs], -2)

        return self._replace(
            rules=[*self.rules, *(f"{a} - {b}" for a, b in combinations(self.rules, 2))],
            estimate=extended(self.estimate, np.subtract),
            halves=extended(self.halves, np.subtract),
            freedom=extended(self.freedom, np.minimum),
        )

    def only(self, columns: np.ndarray | list[int], factor: float = 1) -> Replicated:
        """Some of the statistics, times a factor."""
        return self._replace(
            estimate=factor * self.estimate[:, columns],
            halves=factor * self.halves[..., columns],
            freedom=self.freedom[:, columns],
        )

    def summary(self, level: float) -> pd.DataFrame:
        """The fields of `Estimate`, with a row for each rule and statistic."""
        unknown = np.full_like(self.estimate, np.nan)
        std_err = self.halves.std(axis=0, ddof=1) if len(self.halves) else unknown
        columns = intervals(self.estimate, std_err, self.freedom, level)
        names = pd.Index(self.rules, name="rule").repeat(self.estimate.shape[1])
        return pd.DataFrame({key: values.ravel() for key, values in columns.items()}, names)

    def curves(self, axis: str, points: np.ndarray, level: float) -> pd.DataFrame:
        """The statistics as points of each rule's curve, with intervals and a band."""
        table = self.summary(level).drop(columns="p_value").reset_index()
        table.insert(1, axis, np.tile(points, len(self.rules)))
        margin = np.full(len(table), np.nan)
        if len(self.halves):
            margin = band(self.halves, self.freedom, self.n_clusters, level).ravel()
        estimate = table["estimate"]
        return table.assign(band_low=estimate - margin, band_high=estimate + margin)


def check_replicates(n_bootstrap: int, also: Iterable[int] = ()) -> None:
    if not isinstance(n_bootstrap, Integral) or (n_bootstrap < 2 and n_bootstrap not in also):
        raise ValueError(f"n_bootstrap must be a whole number of 2 or more, not {n_bootstrap!r}.")


def check_replicated_size(n_bootstrap: int, n_rules: int, n_points: int) -> None:
    check_size(
        max(n_bootstrap, 1) * n_rules * (n_rules + 1) // 2 * n_points,
        MAX_REPLICATED,
        "replicated values (n_bootstrap x rules and their differences x points of the curve)",
    )


def has_heavy_cluster(cluster: np.ndarray, weight: np.ndarray) -> bool:
    """Whether degrees of freedom are worth working out."""
    return bool(np.bincount(cluster, weight).max() >= SLIGHT_SHARE * weight.sum())


def everyone(n_clusters: int) -> np.ndarray:
    """The whole sample, in the form of a block of one half."""
    return np.full((1, n_clusters // 32 + 1), 2**32 - 1, np.uint32)


def on_halves(
    statistic: Callable[[np.ndarray], np.ndarray],
    cluster: np.ndarray,
    n_halves: int,
    rng: np.random.Generator,
    n_jobs: int,
) -> np.ndarray:
    """`statistic` of random halves of the clusters. It maps a block of bit sets to a row each."""
    n_clusters = int(cluster.max()) + 1
    starts = range(0, n_halves, HALVES_PER_STREAM)

    def block(start: int, stream: np.random.Generator) -> np.ndarray:
        return statistic(_draw_block(min(HALVES_PER_STREAM, n_halves - start), n_clusters, stream))

    threads = min(effective_n_jobs(n_jobs), 1 + len(cluster) // ROWS_PER_THREAD)
    with ThreadPoolExecutor(threads) as pool:
        each = map if threads == 1 else pool.map
        return np.concatenate(list(each(block, starts, rng.spawn(len(starts)))))


@compiled
def _draw_block(n_halves: int, n: int, rng: np.random.Generator) -> np.ndarray:
    block = np.empty((n_halves, (n + 31) // 32), np.uint32)
    for half in range(n_halves):
        for word, coins in enumerate(draw_half(n, rng)):
            block[half, word] = coins
    return block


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
        if holds(chosen, member) == (surplus > 0):
            chosen[member >> 5] ^= 1 << (member & 31)
            surplus += -1 if surplus > 0 else 1
    return chosen


@compiled
def holds(chosen: np.ndarray, member: int) -> int:
    return (chosen[np.uint32(member >> 5)] >> (member & 31)) & 1

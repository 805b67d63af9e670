"""Forests of honest trees: sampling, threads and out-of-bag look-up, for any kind of leaf.

Work is cut into pieces of a fixed size and every tree is seeded by its index, so results do not
depend on the number of threads.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from graphite.core.progress import progress_bar
from graphite.forests.descent import find_leaves
from graphite.forests.tree import deal, grow, tally

TREES_PER_JOB = 20  # a multiple of 4, so that trees which share a draw share a job
UNITS_PER_JOB = 512


class Workers(NamedTuple):
    """How to run a list of jobs."""

    n_jobs: int | None = 1
    progress: bool = False

    def map(self, job: Callable[[Any], Any], pieces: Sequence[Any], label: str) -> list[Any]:
        with ThreadPoolExecutor(effective_n_jobs(self.n_jobs)) as pool:
            is_serial = len(pieces) == 1 or effective_n_jobs(self.n_jobs) == 1
            done = map(job, pieces) if is_serial else pool.map(job, pieces)
            return list(progress_bar(done, label, self.progress, total=len(pieces)))


class Sample(NamedTuple):
    """The training units, and the settings that every forest of one fit shares."""

    codes: np.ndarray  # (features, units)
    weights: np.ndarray
    clusters: np.ndarray
    max_features: float
    min_child_share: float
    workers: Workers


class Rule(NamedTuple):
    """What a forest splits on. Each child keeps `min_arm` of each arm and a share of `events`."""

    a: np.ndarray  # (units,), or (units, K) for several responses
    b: np.ndarray  # (units,), or (units, K²): a matrix for each unit, row by row
    arm: np.ndarray | int = 0  # from 0 to K
    events: np.ndarray | bool = True
    ranks: np.ndarray | None = None  # if given, splits are log-rank, and `a` marks the events
    min_node: int = 5  # nodes this small are not split
    min_arm: int = 0

    @property
    def width(self) -> int:
        return self.a.size // len(self.a)

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """(units, columns): A, then B."""
        return np.column_stack([self.a, self.b]) * weights[:, None]


class Trees(NamedTuple):
    """All nodes of a forest in one table, and the row at which each tree starts."""

    nodes: np.ndarray
    roots: np.ndarray

    def leaf_of(self, codes: np.ndarray, unseen: np.ndarray | None = None) -> np.ndarray:
        """Each unit's leaf, (trees, units); -1 where `unseen`, (half-samples, units), is False."""
        unseen = np.ones((1, codes.shape[1]), dtype=bool) if unseen is None else unseen
        wanted = unseen.repeat(len(self.roots) // len(unseen), axis=0)
        return find_leaves(self.nodes, self.roots, np.ascontiguousarray(codes), wanted)


class Grown(NamedTuple):
    """A forest as it comes from `grow_forest`."""

    trees: Trees
    contents: list[Any]  # what `fill` returned, for each run of nodes
    unseen: np.ndarray  # (half-samples, clusters): True where the cluster is out of bag


def grow_forest(
    sample: Sample,
    rule: Rule,
    fill: Callable[[np.ndarray, np.ndarray, np.ndarray], Any],
    n_trees: int,
    rng: np.random.Generator,
    paired: bool = False,
) -> Grown:
    """Grow trees, each on half of the clusters; `paired` trees share their half two by two.

    Each random draw is used for both of its halves, so every unit is out of bag for half of the
    trees, however few. `fill(rows, leaves, sizes)` summarises the leaves of a run of nodes, from
    the rows that fill them, the leaf of each row, and the number of rows (at least 1) per node.
    """
    codes, weights, clusters = sample.codes, sample.weights, sample.clusters
    ranks = np.zeros(len(weights)) if rule.ranks is None else rule.ranks
    units = np.column_stack([weights, ranks, rule.weighted(weights)])
    in_arm = np.reshape(rule.arm, (-1, 1)) == np.arange(rule.width + 1)
    tallies = tally(np.broadcast_to(rule.events, len(weights)), in_arm)
    min_arms = tally(np.zeros(1), np.full((1, rule.width + 1), rule.min_arm))[0].tolist()
    order = np.argsort(ranks, kind="stable").astype(np.uint32)
    order = order[weights[order] > 0]
    settings = (
        float(sample.max_features), int(rule.min_node), tuple(min_arms),
        float(sample.min_child_share), rule.ranks is not None, tuple(range(rule.width)),
    )  # fmt: skip
    n_clusters, per_half = int(clusters.max()) + 1, 1 + paired
    seeds = rng.integers(2**32, size=(n_trees, 3)).tolist()
    unseen = np.ones((n_trees // per_half, n_clusters), dtype=bool)

    def grow_some(first: int) -> tuple[list[np.ndarray], Any]:
        trees, rows, leaves, n_nodes = [], [], [], 0
        draws = np.random.default_rng(seeds[first][0])
        for index in range(first, min(first + TREES_PER_JOB, n_trees)):
            if index % (2 * per_half) == 0:
                drawn, middle = draws.permutation(n_clusters), (n_clusters + 1) // 2
                halves = drawn[:middle], drawn[middle:]
            half = halves[index // per_half % 2]
            unseen[index // per_half][half] = False
            picking, filling = deal(half, order, clusters, seeds[index][1])
            nodes, leaf = grow(codes, units, tallies, picking, filling, seeds[index][2], *settings)
            trees.append(nodes.copy())  # frees the spare room that `grow` reserved
            rows.append(filling)
            leaves.append(leaf + n_nodes)
            n_nodes += len(nodes)
        leaf = np.concatenate(leaves)
        return trees, fill(np.concatenate(rows), leaf, np.bincount(leaf, minlength=n_nodes).clip(1))

    jobs = sample.workers.map(grow_some, range(0, n_trees, TREES_PER_JOB), "growing trees")
    trees = [tree for some, _ in jobs for tree in some]
    roots = np.cumsum([0] + [len(tree) for tree in trees[:-1]])
    return Grown(Trees(np.concatenate(trees), roots), [contents for _, contents in jobs], unseen)


def blocks(n_units: int) -> list[slice]:
    """Runs of units to predict together, so that memory does not grow with their number."""
    return [slice(start, start + UNITS_PER_JOB) for start in range(0, n_units, UNITS_PER_JOB)]

"""The exact search for the policy tree with the highest total reward.

Every allowed split is a cut in some ordering of a column's values. A number has one ordering, or
two if it has gaps; a category has enough of them that each set of levels comes first in one.

A tree of depth 2 is found by sweeping the root's cut. For each child column and pair of actions, a
segment tree keeps the best prefix sum of their difference as the units come in: n log n, where
trying every pair of cuts takes n². Units that share both values come in as one cell, which makes
columns with few values cost one two-way histogram. Depth 3 bisects for a root above that.

Rewards are whole numbers here, so that sums are exact, and ties fall alike in any order of rows.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from graphite.core.compiled import compiled

MAX_SET_LEVELS = 10  # 511 splits, in 126 orderings.
SUM, HIGH, LOW, COUNT = 0, 1, 2, 3  # What a node of the segment tree knows of its span.
IMPOSSIBLE = -(2**62)


class Problem(NamedTuple):
    """`places[starts[o] + code]` is where ordering o puts a value of its column."""

    codes: np.ndarray  # (columns, units), each from 0 to its size less one.
    sizes: np.ndarray
    first_ordering: np.ndarray  # Of each column, and then the number of orderings.
    starts: np.ndarray
    places: np.ndarray
    rewards: np.ndarray  # (units, actions + 1). The last column is 1, and so counts the units.
    min_leaf: int


class RootCut(NamedTuple):
    reward: int
    column: int
    goes_left: np.ndarray  # For each code of that column.


def pose(
    codes: list[np.ndarray], orderings: list[np.ndarray], rewards: np.ndarray, min_leaf: int
) -> Problem:
    """`orderings` holds, for each column, a row of its codes for each ordering."""
    places = [np.argsort(ordering) for column in orderings for ordering in column]
    return Problem(
        np.array(codes, np.int32),
        np.array([column.shape[1] for column in orderings]),
        np.cumsum([0, *map(len, orderings)]),
        np.cumsum([0, *map(len, places)]),
        np.concatenate(places).astype(np.int32),
        np.ascontiguousarray(np.column_stack([rewards, np.ones(len(rewards), np.int64)])),
        int(min_leaf),
    )


def whole_rewards(rewards: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted regrets on the finest grid of a power of 2 on which no sum overflows."""
    rewards, weight = _below_one(rewards), _below_one(weight)
    regrets = _below_one((rewards - rewards.max(axis=1, keepdims=True)) * weight[:, None])
    return np.rint(np.ldexp(regrets, 60 - len(rewards).bit_length())).astype(np.int64)


def _below_one(values: np.ndarray) -> np.ndarray:
    return np.ldexp(values, -np.frexp(abs(values).max())[1])


def orderings_of_numbers(size: int, has_gaps: bool) -> np.ndarray:
    """Gaps have the last code, and may join either end."""
    rising = np.arange(size)
    return np.array([rising, np.roll(rising, 1)] if has_gaps else [rising])


def orderings_of_levels(codes: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Orderings that hold every split of a few levels, or the likely splits of many."""
    size = codes.max() + 1
    if size <= MAX_SET_LEVELS:
        return _every_split(size)
    totals = np.zeros((size, rewards.shape[1]), np.int64)
    np.add.at(totals, codes, rewards)
    pairs, counts = combinations(totals.T, 2), np.bincount(codes)
    by_advantage = [np.argsort((a - b) / counts, kind="stable") for a, b in pairs]
    each_alone = [np.roll(np.arange(size), shift) for shift in range(0, size, 2)]  # At an end.
    return np.array([*by_advantage, *each_alone])


def _every_split(size: int) -> np.ndarray:
    """De Bruijn's symmetric chains hold each subset of all but the last level once."""
    chains: list[tuple[list[int], list[int]]] = [([], [])]  # The least set, and what joins it.
    for level in range(size - 1):
        longer = [(least, [*joining, level]) for least, joining in chains]
        chains = longer + [([*least, level], joining[:-1]) for least, joining in chains if joining]
    heads = [least + joining for least, joining in chains]
    return np.array([head + sorted(set(range(size)) - set(head)) for head in heads])


def steps_needed(problem: Problem, depth: int) -> float:
    """About how many updates the search makes, if no bound spares any."""
    n, n_actions = problem.rewards.shape[0], problem.rewards.shape[1] - 1
    sizes, orderings = problem.sizes.astype(float), np.diff(problem.first_ordering)
    if depth == 1:
        return n_actions * (n * len(sizes) + orderings @ sizes)
    steps = 0.0
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        cells = np.minimum(size * sizes, n)
        sweep = np.minimum(cells * np.log2(4 * sizes), 3 * size * sizes) + 4 * size + 100
        sweeps = orderings[sizes == size].sum() * (orderings @ sweep)
        steps += n_actions * (count * len(sizes) * n + (n_actions - 1) * sweeps)
    return steps if depth == 2 else 1.5 * steps * (orderings @ (sizes - 1))


def best_split(problem: Problem, rows: np.ndarray, depth: int, mapper: Callable) -> RootCut | None:
    """The root of the best tree on these rows, or None if no tree beats a leaf.

    Among equal trees the shallower wins, then the earlier column, then the lower cut. `mapper` is
    a `map` that may use threads.
    """
    if depth == 0:
        return None
    found = best_split(problem, rows, depth - 1, mapper)
    best = found.reward if found else problem.rewards[rows, :-1].sum(axis=0).max()
    if best == 0 or len(rows) < (depth + 1) * problem.min_leaf:  # No regret, or no room.
        return found
    search = [_cuts_over_leaves, _cuts_over_stumps, partial(_cuts_over_trees, [best])][depth - 1]
    columns = range(len(problem.sizes))
    for column, rewards in enumerate(mapper(lambda c: search(problem, rows, c), columns)):
        ordering, cut = np.unravel_index(rewards.argmax(), rewards.shape)
        if rewards[ordering, cut] > best:
            best = rewards[ordering, cut]
            found = RootCut(best, column, _places(problem, column, int(ordering)) <= cut)
    return found


def _cuts_over_trees(record: list, problem: Problem, rows: np.ndarray, column: int) -> np.ndarray:
    """(orderings, cuts): the best reward with trees of depth 2 on both sides, or less if hopeless.

    Rewards are at most 0, so more units never raise a side's best, if its leaves may be any size.
    That bounds all the cuts between two that were tried. `record` holds the best reward so far,
    for all threads. Only cuts that fall short of it are skipped, so their timing changes nothing.
    """
    out, any_size = _cuts_over_leaves(problem, rows, column), problem._replace(min_leaf=1)
    for ordering, rewards in enumerate(out):
        place = _places(problem, column, ordering)[problem.codes[column, rows]]
        spans = deque([(np.intersect1d(place, np.flatnonzero(rewards > IMPOSSIBLE)), 0, 0)])
        while spans:
            cuts, most_left, most_right = spans.popleft()
            if not len(cuts) or most_left + most_right < record[0]:
                continue
            cut = cuts[len(cuts) // 2]
            sides = rows[place <= cut], rows[place > cut]
            left, right = (_best_of_depth_2(any_size, side) for side in sides)
            if problem.min_leaf == 1:
                rewards[cut] = left + right
            elif left + right >= record[0]:
                rewards[cut] = sum(_best_of_depth_2(problem, side) for side in sides)
            record[0] = max(record[0], rewards[cut])
            spans += [(cuts[cuts < cut], most_left, right), (cuts[cuts > cut], left, most_right)]
    return out


@compiled
def _best_of_depth_2(problem: Problem, rows: np.ndarray) -> int:
    best = _leaf(_totals(problem.codes[0], problem.sizes[0], problem.rewards, rows).sum(axis=0))
    for column in range(len(problem.sizes)):
        best = max(best, _cuts_over_stumps(problem, rows, column).max())
    return best


@compiled
def _places(problem: Problem, column: int, ordering: int) -> np.ndarray:
    start = problem.starts[problem.first_ordering[column] + ordering]
    return problem.places[start : start + problem.sizes[column]]


@compiled
def _n_orderings(problem: Problem, column: int) -> int:
    return problem.first_ordering[column + 1] - problem.first_ordering[column]


@compiled
def _leaf(totals: np.ndarray) -> int:
    """The reward of the best single action."""
    best = totals[0]
    for action in range(1, len(totals) - 1):
        best = max(best, totals[action])
    return best


@compiled
def _totals(codes: np.ndarray, size: int, rewards: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rewards and count of the rows that have each code."""
    totals = np.zeros((size, rewards.shape[1]), np.int64)
    for row in rows:
        for action in range(rewards.shape[1]):
            totals[codes[row], action] += rewards[row, action]
    return totals


@compiled
def _side_totals(problem: Problem, rows: np.ndarray, column: int) -> np.ndarray:
    """(orderings, 2, cuts, actions + 1): the totals up to each cut, and beyond it."""
    size, width = problem.sizes[column], problem.rewards.shape[1]
    totals = _totals(problem.codes[column], size, problem.rewards, rows)
    sides = np.zeros((_n_orderings(problem, column), 2, size, width), np.int64)
    for ordering, action in np.ndindex(len(sides), width):
        left, right = sides[ordering, 0, :, action], sides[ordering, 1, :, action]
        for code, place in enumerate(_places(problem, column, ordering)):
            left[place] = totals[code, action]
        for cut in range(1, size):
            left[cut] += left[cut - 1]
        for cut in range(size):
            right[cut] = left[-1] - left[cut]
    return sides


@compiled
def _leaves(sides: np.ndarray) -> np.ndarray:
    """(orderings, 2, cuts): the reward of each side as one leaf."""
    best = np.empty(sides.shape[:3], np.int64)
    for ordering, side, cut in np.ndindex(best.shape):
        best[ordering, side, cut] = _leaf(sides[ordering, side, cut])
    return best


@compiled
def _joined(best: np.ndarray, sides: np.ndarray, min_leaf: int) -> np.ndarray:
    """(orderings, cuts): the reward of both sides, where both are large enough."""
    out = np.full((len(best), best.shape[2]), IMPOSSIBLE)
    for ordering, cut in np.ndindex(out.shape):
        if min(sides[ordering, 0, cut, -1], sides[ordering, 1, cut, -1]) >= min_leaf:
            out[ordering, cut] = best[ordering, 0, cut] + best[ordering, 1, cut]
    return out


@compiled
def _cuts_over_leaves(problem: Problem, rows: np.ndarray, column: int) -> np.ndarray:
    """(orderings, cuts): the best reward with a leaf on each side."""
    sides = _side_totals(problem, rows, column)
    return _joined(_leaves(sides), sides, problem.min_leaf)


@compiled
def _cuts_over_stumps(problem: Problem, rows: np.ndarray, column: int) -> np.ndarray:
    """(orderings, cuts): the best reward with up to one more split on each side."""
    sides, size = _side_totals(problem, rows, column), problem.sizes[column]
    best = _leaves(sides)
    for child in range(len(problem.sizes)):
        root_code, child_code, rewards = _cells(problem, rows, column, child)
        for ordering in range(len(sides)):
            cells, ends = _grouped(_places(problem, column, ordering)[root_code], size)
            arrivals, codes = rewards[cells], child_code[cells]
            for child_ordering in range(_n_orderings(problem, child)):
                place = _places(problem, child, child_ordering)
                _improve(
                    best[ordering],
                    sides[ordering],
                    arrivals,
                    ends,
                    place[codes],
                    len(place),
                    problem.min_leaf,
                )
    return _joined(best, sides, problem.min_leaf)


@compiled
def _cells(
    problem: Problem, rows: np.ndarray, root: int, child: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two codes and the totals of each cell. Where few rows would share one, each row is a cell."""
    first, second, width = problem.codes[root], problem.codes[child], problem.sizes[child]
    rewards = problem.rewards
    if problem.sizes[root] * width > len(rows):
        return first[rows], second[rows], rewards[rows]
    table = np.zeros((problem.sizes[root] * width, rewards.shape[1]), np.int64)
    for row in rows:
        cell = np.uint64(first[row] * width + second[row])
        for action in range(rewards.shape[1]):
            table[cell, action] += rewards[row, action]
    cells = np.flatnonzero(table[:, -1])
    return (cells // width).astype(np.int32), (cells % width).astype(np.int32), table[cells]


@compiled
def _grouped(place: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the order, and the bounds of each place's run in it."""
    ends = np.zeros(size + 2, np.int64)
    for value in place:
        ends[value + 2] += 1
    ends, order = np.cumsum(ends), np.empty(len(place), np.uint32)
    for cell, value in enumerate(place):
        order[ends[value + 1]] = cell
        ends[value + 1] += 1
    return order, ends[:-1]


@compiled
def _improve(
    best: np.ndarray,
    sides: np.ndarray,
    rewards: np.ndarray,
    ends: np.ndarray,
    place: np.ndarray,
    n_places: int,
    min_leaf: int,
) -> None:
    """Raise `best` (2, cuts) wherever a split in this one ordering of a child does better.

    With action a before the child's cut and b after it, the reward is b's total plus a prefix sum
    of a - b. The highest prefix serves (a, b), and the lowest (b, a).
    """
    height = 1
    while 1 << height < n_places:
        height += 1
    tree, n_cuts = np.empty((2 << height, 4), np.int64), len(ends) - 1
    n_actions = rewards.shape[1] - 1
    for side, a, b in np.ndindex(2, n_actions, n_actions):
        if a >= b:
            continue
        tree[:] = 0
        for step in range(n_cuts - 1):
            arriving = n_cuts - 1 - step if side else step
            cut, start, stop = arriving - side, ends[arriving], ends[arriving + 1]
            in_bulk = (stop - start) * height > 1 << height
            for cell in range(start, stop):
                change = rewards[cell, a] - rewards[cell, b]
                _add(tree, (1 << height) + place[cell], change, rewards[cell, -1], not in_bulk)
            if in_bulk:
                _rebuild(tree)
            total_a, total_b = sides[side, cut, a], sides[side, cut, b]
            high, low = tree[1, HIGH], tree[1, LOW]
            if min_leaf > 1 and max(total_b + high, total_a - low) > best[side, cut]:
                high, low = _allowed_prefixes(tree, min_leaf)
            best[side, cut] = max(best[side, cut], total_b + high, total_a - low)


@compiled
def _add(tree: np.ndarray, leaf: int, change: int, units: int, climb: bool) -> None:
    """Add to a leaf of the segment tree, and if asked to the nodes above it."""
    node, one = np.uint64(leaf), np.uint64(1)
    total = high = low = tree[node, SUM] + change
    while True:
        tree[node, SUM], tree[node, HIGH], tree[node, LOW] = total, high, low
        tree[node, COUNT] += units
        if node == one or not climb:
            return
        other, is_right = (
            node ^ one,
            -np.int64(node & one),
        )  # A mask: a branch would be a coin toss.
        before, after = tree[other, SUM] & is_right, total & ~is_right
        high = max(before + high, after + tree[other, HIGH])
        low = min(before + low, after + tree[other, LOW])
        total, node = total + tree[other, SUM], node >> one


@compiled
def _rebuild(tree: np.ndarray) -> None:
    for node in range(len(tree) // 2 - 1, 0, -1):
        left, right = 2 * node, 2 * node + 1
        tree[node, SUM] = tree[left, SUM] + tree[right, SUM]
        tree[node, HIGH] = max(tree[left, HIGH], tree[left, SUM] + tree[right, HIGH])
        tree[node, LOW] = min(tree[left, LOW], tree[left, SUM] + tree[right, LOW])
        tree[node, COUNT] = tree[left, COUNT] + tree[right, COUNT]


@compiled
def _allowed_prefixes(tree: np.ndarray, min_leaf: int) -> tuple[int, int]:
    """The highest and lowest prefix sums that leave `min_leaf` units on each side."""
    high, low = IMPOSSIBLE, -IMPOSSIBLE
    if tree[1, COUNT] < 2 * min_leaf:
        return high, low
    leaf, before = _reaching(tree, min_leaf)
    stop = _reaching(tree, tree[1, COUNT] - min_leaf + 1)[0]
    while leaf < stop:
        node, span = leaf, 1
        while node % 2 == 0 and leaf + 2 * span <= stop:
            node, span = node // 2, 2 * span
        high, low = max(high, before + tree[node, HIGH]), min(low, before + tree[node, LOW])
        before, leaf = before + tree[node, SUM], leaf + span
    return high, low


@compiled
def _reaching(tree: np.ndarray, units: int) -> tuple[int, int]:
    """The leaf at which the count from the left reaches `units`, and the sum before it."""
    node, before = 1, 0
    while 2 * node < len(tree):
        node *= 2
        if tree[node, COUNT] < units:
            units, before, node = units - tree[node, COUNT], before + tree[node, SUM], node + 1
    return node, before

"""The compiled kernels that send units down grown trees."""

import numpy as np

from graphite.core.compiled import compiled
from graphite.forests.tree import CUT, FEATURE, LEFT, SHIFT


@compiled
def find_leaves(
    nodes: np.ndarray, roots: np.ndarray, codes: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The leaf of each unit in each tree, (trees, units); -1 where `wanted` is False.

    All units take one step at a time, without a branch, so that the processor overlaps their
    walks. LEFT counts from the tree's root.
    """
    leaves = np.zeros((len(roots), codes.shape[1]), np.int32)
    walking = np.zeros(codes.shape[1], np.int32)
    for tree in range(len(roots)):
        root, place, n_walking = roots[tree], leaves[tree], 0
        for unit in range(len(place)):
            walking[np.uint32(n_walking)], place[unit] = unit, (root + 1) * wanted[tree, unit] - 1
            n_walking += wanted[tree, unit]
        while n_walking and nodes[root, LEFT]:
            n_steps, n_walking = n_walking, 0
            for i in range(n_steps):
                walker = np.uint32(walking[i])
                node = np.uint32(place[walker])
                code = codes[np.uint32(nodes[node, FEATURE]), walker]
                right = (code + nodes[node, SHIFT]) & 255 > nodes[node, CUT]
                child = np.uint32(root + nodes[node, LEFT] + right)
                place[walker], walking[np.uint32(n_walking)] = child, walker
                n_walking += nodes[child, LEFT] != 0
    return leaves


@compiled
def sum_means(leaves: np.ndarray, means: np.ndarray, width: int | None) -> np.ndarray:
    """For each unit, the sum of its leaves' rows of `means`.

    `width` is None for a single response, for which numba compiles a version without inner loops.
    """
    n_columns = 2 if width is None else means.shape[1]
    totals = np.zeros((leaves.shape[1], n_columns), np.float64)
    for tree in range(len(leaves)):
        for unit in range(leaves.shape[1]):
            leaf = leaves[tree, unit]
            for column in range(n_columns):
                totals[unit, column] += means[leaf, column]
    return totals


@compiled
def sum_pair_squares(
    leaves: np.ndarray, means: np.ndarray, theta: np.ndarray, inverse: np.ndarray, width: int | None
) -> np.ndarray:
    """(2, units, K): over pairs of trees, the squared sums and differences of B̄⁻¹ (A - B θ)."""
    size = 1 if width is None else width
    totals = np.zeros((2, leaves.shape[1], size), np.float64)
    first, second = np.zeros(size, np.float64), np.zeros(size, np.float64)
    for tree in range(0, len(leaves), 2):
        for unit in range(leaves.shape[1]):
            one, other = leaves[tree, unit], leaves[tree + 1, unit]
            if size > 1 and one < 0:  # for one response, adding zeros costs less than this branch
                continue
            for j in range(size):
                left, right = means[one, j], means[other, j]
                for k in range(size):
                    left -= means[one, np.uint32(size * (j + 1) + k)] * theta[unit, k]
                    right -= means[other, np.uint32(size * (j + 1) + k)] * theta[unit, k]
                first[j], second[j] = left, right
            for j in range(size):
                left = right = 0.0
                for k in range(size):
                    left += inverse[unit, j, k] * first[k]
                    right += inverse[unit, j, k] * second[k]
                totals[0, unit, j] += (left + right) ** 2
                totals[1, unit, j] += (left - right) ** 2
    return totals


@compiled
def sum_leaf_rows(
    leaves: np.ndarray, starts: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int
) -> np.ndarray:
    """For each unit, the sum over its leaves of their rows in a sparse (CSR) table."""
    totals = np.zeros((leaves.shape[1], width), np.float64)
    for tree in range(len(leaves)):
        for unit in range(leaves.shape[1]):
            leaf = leaves[tree, unit]
            if leaf >= 0:
                for i in range(np.uint32(starts[leaf]), np.uint32(starts[leaf + 1])):
                    totals[unit, np.uint32(columns[np.uint32(i)])] += values[np.uint32(i)]
    return totals

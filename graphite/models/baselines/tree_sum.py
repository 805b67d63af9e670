"""A sum of trees as a list of leaves, which can be saved and which scores a whole grid at once."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

# A node's (feature, threshold, left child, right child), or a leaf's value.
type Expand = Callable[[Any], tuple[int, float, Any, Any] | float]
# The (feature, threshold, left) of each condition on the way to a leaf.
type Path = tuple[tuple[int, float, bool], ...]


class TreeSum(NamedTuple):
    """A leaf adds `value` where, for each of its conditions, (z[feature] <= threshold) == left."""

    feature: np.ndarray  # (leaves, depth); -1 pads a short path
    threshold: np.ndarray
    left: np.ndarray
    value: np.ndarray

    def predict(self, units: np.ndarray, treatments: np.ndarray) -> np.ndarray:
        """(units, treatments) sums, where z is a unit's features followed by a treatment's.

        A leaf holds some units times some treatments, so the sum is a matrix product.
        """
        total = np.zeros((len(units), len(treatments)))
        step = max(1, 2**22 // (len(units) + len(treatments)))
        for start in range(0, len(self.value), step):
            part = TreeSum(*(field[start : start + step] for field in self))
            total += (part._holds(units, 0) * part.value) @ part._holds(
                treatments, units.shape[1]
            ).T
        return total

    def _holds(self, z: np.ndarray, offset: int) -> np.ndarray:
        """(rows, leaves): whether a row meets the conditions on its own block of features."""
        holds = np.ones((len(z), len(self.value)), bool)
        for column, threshold, left in zip(
            self.feature.T - offset, self.threshold.T, self.left.T, strict=True
        ):
            own = (column >= 0) & (column < z.shape[1])
            holds[:, own] &= (z[:, column[own]] <= threshold[own]) == left[own]
        return holds


def walk(node: Any, expand: Expand, path: Path = ()) -> Iterator[tuple[Path, float]]:
    """The conditions and value of each leaf under a node."""
    match expand(node):
        case (feature, threshold, left, right):
            yield from walk(left, expand, (*path, (feature, threshold, True)))
            yield from walk(right, expand, (*path, (feature, threshold, False)))
        case value:
            yield path, value


def sum_of_leaves(leaves: Iterable[tuple[Path, float]], weight: float, offset: float) -> TreeSum:
    """`offset + weight * (sum of the leaves)`. Draws of a chain share many leaves, which merge."""
    values: dict[Path, float] = {(): offset}
    for path, value in leaves:
        values[path] = values.get(path, 0.0) + weight * value
    depth = max(1, *map(len, values))
    paths = np.array([path + ((-1, 0.0, False),) * (depth - len(path)) for path in values])
    feature, threshold, left = np.moveaxis(paths, 2, 0)
    return TreeSum(feature.astype(int), threshold, left == 1, np.array(list(values.values())))

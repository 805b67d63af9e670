"""The kernel: a sum over parts, each a shape in the covariates, and over the arms that share it.

A part can enter every arm alike, where it is no effect at all; the contrast of treated and
control; the treated alone; the control alone; or, of many arms, any one. Each way has a variance.
"""

from typing import NamedTuple

import numpy as np

from graphite.gp.scales import GRID, Terms
from graphite.gp.shapes import Features, Product, Surface

# The prior chance that a part enters in each way. Outcomes vary more readily than effects do.
WAYS = {"every arm": 0.5, "contrast": 0.2, "treated": 0.05, "control": 0.05, "one arm": 0.05}
PRIOR_COUNT = 4  # how many of a family's terms it takes to outweigh the prior
FIRM = 1e6  # a count that no family outweighs


class Part(NamedTuple):
    """A shape, and what is believed of it."""

    shape: Surface | Product
    kind: str
    columns: tuple[int, ...] = ()  # the covariates that it belongs to, if they are few
    chance: float = 1.0  # of a product that was found by search and is not yet beyond doubt
    levels: np.ndarray | int = 0  # the latest place in GRID, for each way


def ways_of(shares: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The ways for arms of these sizes, and (ways, arms): the loading of each on each arm."""
    treated = 1.0 * (np.arange(len(shares)) > 0)
    loadings = [np.ones(len(shares)), treated - treated @ shares, treated, 1 - treated]
    alone = list(np.eye(len(shares))[1:]) if len(shares) > 2 else []
    return list(WAYS)[:-1] + ["one arm"] * len(alone), np.array(loadings + alone)


def in_order(parts: list[Part]) -> list[Part]:
    """The parts that have features, in the order of `Features`."""
    kept = [part for part in parts if part.shape.size]
    return sorted(kept, key=lambda part: isinstance(part.shape, Product))


def features_of(parts: list[Part]) -> Features:
    shapes = [part.shape for part in parts]
    return Features(
        [shape for shape in shapes if isinstance(shape, Surface)],
        [shape for shape in shapes if isinstance(shape, Product)],
    )


def terms_of(parts: list[Part], shares: np.ndarray, strong: np.ndarray) -> Terms:
    """A term for each part and way. Covariates known to be `strong` have families of their own."""
    ways, loadings = ways_of(shares)
    sizes = np.array([part.shape.size for part in parts])
    families = [
        f"{part.kind} {way} {strong[list(part.columns)].all()}" for part in parts for way in ways
    ]
    return Terms(
        (sizes.cumsum() - sizes).repeat(len(ways)),
        sizes.repeat(len(ways)),
        np.tile(loadings, (len(parts), 1)),
        np.array([_prior(part, way) for part in parts for way in ways]),
        np.unique(families, return_inverse=True)[1],
    )


def _log_normal(median: float, spread: float) -> np.ndarray:
    """Over the positive levels of GRID, for the standard deviation."""
    density = np.exp(-0.5 * (np.log(np.sqrt(GRID[1:]) / median) / spread) ** 2)
    return density / density.sum()


USUAL, FOUND = _log_normal(0.08, 1.5), _log_normal(0.5, 1.0)


def _prior(part: Part, way: str) -> np.ndarray:
    if part.kind == "constant":
        return FIRM * (GRID[-1] == GRID)
    if part.kind == "chance" and way != "every arm":
        return FIRM * (GRID == 0)
    if part.kind == "product":
        chance = min(part.chance, WAYS[way])
        return FIRM * np.append(1 - chance, chance * FOUND)
    return PRIOR_COUNT * np.append(1 - WAYS[way], WAYS[way] * USUAL)

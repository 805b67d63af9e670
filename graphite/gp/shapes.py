"""The shapes of a kernel's terms: smooth surfaces, and products of lines and steps."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from graphite.gp.kernels import nystroem, spread_out

ROWS_AT_ONCE = 5_000
# A surface that barely bends among the rows is not scaled up, or it would be huge beyond them.
LEAST_POWER = 0.03


class Surface(NamedTuple):
    """Features whose inner product is a Gaussian kernel along some axes, less its flat part."""

    axes: np.ndarray  # (covariates, axes), in units of the length scale
    landmarks: np.ndarray
    mixing: np.ndarray  # (1 + axes + landmarks, features)

    @property
    def size(self) -> int:
        return self.mixing.shape[1]

    def raw(self, z: np.ndarray) -> np.ndarray:
        """A constant, the place on each axis, and a bump at each landmark."""
        used = self.axes.any(axis=1)
        scores = z[:, used] @ self.axes[used]
        near = scores @ self.landmarks.T
        near -= 0.5 * np.vecdot(scores, scores)[:, None]
        near -= 0.5 * np.vecdot(self.landmarks, self.landmarks)
        return np.column_stack([np.ones(len(z)), scores, np.exp(near, out=near)])

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return self.raw(z) @ self.mixing


def learn_surface(z: np.ndarray, axes: np.ndarray, rank: int) -> Surface:
    """Up to `rank` leading features on the rows `z`, scaled to a total variance of 1."""
    landmarks = spread_out(z @ axes, 2 * rank + 4)
    surface = Surface(axes, landmarks, np.zeros(0))
    raw = surface.raw(z)
    flat, bumps = np.hsplit(raw, [1 + axes.shape[1]])
    trend = np.linalg.lstsq(flat, bumps, rcond=1e-8)[0]
    mixing = np.vstack([-trend, np.eye(len(landmarks))]) @ nystroem(landmarks)
    features = raw @ mixing
    power, rotation = np.linalg.eigh(features.T @ features / len(z))
    leading = np.flatnonzero(power > max(1e-3 * power[-1], 1e-10))[::-1][:rank]
    scale = np.sqrt(max(power[leading].sum(), LEAST_POWER))
    return surface._replace(mixing=mixing @ rotation[:, leading] / scale)


def slopes_along(axes: np.ndarray) -> Surface:
    """The flat part that `learn_surface` leaves out."""
    return Surface(axes, np.zeros((0, axes.shape[1])), np.eye(1 + axes.shape[1])[:, 1:])


class Factor(NamedTuple):
    """A covariate as it is, or a step or hinge in it that is 0 on one side of a cut."""

    column: int
    form: str = "line"  # or "step", or "hinge"
    cut: float = 0.0
    side: int = 1  # 1 if it is nonzero above the cut, and -1 if below
    width: float = 0.0  # over which a step rises

    def __call__(self, z: np.ndarray) -> np.ndarray:
        beyond = self.side * (z[:, self.column] - self.cut)
        if self.form == "line":
            return beyond
        if self.form == "hinge":
            return np.maximum(beyond, 0)
        return expit(beyond / self.width) if self.width else 1.0 * (beyond > 0)


class Product(NamedTuple):
    """One feature: a product of factors. That of none is the constant."""

    factors: list[Factor]

    @property
    def size(self) -> int:
        return 1

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(factor.column for factor in self.factors)

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return math.prod((factor(z) for factor in self.factors), start=np.ones(len(z)))[:, None]


class Features(NamedTuple):
    """φ(z): the features of the surfaces, and then the products."""

    surfaces: list[Surface]
    products: list[Product]

    def __call__(self, z: np.ndarray) -> np.ndarray:
        shapes: list[Surface | Product] = [*self.surfaces, *self.products]
        values = np.empty((len(z), sum(shape.size for shape in shapes)), np.float32)
        for start in range(0, len(z), ROWS_AT_ONCE):
            some = np.asfortranarray(z[start : start + ROWS_AT_ONCE])
            values[start : start + len(some)] = np.hstack([shape(some) for shape in shapes])
        return values

"""The process as a linear model, and its posterior: exact for few pairs, iterative for many.

Pair i, of unit u and treatment t, is y = W[t, 0] + loading[t] (W[t, 1:] φ(u) + F[t] b[u]) + noise.
Down the treatments, column 0 of W has covariance `level`, and every other column has `slopes`. A
unit's b is standard normal, so F F' is how treatments vary together beyond what φ explains.
"""

import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from graphite.gp.evidence import invert
from graphite.gp.pairs import Pairs

MAX_ITERATIONS = 1_000


class Covariances(NamedTuple):
    """Everything about the treatments that the process takes as given."""

    level: np.ndarray
    slopes: np.ndarray
    factors: np.ndarray  # (treatments, factors)
    loading: np.ndarray


class Whitening(NamedTuple):
    """W = roots (scale ω) makes the posterior of ω standard normal on a complete screen."""

    level_root: np.ndarray
    slopes_root: np.ndarray
    scale: np.ndarray  # (treatments, 1 + features)

    def colour(self, white: np.ndarray) -> np.ndarray:
        return _mix(self.level_root, self.slopes_root, self.scale * white)


class Process:
    """Weights have the shape (treatments, 1 + features). The features must be orthogonal."""

    def __init__(
        self,
        pairs: Pairs,
        features: np.ndarray,
        prior: Covariances,
        noise: np.ndarray,
        is_exact: bool,
    ) -> None:
        self.pairs, self.features, self.prior = pairs, features, prior
        self.noise, self.is_exact = noise, is_exact
        self.shape = (len(prior.level), 1 + features.shape[1])
        self.load = prior.loading[pairs.treatment]
        self.factors = prior.factors * prior.loading[:, None]
        k = self.factors.shape[1]
        squares = (self.factors[:, :, None] * self.factors[:, None]).reshape(-1, k * k)
        precisions = (pairs.table(1 / noise) @ squares).reshape(-1, k, k) + np.eye(k)
        # R'R is the covariance of a unit's b, given W.
        self.unit_roots = np.linalg.inv(np.linalg.cholesky(precisions))

    def solve(
        self, targets: np.ndarray, tolerance: float = 1e-3, start: np.ndarray | None = None
    ) -> np.ndarray:
        """The posterior mean of W. `tolerance` is in posterior standard deviations."""
        if self.is_exact:
            return _mix(*self.prior[:2], self._pull(self._inverse @ targets))
        whitening = self.whitening
        *roots, scale = whitening

        def pull(values: np.ndarray) -> np.ndarray:
            return scale * _mix(roots[0].T, roots[1].T, self._pull(self.denoise(values)))

        def precision(flat: np.ndarray) -> np.ndarray:
            white = flat.reshape(self.shape)
            return (scale**2 * white + pull(self.fitted(whitening.colour(white)))).ravel()

        right = pull(targets).ravel()
        first = None if start is None else (self.in_prior_units(start) / scale).ravel()
        system = LinearOperator((right.size, right.size), precision, dtype=float)
        limit = tolerance * np.sqrt(right.size)
        white, failed = cg(system, right, first, rtol=0, atol=limit, maxiter=MAX_ITERATIONS)
        if failed:
            message = "GraphGP's solver stopped early, so its predictions are approximate."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return whitening.colour(white.reshape(self.shape))

    def in_prior_units(self, weights: np.ndarray) -> np.ndarray:
        """The coordinates in which W is standard normal beforehand."""
        return _mix(*self.inverse_roots, weights)

    def fitted(self, weights: np.ndarray) -> np.ndarray:
        """Each pair's value under W, without its unit's own effects b."""
        slopes = self.pairs.products(self.features, weights[:, 1:])
        return weights[self.pairs.treatment, 0] + self.load * slopes

    def unit_effects(self, residuals: np.ndarray) -> np.ndarray:
        """(units, factors): the posterior mean of b, given what W leaves unexplained."""
        totals = self.pairs.table(residuals / self.noise) @ self.factors
        return (totals[:, None] @ self.unit_roots.mT @ self.unit_roots)[:, 0]

    def denoise(self, values: np.ndarray) -> np.ndarray:
        """Multiply by the inverse covariance of noise plus unit effects (Woodbury's identity)."""
        return (values - self.pairs.products(self.unit_effects(values), self.factors)) / self.noise

    def left_out(self, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's error and its variance, if predicted from the others.

        Among many pairs, one is taken not to move W.
        """
        if self.is_exact:
            pulls, precisions = self._inverse @ targets, np.diag(self._inverse)
        else:
            pulls = self.denoise(targets - self.fitted(weights))
            precisions = 1 / self.noise - np.sum(self._explained**2, axis=1)
        return pulls / precisions, 1 / precisions

    def rehearse(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A W from the prior, and its estimate from outcomes simulated under it."""
        weights = _mix(*self._prior_roots, rng.standard_normal(self.shape))
        effects = rng.standard_normal(self.unit_roots.shape[:2])
        noise = rng.normal(self.pairs.products(effects, self.factors), np.sqrt(self.noise))
        return weights, self.solve(self.fitted(weights) + noise, tolerance=0.01)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A posterior draw of W, less its mean.

        Among many pairs it is from the posterior of a complete screen with as much information.
        """
        if self.is_exact:
            return np.subtract(*self.rehearse(rng))
        return self.whitening.colour(rng.standard_normal(self.shape))

    @cached_property
    def information(self) -> np.ndarray:
        """(treatments, treatments): the sum over units of the inverse covariance of their pairs."""
        (n, size), k = self.pairs.shape, self.factors.shape[1]
        unit, t = self.pairs.unit, self.pairs.treatment
        if self.pairs.is_dense:
            table = np.zeros((size, n, k))
            table[t, unit] = self._explained
            shared = table.reshape(size, -1) @ table.reshape(size, -1).T
        else:
            where = t.repeat(k), (unit[:, None] * k + np.arange(k)).ravel()
            listed = sparse.csr_array((self._explained.ravel(), where))
            shared = (listed @ listed.T).toarray()
        return np.diag(np.bincount(t, 1 / self.noise)) - shared

    @cached_property
    def whitening(self) -> Whitening:
        """A complete screen's precision is a Kronecker product plus I.

        With orthogonal features it is diagonal once the treatments' side is. On other designs it
        is near enough for few iterations.
        """
        roots, gains, loading = [], [], self.prior.loading
        seen = self.information, self.information * np.outer(loading, loading)
        for root, information in zip(self._prior_roots, seen, strict=True):
            gain, rotation = np.linalg.eigh(root.T @ information @ root)
            roots.append(root @ rotation)
            gains.append(gain.clip(0))
        power = np.average(self.features**2, axis=0, weights=np.bincount(self.pairs.unit))
        diagonal = 1 + np.column_stack([gains[0], np.outer(gains[1], power)])
        return Whitening(roots[0], roots[1], diagonal**-0.5)

    @cached_property
    def inverse_roots(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.inv(self.whitening.level_root), np.linalg.inv(self.whitening.slopes_root)

    @cached_property
    def _prior_roots(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.cholesky(self.prior.level), np.linalg.cholesky(self.prior.slopes)

    @cached_property
    def _explained(self) -> np.ndarray:
        """(pairs, factors) Z, such that a unit's inverse covariance is 1 / noise - Z Z'."""
        unit, t = self.pairs.unit, self.pairs.treatment
        if self.pairs.is_dense:
            products = (self.factors @ self.unit_roots.mT)[unit, t]
        else:
            products = np.column_stack(
                [self.pairs.products(row, self.factors) for row in self.unit_roots.swapaxes(0, 1)]
            )
        return products / self.noise[:, None]

    @cached_property
    def _inverse(self) -> np.ndarray:
        unit, t = self.pairs.unit, self.pairs.treatment
        phi, together = self.features[unit] * self.load[:, None], self.factors @ self.factors.T
        kernel = phi @ phi.T * self.prior.slopes[t][:, t] + self.prior.level[t][:, t]
        kernel += together[t][:, t] * (unit[:, None] == unit) + np.diag(self.noise)
        return invert(linalg.cholesky(kernel, lower=True, check_finite=False))

    def _pull(self, values: np.ndarray) -> np.ndarray:
        """The transpose of `fitted`."""
        slopes = self.pairs.table(self.load * values).T @ self.features
        return np.column_stack([np.bincount(self.pairs.treatment, values), slopes])


def _mix(level: np.ndarray, slopes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Multiply column 0 of the weights by one matrix, and every other column by another."""
    mixed = slopes @ weights
    mixed[:, 0] = level @ weights[:, 0]
    return mixed

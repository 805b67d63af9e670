"""The process as a linear model, and its posterior: exact for few pairs, iterative for many.

Pair i, of unit u and treatment t, is y = W[t, 0] + loading[t] (W[t, 1:] φ(u) + b[u]) + noise.
Down the treatments, column 0 of W has covariance `level`, and every other column has `slopes`.
"""

import warnings
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from graphite.gp import evidence
from graphite.gp.pairs import Pairs

MAX_ITERATIONS = 1_000


class Process:
    """Weights have the shape (treatments, 1 + features, k), and targets the shape (pairs, k)."""

    def __init__(
        self,
        pairs: Pairs,
        features: np.ndarray,
        level: np.ndarray,
        slopes: np.ndarray,
        loading: np.ndarray,
        unit_variance: float,
        noise: np.ndarray,
    ) -> None:
        self.pairs, self.features, self.level, self.slopes = pairs, features, level, slopes
        self.loading, self.unit_variance, self.noise = loading, unit_variance, noise
        n, n_treatments = len(pairs.y), len(level)
        self.is_exact = n <= evidence.EXACT_PAIRS
        self.shape = (n_treatments, 1 + features.shape[1])
        starts = np.searchsorted(pairs.treatment, np.arange(n_treatments + 1))
        self.runs = [slice(*ends) for ends in pairwise(starts)]
        self.load = loading[pairs.treatment]
        self.units = sparse.csr_array((self.load, (np.arange(n), pairs.unit)))
        per_unit = np.bincount(pairs.unit, self.load**2 / noise)
        self.unit_posterior_variance = 1 / (1 / unit_variance + per_unit)

    def solve(self, targets: np.ndarray, tolerance: float = 1e-3) -> np.ndarray:
        """The posterior mean of W. `tolerance` is in posterior standard deviations."""
        if self.is_exact:
            pulled = self._pull(linalg.cho_solve((self._factor, True), targets))
            return _mix(self.level, self.slopes, pulled)
        roots, scale = self._whitening

        def push(white: np.ndarray) -> np.ndarray:
            return _mix(roots[0], roots[1], scale * white.reshape(*self.shape, -1))

        def pull(values: np.ndarray) -> np.ndarray:
            return scale * _mix(roots[0].T, roots[1].T, self._pull(self._denoise(values)))

        def precision(white: np.ndarray) -> np.ndarray:
            prior = scale**2 * white.reshape(*self.shape, -1)
            return (prior + pull(self.fitted(push(white)))).ravel()

        right = pull(targets).ravel()
        system = LinearOperator((right.size, right.size), precision, dtype=float)
        limit = tolerance * np.sqrt(right.size)
        white, failed = cg(system, right, rtol=0, atol=limit, maxiter=MAX_ITERATIONS)
        if failed:
            message = "GraphGP's solver stopped early, so its predictions are approximate."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return push(white)

    def fitted(self, weights: np.ndarray) -> np.ndarray:
        """Each pair's value under W, without its unit's own effect b."""
        values = np.empty((len(self.noise), weights.shape[2]))
        for run, w, loading in zip(self.runs, weights, self.loading, strict=True):
            values[run] = w[0] + loading * (self.features[self.pairs.unit[run]] @ w[1:])
        return values

    def unit_effects(self, residuals: np.ndarray) -> np.ndarray:
        """(units, k): the posterior mean of b, given what W leaves unexplained."""
        totals = self.units.T @ (residuals / self.noise[:, None])
        return self.unit_posterior_variance[:, None] * totals

    def surprises(self, weights: np.ndarray) -> np.ndarray:
        """Standardised residuals: left-one-out if exact; one pair in many hardly moves the fit."""
        if self.is_exact:
            inverse = evidence.invert(self._factor)
            z = inverse @ self.pairs.y / np.sqrt(np.diag(inverse))
        else:
            z = self._denoise(self.pairs.y[:, None] - self.fitted(weights))[:, 0]
            z *= np.sqrt(self.noise)
        return z / (np.sqrt(np.mean(z**2)) or 1.0)

    def draw(
        self, rng: np.random.Generator, batches: Iterable[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Posterior draws of W and b, less their means: a prior draw less its own estimate."""
        roots = np.linalg.cholesky(self.level), np.linalg.cholesky(self.slopes)
        all_weights, all_effects = [], []
        for k in batches:
            weights = _mix(*roots, rng.standard_normal((*self.shape, k)))
            effects = rng.normal(0, np.sqrt(self.unit_variance), (len(self.features), k))
            noise = rng.normal(0, np.sqrt(self.noise)[:, None], (len(self.noise), k))
            noise += self.units @ effects
            weights -= self.solve(self.fitted(weights) + noise, tolerance=0.01)
            effects -= self.unit_effects(self.fitted(weights) + noise)
            all_weights.append(weights.astype(np.float32))
            all_effects.append(effects.astype(np.float32))
        return np.concatenate(all_weights, axis=2), np.hstack(all_effects)

    def _pull(self, values: np.ndarray) -> np.ndarray:
        """The transpose of `fitted`."""
        weights = np.empty((*self.shape, values.shape[1]))
        for run, w, loading in zip(self.runs, weights, self.loading, strict=True):
            w[0] = values[run].sum(axis=0)
            w[1:] = self.features[self.pairs.unit[run]].T @ (loading * values[run])
        return weights

    def _denoise(self, values: np.ndarray) -> np.ndarray:
        """Multiply by the inverse covariance of noise plus unit effects (Woodbury's identity)."""
        return (values - self.units @ self.unit_effects(values)) / self.noise[:, None]

    @cached_property
    def _factor(self) -> np.ndarray:
        unit, t = self.pairs.unit, self.pairs.treatment
        phi = self.features[unit]
        kernel = phi @ phi.T * self.slopes[t][:, t] + self.unit_variance * (unit[:, None] == unit)
        kernel *= np.outer(self.load, self.load)
        return np.linalg.cholesky(kernel + self.level[t][:, t] + np.diag(self.noise))

    @cached_property
    def _whitening(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Roots of the two priors, and a scale, that leave a complete screen's precision as I.

        That precision is a Kronecker product plus I. With orthogonal features it is diagonal once
        the treatments' side is. On other designs it is near enough for few iterations.
        """
        roots, gains = [], []
        for prior, load in [(self.level, np.ones_like(self.load)), (self.slopes, self.load)]:
            where = (self.pairs.unit, self.pairs.treatment)
            cross = sparse.csr_array((load * self.load / self.noise, where))
            shared = cross.T @ (cross * self.unit_posterior_variance[:, None])
            gram = np.diag(np.bincount(where[1], load**2 / self.noise)) - shared.toarray()
            root = np.linalg.cholesky(prior)
            gain, rotation = np.linalg.eigh(root.T @ gram @ root)
            roots.append(root @ rotation)
            gains.append(gain.clip(0))
        power = np.average(self.features**2, axis=0, weights=np.bincount(self.pairs.unit))
        diagonal = 1 + np.column_stack([gains[0], np.outer(gains[1], power)])
        return roots, diagonal[..., None] ** -0.5


def _mix(level: np.ndarray, slopes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Multiply column 0 of the weights by one matrix, and every other column by another."""
    mixed = np.tensordot(slopes, weights, 1)
    mixed[:, 0] = level @ weights[:, 0]
    return mixed

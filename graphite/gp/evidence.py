"""The kernel's weights, by Newton steps on the marginal likelihood with log-normal priors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from graphite.gp.pairs import Pairs

EXACT_PAIRS = 2_000
BLOCK_PAIRS = 1_000
MAX_BLOCKS = 18
MAX_STEPS = 20
# Prior medians, in units of the outcome's variance.
PRIOR = {
    "drug": 0.12,
    "structure": 0.45,
    "covariates": 0.05,
    "covariates x drug": 0.03,
    "covariates x structure": 0.03,
    "unit": 0.05,
    "noise": 0.22,
}
_FLOOR = np.array([1e-7] * 6 + [1e-5])


class Variances(NamedTuple):
    """The weights of the kernel. `level` and `slopes` are arguments of `treatment_kernel`."""

    level: np.ndarray
    slopes: np.ndarray
    unit: float
    noise: float
    features: np.ndarray


def fit_variances(
    pairs: Pairs,
    features: np.ndarray,
    knobs: np.ndarray,
    similarity: np.ndarray,
    switched_on: np.ndarray,
    rng: np.random.Generator,
    steps: Iterable[int],
) -> Variances:
    """The most probable weights. log variances = log prior + design θ, with θ standard normal."""
    own = np.eye(len(PRIOR))
    # With one row per unit, only the prior can tell a unit's own effect from noise: tie them.
    own[-2:, -1] = 1.5
    design = linalg.block_diag(own, knobs)
    blocks = [pairs.take(rows) for rows in _blocks(pairs, rng)]

    def variances(theta: np.ndarray) -> Variances:
        named, per_feature = np.split(np.exp(design @ theta), [len(PRIOR)])
        w = named * switched_on * list(PRIOR.values()) + _FLOOR
        return Variances(np.append(1.0, w[:2]), w[2:5], float(w[5]), float(w[6]), per_feature)

    theta, step, best = np.zeros(design.shape[1]), np.zeros(design.shape[1]), -np.inf
    for _ in steps:
        trial = theta + step
        parts = [evidence(b, features, similarity, variances(trial), design) for b in blocks]
        value, gradient, information = (sum(part) for part in zip(*parts, strict=True))
        if value - trial @ trial / 2 < best:
            step /= 3
            continue
        theta, best, gradient = trial, value - trial @ trial / 2, gradient - trial
        step = np.linalg.solve(information + np.eye(len(theta)), gradient)
        has_converged = step @ gradient < 0.5 * len(blocks)
        step /= max(1.0, np.abs(step).max() / 1.5)
        if has_converged:
            return variances(theta + step)
    return variances(theta)


def evidence(
    pairs: Pairs, features: np.ndarray, similarity: np.ndarray, v: Variances, design: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log marginal likelihood, its gradient in θ, and the average information.

    With a = K⁻¹y, they are ½ tr((aa' - K⁻¹) ∂K) and ½ (∂K a)' K⁻¹ (∂K a).
    """
    t = pairs.treatment
    phi = features[pairs.unit] * np.sqrt(v.features)
    units, alike = phi @ phi.T, similarity[t][:, t]
    same_drug, same_unit = t[:, None] == t, pairs.unit[:, None] == pairs.unit
    terms = [
        (v.level[1], same_drug),
        (v.level[2], alike),
        (v.slopes[0], units),
        (v.slopes[1], units * same_drug),
        (v.slopes[2], units * alike),
        (v.unit, same_unit),
    ]
    kernel = v.level[0] + np.diag(v.noise + pairs.error)
    for weight, term in terms:
        kernel += weight * term
    factor = linalg.cholesky(kernel, lower=True, overwrite_a=True, check_finite=False)
    inverse = invert(factor)
    a = inverse @ pairs.y
    value = -0.5 * a @ pairs.y - np.log(np.diag(factor)).sum()

    slopes = v.slopes[0] + v.slopes[1] * same_drug + v.slopes[2] * alike
    moved = np.column_stack(
        [*(w * (term @ a) for w, term in terms), v.noise * a, phi * (slopes @ (phi * a[:, None]))]
    )
    traces = np.concatenate(
        [
            [w * np.vdot(inverse, term) for w, term in terms],
            [v.noise * np.trace(inverse)],
            np.sum(phi * ((inverse * slopes) @ phi), axis=0),
        ]
    )
    moved = moved @ design
    return value, 0.5 * (a @ moved - traces @ design), 0.5 * moved.T @ inverse @ moved


def invert(factor: np.ndarray) -> np.ndarray:
    """K⁻¹, from the lower Cholesky factor of K."""
    lower = linalg.lapack.dpotri(factor, lower=True)[0]
    inverse = np.add(lower, lower.T, order="C")
    np.fill_diagonal(inverse, np.diag(lower))
    return inverse


def _blocks(pairs: Pairs, rng: np.random.Generator) -> list[np.ndarray]:
    """All pairs if they are few. Otherwise random tiles of the screen, from tall to wide."""
    n = len(pairs.y)
    if n <= EXACT_PAIRS:
        return [np.arange(n)]
    blocks = []
    for width in np.resize([6, 24, 120], min(MAX_BLOCKS, 2 * n // BLOCK_PAIRS)):
        unit = rng.permutation(pairs.unit.max() + 1)[pairs.unit]
        band = rng.permutation(pairs.treatment.max() + 1)[pairs.treatment] // width
        blocks.append(np.lexsort((unit, band))[:BLOCK_PAIRS])
    return blocks

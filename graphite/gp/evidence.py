"""The kernel's weights from few pairs: Newton steps on the exact marginal likelihood."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from graphite.gp.pairs import Pairs

MAX_STEPS = 20
# Prior medians, in units of the outcome's variance.
PRIOR = {
    "drug": 0.12,
    "structure": 0.45,
    "covariates": 0.05,
    "covariates x drug": 0.03,
    "covariates x structure": 0.08,
    "unit": 0.05,
    "noise": 0.22,
}
FLOOR = np.array([1e-7] * 6 + [1e-5])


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
) -> Variances:
    """The most probable weights. log variances = log prior + design θ, with θ standard normal."""
    own = np.eye(len(PRIOR))
    # With one row per unit, only the prior can tell a unit's own effect from noise: tie them.
    own[-2:, -1] = 1.5
    design = linalg.block_diag(own, knobs)

    def variances(theta: np.ndarray) -> Variances:
        named, per_feature = np.split(np.exp(design @ theta), [len(PRIOR)])
        w = named * switched_on * list(PRIOR.values()) + FLOOR
        return Variances(np.append(1.0, w[:2]), w[2:5], float(w[5]), float(w[6]), per_feature)

    theta, step, best = np.zeros(design.shape[1]), np.zeros(design.shape[1]), -np.inf
    for _ in range(MAX_STEPS):
        trial = theta + step
        value, gradient, information = evidence(
            pairs, features, similarity, variances(trial), design
        )
        if value - trial @ trial / 2 < best:
            step /= 3
            continue
        theta, best, gradient = trial, value - trial @ trial / 2, gradient - trial
        step = np.linalg.solve(information + np.eye(len(theta)), gradient)
        has_converged = step @ gradient < 0.5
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

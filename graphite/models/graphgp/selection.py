"""Choices as data: how strongly treatments were chosen for their outcomes, and what that reveals.

If a unit takes t with probability softmax(ρ y), then t's count has a mean near exp(a + ρ m_t),
where m_t is its mean observed outcome. Counts are negative binomial, because popularity has other
causes too, and are cut off at zero, because a treatment that nobody took is not in the data.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln

RHO_PRIOR_SD = 0.5  # per standard deviation of the outcome
MIN_TREATMENTS = 4


class Choices(NamedTuple):
    """ρ, and what each count says of its treatment's level m: exp(shift m - precision m² / 2)."""

    rho: float
    precision: np.ndarray
    shift: np.ndarray


def no_choices(n_treatments: int) -> Choices:
    return Choices(0.0, np.zeros(n_treatments), np.zeros(n_treatments))


def fit_choices(counts: np.ndarray, level: np.ndarray, level_variance: np.ndarray) -> Choices:
    """Estimate ρ ≥ 0 from each treatment's number of units and the posterior of its level."""
    if len(counts) < MIN_TREATMENTS or np.ptp(counts) == 0:
        return no_choices(len(counts))
    centred = level - np.average(level, weights=counts)

    def loss(parameters: np.ndarray) -> float:
        intercept, rho, log_habit = parameters
        rate = np.exp(intercept + rho * centred)
        size = 1 / (np.exp(log_habit) + rho**2 * level_variance)
        log_zero = -size * np.log1p(rate / size)
        log_chance = gammaln(counts + size) - gammaln(size) - counts * np.log1p(size / rate)
        log_prior = -0.5 * (rho / RHO_PRIOR_SD) ** 2 - 0.5 * ((log_habit + 3.5) / 2) ** 2
        return -np.sum(log_chance + log_zero - np.log(-np.expm1(log_zero))) - log_prior

    start, bounds = [np.log(counts.mean()), 0.0, -2.0], [(-8, 16), (0, 5), (-10, 4)]
    intercept, rho, log_habit = minimize(loss, start, method="L-BFGS-B", bounds=bounds).x
    rate, habit = np.exp(intercept + rho * centred), np.exp(log_habit)
    information = _score(counts, rate, habit + rho**2 * level_variance)[1]
    spread = centred - np.average(centred, weights=information)
    # Even odds beforehand that outcomes played no part (the Savage-Dickey ratio).
    precision = information @ spread**2 + RHO_PRIOR_SD**-2
    rho *= expit(0.5 * rho**2 * precision - 0.5 * np.log(precision * RHO_PRIOR_SD**2))

    score, information = _score(counts, np.exp(intercept + rho * centred), habit)
    # The counts rank the levels; their total says nothing of them.
    score -= information * score.sum() / information.sum()
    return Choices(float(rho), rho**2 * information, rho**2 * information * level + rho * score)


def _score(
    counts: np.ndarray, rate: np.ndarray, dispersion: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The score and Fisher information of each log rate."""
    seen = -np.expm1(-np.log1p(dispersion * rate) / dispersion)
    mean, damping = rate / seen, 1 + dispersion * rate
    variance = np.maximum(mean * (damping + rate - mean), 1e-12)
    return (counts - mean) / damping, variance / damping**2

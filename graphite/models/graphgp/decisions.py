"""What a unit's joint distribution says to do: which treatment is best, and which to measure."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

from graphite.models.graphgp.outcomes import Scale
from graphite.models.graphgp.predictive import Table

CONTESTS = 2_048


def chance_of_best(table: Table, scale: Scale, seed: int) -> np.ndarray:
    """(units, candidates): how often each has the highest outcome, as it would be recorded.

    Ties, as at a cap or among yes-or-no outcomes, are shared. Units share the random draws.
    """
    rng, (_, rank, size) = np.random.default_rng(seed), table.roots.shape
    level, slope, factors = table.candidates.draw_novelty(rng, CONTESTS)
    together, apart = rng.standard_normal((CONTESTS, rank)), rng.standard_normal((CONTESTS, size))
    wins, treatment, luck = np.empty(table.mean.shape), table.candidates.position, ndtr(apart)
    for unit, roots in enumerate(table.roots):
        z = table.mean[unit] + together @ roots + level + factors
        z += np.linalg.norm(table.phi[unit]) * slope
        if scale.is_binary:
            outcomes = luck < scale.recorded(z, treatment)
        else:
            outcomes = scale.recorded(z + apart * np.sqrt(table.noise[unit]), treatment)
        is_best = outcomes == outcomes.max(axis=1, keepdims=True)
        wins[unit] = np.mean(is_best / is_best.sum(axis=1, keepdims=True), axis=0)
    return wins


def knowledge_gradient(table: Table, measured: np.ndarray, sign: int) -> np.ndarray:
    """(units, candidates): how much one measurement should improve the best choice.

    A measurement reveals its own outcome, and moves the others as far as they vary with it.
    Pairs that are measured already get -inf.
    """
    is_measured = ~np.isnan(measured)
    means, variances = sign * np.where(is_measured, measured, table.mean), table.variance
    nodes, weights = hermegauss(21)
    values = np.empty(means.shape)
    for unit, roots in enumerate(table.roots):
        covariance = roots.T @ roots * ~is_measured[unit]
        np.fill_diagonal(covariance, variances[unit])
        moves = covariance / np.sqrt(variances[unit])[:, None]
        best = [np.max(means[unit] + node * moves, axis=1) for node in nodes]
        gain = np.average(best, axis=0, weights=weights) - means[unit].max()
        values[unit] = gain + 1e-9 * variances[unit]  # if nothing can change the choice, learn most
    return np.where(is_measured | (table.pair >= 0), -np.inf, values)

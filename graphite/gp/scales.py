"""A kernel that is a sum of many terms, most of them absent: draws of the terms' variances.

The process is y = Φ w + noise, where w = Σ_t B_t u_t and u_t ~ N(0, v_t I). The basis B_t puts a
run of features into each arm's weights, times the term's loading on that arm. With C the covariance
of y, all that the marginal likelihood needs is S = Φ' C⁻¹ Φ and q = Φ' C⁻¹ y, whatever the number
of rows. Each v_t is drawn in turn from a grid, with w integrated out (a collapsed Gibbs sampler).
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from graphite.core.compiled import compiled
from graphite.gp.evidence import invert

# Variances in units of the outcome's. The first, 0, leaves the term out.
GRID = np.append(0, np.geomspace(0.004, 4, 13) ** 2)
_steps = np.arange(1, len(GRID))
NEARBY = linalg.block_diag(1.0, np.exp(-0.5 * ((_steps[:, None] - _steps) / 1.2) ** 2))
NEARBY /= NEARBY.sum(axis=1, keepdims=True)


class Terms(NamedTuple):
    """A row for each term of the kernel."""

    start: np.ndarray  # its first feature
    size: np.ndarray
    loading: np.ndarray  # (terms, arms)
    prior: np.ndarray  # (terms, grid): the chance of each variance, as counts of imagined terms
    family: np.ndarray  # terms of one family learn from each other what variances to expect


class Summary(NamedTuple):
    """All that the posterior needs of the rows. Weights run through the features for each arm."""

    gram: np.ndarray  # Φ' R⁻¹ Φ, where R is the covariance of the noise
    pull: np.ndarray  # Φ' R⁻¹ y


class Mixture(NamedTuple):
    """The posterior of w, averaged over draws of the variances."""

    mean: np.ndarray
    within: np.ndarray  # the mean covariance, given the variances
    between: np.ndarray  # the covariance of the means
    levels: np.ndarray  # (draws, terms): places in GRID


def average_over_scales(
    terms: Terms,
    data: Summary,
    levels: np.ndarray,
    sweeps: tuple[int, int],
    rng: np.random.Generator,
) -> Mixture:
    """Sweep from `levels`; of `sweeps`, the first number are dropped and the second are kept."""
    n_dropped, n_kept = sweeps
    levels, means, kept, within = levels.copy(), [], [], np.zeros_like(data.gram)
    places = _places(terms, len(data.pull))
    for sweep in range(n_dropped + n_kept + 1):
        prior_root = _prior_root(terms, places, levels, len(data.pull))
        seen = prior_root @ data.gram
        precision = prior_root @ seen.T + np.eye(len(seen))
        factor = linalg.cholesky(precision, lower=True, check_finite=False)
        pull = linalg.solve_triangular(factor, prior_root @ data.pull, lower=True)
        if sweep > n_dropped:
            means.append(prior_root.T @ linalg.solve_triangular(factor.T, pull))
            within += prior_root.T @ (prior_root.T @ invert(factor)).T / n_kept
            kept.append(levels.copy())
        if sweep < n_dropped + n_kept:
            explained = linalg.solve_triangular(factor, seen, lower=True, check_finite=False)
            s, q = data.gram - explained.T @ explained, data.pull - pull @ explained
            _sweep(terms, s, q, levels, rng.permutation(len(levels)), rng.random(len(levels)))
    spread = means - np.mean(means, axis=0)
    return Mixture(np.mean(means, axis=0), within, spread.T @ spread / n_kept, np.array(kept))


def _places(terms: Terms, n_weights: int) -> np.ndarray:
    """(every term's features, arms): the weights that each of them moves."""
    n_arms = terms.loading.shape[1]
    ends = terms.start + terms.size
    features = np.concatenate(list(map(np.arange, terms.start, ends, strict=True)))
    return features[:, None] + np.arange(n_arms) * (n_weights // n_arms)


def _prior_root(
    terms: Terms, places: np.ndarray, levels: np.ndarray, n_weights: int
) -> sparse.csr_array:
    """√v_t B_t', stacked over the terms that are present."""
    present = levels.repeat(terms.size) > 0
    values = (np.sqrt(GRID[levels, None]) * terms.loading).repeat(terms.size, axis=0)[present]
    starts = np.arange(0, values.size + 1, values.shape[1])
    return sparse.csr_array(
        (values.ravel(), places[present].ravel(), starts), (len(values), n_weights)
    )


@compiled
def _sweep(
    terms: Terms, s: np.ndarray, q: np.ndarray, levels: np.ndarray, order: np.ndarray,
    coins: np.ndarray,
) -> None:  # fmt: skip
    """Draw each term's level given the others.

    Changes to S wait in `left` and `right`, as S - left' right, until they make a large product.
    """
    n_arms = terms.loading.shape[1]
    width = len(q) // n_arms
    counts = np.zeros((terms.family.max() + 1, len(GRID)))
    for t in order:
        counts[terms.family[t]] += NEARBY[levels[t]]
    room = 48 + terms.size.max()
    left, right, waiting = np.zeros((room, len(q))), np.zeros((room, len(q))), 0
    for t in order:
        size, start, old = terms.size[t], terms.start[t], GRID[levels[t]]
        own, pull = np.zeros((size, size)), np.zeros(size)
        on_left, on_right = np.zeros((size, waiting)), np.zeros((waiting, size))
        for a in range(n_arms):
            for i in range(size):
                row, load = a * width + start + i, terms.loading[t, a]
                pull[i] += load * q[row]
                for k in range(waiting):
                    on_left[i, k] += load * left[k, row]
                    on_right[k, i] += load * right[k, row]
                for b in range(n_arms):
                    for j in range(size):
                        own[i, j] += load * terms.loading[t, b] * s[row, b * width + start + j]
        if waiting:
            own -= on_left @ on_right
        gain, rotation = np.linalg.eigh(own)
        pull = pull @ rotation

        family = counts[terms.family[t]]
        family -= NEARBY[levels[t]]
        levels[t] = _draw_level(gain, pull, old, terms.prior[t] + family, coins[t])
        family += NEARBY[levels[t]]
        change = GRID[levels[t]] - old
        if change == 0:
            continue
        rows = -(on_left @ right[:waiting]) if waiting else np.zeros((size, len(q)))
        for a in range(n_arms):
            for i in range(size):
                for j in range(len(q)):
                    rows[i, j] += terms.loading[t, a] * s[a * width + start + i, j]
        rows = rotation.T @ rows
        for i in range(size):
            step = change / max(1 + change * gain[i], 1e-12)
            for j in range(len(q)):
                left[waiting, j], right[waiting, j] = step * rows[i, j], rows[i, j]
                q[j] -= step * pull[i] * rows[i, j]
            waiting += 1
        if waiting > 48:
            s -= left[:waiting].T @ right[:waiting]
            waiting = 0


@compiled
def _draw_level(
    gain: np.ndarray, pull: np.ndarray, old: float, prior: np.ndarray, coin: float
) -> int:
    """Adding δ to the variance adds ½ Σ [δ q² / (1 + δ s) - log(1 + δ s)] to the log evidence."""
    chances = np.zeros(len(GRID))
    for level in range(len(GRID)):
        change = GRID[level] - old
        chances[level] = np.log(prior[level]) if prior[level] > 1e-12 else -np.inf
        for i in range(len(gain)):
            ratio = max(1 + change * gain[i], 1e-12)
            chances[level] += 0.5 * (change * pull[i] ** 2 / ratio - np.log(ratio))
    cumulative = np.cumsum(np.exp(chances - chances.max()))
    return int(np.sum(cumulative < coin * cumulative[-1]))

"""The pieces under CausalGP, each against dense algebra or enumeration."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from graphite.causalgp.fitting import _held_out
from graphite.causalgp.growth import KernelFit
from graphite.causalgp.kernel import FIRM
from graphite.causalgp.rows import RowNoise, Units, summarise
from graphite.gp.scales import GRID, Mixture, Summary, Terms, average_over_scales
from graphite.gp.shapes import learn_surface


def by_arm(features, arm, n_arms):
    return np.hstack([features * (arm == a)[:, None] for a in range(n_arms)])


def clustered(seed, n_arms=3, n=60):
    rng = np.random.default_rng(seed)
    rows = Units(
        np.zeros((n, 1)),
        rng.permutation(n) % n_arms,
        rng.normal(size=n),
        rng.uniform(0.5, 2, n),
        rng.permutation(n) % 9 * 2,
    )
    noise = RowNoise(rng.uniform(0.5, 2, n), same_arm=0.4, other_arm=0.15)
    alike = np.where(rows.arm[:, None] == rows.arm, noise.same_arm, noise.other_arm)
    correlation = alike * (rows.cluster[:, None] == rows.cluster)
    np.fill_diagonal(correlation, 1)
    std = np.sqrt(noise.variance / rows.weight)
    return rng.normal(size=(n, 4)), rows, noise, correlation * np.outer(std, std)


@pytest.mark.parametrize("seed", range(1000, 1003))
def test_sums_equal_generalised_least_squares(seed, monkeypatch):
    monkeypatch.setattr("graphite.causalgp.rows.ROWS_PER_SUM", 20)
    features, rows, noise, covariance = clustered(seed)
    design, found = by_arm(features, rows.arm, 3), summarise(features, rows, noise, 3)
    assert found.gram == pytest.approx(design.T @ np.linalg.solve(covariance, design))
    assert found.pull == pytest.approx(design.T @ np.linalg.solve(covariance, rows.y))


def test_held_out_outcomes_equal_a_refit_without_the_cluster():
    features, rows, noise, covariance = clustered(1000)
    design = by_arm(features, rows.arm, 3)

    def posterior(kept):
        seen = np.linalg.solve(covariance[kept][:, kept], design[kept]).T
        spread = np.linalg.inv(seen @ design[kept] + np.eye(12))
        return spread @ seen @ rows.y[kept], spread

    mixture = Mixture(*posterior(rows.cluster >= 0), None, None)
    found = _held_out(KernelFit([], features, noise, mixture), rows, np.random.default_rng(0))
    for cluster in np.unique(rows.cluster):
        own = rows.cluster == cluster
        assert found[own] == pytest.approx(features[own] @ posterior(~own)[0].reshape(3, 4).T)


def test_the_sampler_agrees_with_summing_over_every_kernel():
    rng = np.random.default_rng(1000)
    features, arm = rng.normal(size=(40, 3)), np.arange(40) % 2
    y = features[:, 0] * arm + 0.3 * features[:, 1] + rng.normal(size=40)
    design, allowed = by_arm(features, arm, 2), [0, 8, 11]
    prior = FIRM * np.tile(np.isin(np.arange(len(GRID)), allowed), (3, 1))
    loading = np.array([[1.0, 1], [-0.5, 0.5], [0, 1]])
    terms = Terms(np.array([0, 0, 0]), np.array([3, 1, 2]), loading, prior, np.arange(3))

    chances, means, seconds = [], [], []
    for levels in product(allowed, repeat=3):
        kernel = sum(
            GRID[level] * np.kron(np.outer(load, load), np.diag(np.arange(3) < size))
            for level, load, size in zip(levels, loading, terms.size, strict=True)
        )
        covariance = design @ kernel @ design.T + np.eye(40)
        gain = kernel @ design.T @ np.linalg.inv(covariance)
        chances.append(multivariate_normal(cov=covariance).pdf(y))
        means.append(gain @ y)
        seconds.append(kernel - gain @ design @ kernel + np.outer(gain @ y, gain @ y))
    mean, second = (np.average(values, 0, chances) for values in (means, seconds))

    data = Summary(design.T @ design, design.T @ y)
    found = average_over_scales(terms, data, np.zeros(3, int), (5, 1500), rng)
    assert found.mean == pytest.approx(mean, abs=0.02)
    assert found.within + found.between == pytest.approx(second - np.outer(mean, mean), abs=0.005)


def test_a_surface_stays_small_beyond_rows_among_which_it_barely_bends():
    z = np.repeat([0.0, 0.1, 0.2], [1400, 99, 1])[:, None]
    assert np.abs(learn_surface(z, np.eye(1), 3)(np.array([[0.5]]))).max() < 1

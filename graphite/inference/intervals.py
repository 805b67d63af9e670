"""Intervals that allow for how few clusters an estimate really rests on.

An estimate is a sum Σ l_i Γ_i. If a few clusters hold most of its variance, that variance is
itself poorly known, however many rows there are, and the interval needs Student's t with few
degrees of freedom. Averages, projections and RATE all take theirs from here.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import comb, stdtr, stdtrit


class Estimate(NamedTuple):
    """An estimate with its standard error, 95% interval and two-sided p-value against 0."""

    estimate: float
    std_err: float
    ci_low: float
    ci_high: float
    p_value: float


def intervals(
    estimate: np.ndarray, std_err: np.ndarray, freedom: np.ndarray, level: float = 0.95
) -> dict[str, np.ndarray]:
    """The fields of `Estimate`, for arrays. An estimate of exactly 0 has a p-value of 1."""
    margin = stdtrit(freedom, (1 + level) / 2) * std_err
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(estimate == 0, 0 * std_err, np.abs(estimate) / std_err)
    columns = estimate, std_err, estimate - margin, estimate + margin, 2 * stdtr(freedom, -t)
    return dict(zip(Estimate._fields, columns, strict=True))


def weighted_mean(
    values: np.ndarray, weight: np.ndarray, clusters: np.ndarray
) -> tuple[float, float, float]:
    """A mean, the cluster jackknife's standard error, and its degrees of freedom."""
    share = weight / weight.sum()
    residuals = values - (mean := share @ values)
    rest = 1 - np.bincount(clusters, share)
    if rest.min() < 1e-9:
        raise ValueError(
            "One cluster (or row) has all but a trace of the weight, so no error can be estimated. "
            "Look for a huge sample_weight."
        )
    changes = np.bincount(clusters, share * residuals) / rest
    std_err = float(np.sqrt(changes @ changes * (1 - 1 / len(changes))))
    return mean, std_err, degrees_of_freedom(share, residuals, clusters)


def band(halves: np.ndarray, freedom: np.ndarray, n_clusters: int, level: float) -> np.ndarray:
    """The margins (curves, points) that hold at all points at once, from the curves of halves.

    A half flips the signs of the G clusters' contributions, and is measured against those same
    contributions. So its deviation z, in standard errors, is below √G and has lighter tails than a
    new study's t. With an error of its own it would have t = z √((G - 1) / (G - z²)), as in the
    wild cluster bootstrap. The band takes a quantile of the largest such t, but stays between the
    interval for one point and Bonferroni's for all.
    """
    std_err = halves.std(axis=0, ddof=1)
    largest = (abs(halves - halves.mean(axis=0)) / np.where(std_err > 0, std_err, np.inf)).max(2)
    z = np.quantile(largest, level, axis=0, method="weibull")[:, None]
    t = z * np.sqrt((n_clusters - 1) / np.maximum(n_clusters - z**2, 1e-12))
    if min(comb(n_clusters, n_clusters // 2) / 2, len(halves)) * (1 - level) < 1:
        t[:] = np.inf  # Too few different halves to reach the tail.
    varying = np.maximum(np.sum(std_err > 0, axis=1, keepdims=True), 1)
    one, every = (stdtrit(freedom, 1 - (1 - level) / 2 / count) for count in (1, varying))
    return np.clip(t, one, every) * std_err


def degrees_of_freedom(loadings: np.ndarray, residuals: np.ndarray, clusters: np.ndarray) -> float:
    """Satterthwaite's, for Σ l_i ε_i. `clusters` holds 0 to G - 1, and G equal ones give G - 1.

    A cluster's errors may share a level, or a slope along the loadings. The worse case counts.
    """
    apart = np.bincount(clusters, loadings**2)
    if not apart.any():
        return np.inf
    cases = [apart]
    if len(apart) < len(clusters):
        cases = []
        for sign in (1.0, np.sign(loadings)):
            correlation = _correlation(sign * residuals, clusters)
            together = np.bincount(clusters, sign * loadings) ** 2
            cases.append((1 - correlation) * apart + correlation * together)
    effective = min(1 / np.sum((variances / variances.sum()) ** 2) for variances in cases)
    return max(1.0, effective - 1)


def _correlation(residuals: np.ndarray, clusters: np.ndarray) -> float:
    """The correlation within clusters, plus its standard error.

    One too small to detect still matters in a large cluster, hence the allowance. Past a few dozen
    rows a cluster counts no more, since a huge one sits near the mean by construction.
    """
    sizes = np.bincount(clusters)
    means = np.bincount(clusters, residuals) / sizes
    within = np.sum((residuals - means[clusters]) ** 2) / (len(clusters) - len(sizes))
    say = (sizes / (sizes + 20)) ** 2
    say /= say.sum()
    excess = (means - say @ means) ** 2 / np.maximum(1 - say @ say, 1e-9) - within / sizes
    between = max(say @ excess, 0) + np.linalg.norm(say * (excess - say @ excess))
    return min(0.99, between / (between + within)) if between else 0.0

"""From a design and an outcome to a posterior, and to results for units that it never saw."""

from typing import NamedTuple

import numpy as np

from graphite.causalgp.growth import N_SEARCHED, Grower, KernelFit
from graphite.causalgp.kernel import features_of
from graphite.causalgp.noise import learn_noise
from graphite.causalgp.rows import Standardiser, Units, information, learn_standardiser, summarise
from graphite.core.scaling import mean_and_scale, standardised
from graphite.gp.shapes import ROWS_AT_ONCE, Features
from graphite.inference.design import Design

ROWS_TO_GROW_ON, VALUES_TO_GROW_ON = 64_000, 1_000_000
SWEEPS = 2, 20  # dropped and kept
NOISE_RANGE = 30
N_FOLDS = 10


class EffectPosterior(NamedTuple):
    """The effect of each arm but the control is φ(z(x)) · w, with w about normal."""

    standardiser: Standardiser
    features: Features
    n_chances: int  # z ends in these columns, which no effect depends on
    mean: np.ndarray  # (other arms, features)
    covariance: np.ndarray  # (other arms, features, features)

    def phi(self, x: np.ndarray) -> np.ndarray:
        return self.features(np.pad(self.standardiser(x), [(0, 0), (0, self.n_chances)]))

    def of(self, phi: np.ndarray, with_error: bool = True) -> np.ndarray:
        """(rows, 1, other arms): the effects for these features; or (rows, 2, ...), with errors."""
        found = [phi @ self.mean.T]
        if with_error:
            found.append(np.sqrt(np.vecdot(phi @ self.covariance, phi).clip(0)).T)
        return np.stack(found, axis=1)

    def predict(self, x: np.ndarray, with_error: bool) -> np.ndarray:
        blocks = np.array_split(x, 1 + len(x) // ROWS_AT_ONCE)
        return np.concatenate([self.of(self.phi(block), with_error) for block in blocks])


def fit_effects(
    design: Design, chances: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> tuple[EffectPosterior, np.ndarray]:
    """The posterior, and (units, arms): each unit's outcomes, as predicted without its cluster."""
    used, arms = design.weights > 0, design.arms
    standardiser = learn_standardiser(design.x[used])
    distinct = chances[:, 1:]
    z = np.hstack([standardiser(design.x), standardised(distinct, distinct[used]).clip(-3, 3)])
    (centre,), (scale,) = mean_and_scale(y[used, None], if_constant=1.0)
    rows = Units(
        z[used],
        arms.codes[used],
        (y[used] - centre) / scale,
        information(design.weights[used]),
        design.clusters[used],
    )
    n_gaps = len(standardiser.warp.gapped)
    sources = np.unique(design.columns, return_inverse=True)[1]
    fit = _fit(rows, np.append(sources, sources.max() + 1 + np.arange(n_gaps)), rng)

    features = features_of(fit.parts)
    by_arm = np.empty(chances.shape)
    by_arm[used], by_arm[~used] = _held_out(fit, rows, rng), features(z[~used]) @ fit.weights.T
    mean, covariance = _against_control(fit)
    covariance *= len(rows.y) / _sample_size(rows)  # the form is no surer than its sample made it
    posterior = EffectPosterior(
        standardiser, features, distinct.shape[1], scale * mean, scale**2 * covariance
    )
    return posterior, centre + scale * by_arm


def _sample_size(rows: Units) -> int:
    n, width = rows.z.shape
    return min(n, ROWS_TO_GROW_ON, VALUES_TO_GROW_ON // min(width, N_SEARCHED))


def _fit(rows: Units, sources: np.ndarray, rng: np.random.Generator) -> KernelFit:
    """The kernel's form comes from a sample, which spares small arms; all else from every row."""
    sizes = np.bincount(rows.arm)
    priority = rng.random(len(rows.y)) * sizes[rows.arm]
    sample = rows.take(rng.permutation(np.argsort(priority)[: _sample_size(rows)]))
    grower = Grower(sample, sources, sizes / sizes.sum(), rng)
    parts, last = grower.grow()
    old = last.noise._replace(variance=np.full(len(rows.y), last.noise.variance.mean()))
    noise = learn_noise(rows, features_of(last.parts)(rows.z), last.posterior, old, NOISE_RANGE)
    return _with_wild_outcomes(grower.fit(parts, rows, noise, SWEEPS), rows)


def _with_wild_outcomes(fit: KernelFit, rows: Units) -> KernelFit:
    """They had no say in the variances. But an effect is on the mean, so here they count."""
    wild = np.asarray(fit.noise.wild)
    among = np.isin(rows.cluster, rows.cluster[wild != 0])
    pull = summarise(fit.features, rows._replace(y=wild), fit.noise, len(fit.weights), among).pull
    mean = fit.posterior.mean + fit.posterior.within @ pull
    return fit._replace(posterior=fit.posterior._replace(mean=mean))


def _against_control(fit: KernelFit) -> tuple[np.ndarray, np.ndarray]:
    n_arms, width = fit.weights.shape
    c = (fit.posterior.within + fit.posterior.between).reshape(n_arms, width, n_arms, width)
    covariance = [c[k, :, k] - c[k, :, 0] - c[0, :, k] + c[0, :, 0] for k in range(1, n_arms)]
    return fit.weights[1:] - fit.weights[0], np.array(covariance)


def _held_out(fit: KernelFit, rows: Units, rng: np.random.Generator) -> np.ndarray:
    """Take each fold of clusters out of the posterior again.

    With the covariance Σ and the fold's sums G and b, the mean w moves by -(I - Σ G)⁻¹ Σ (b - G w).
    """
    mean, covariance = fit.posterior.mean, fit.posterior.within
    clusters = np.unique(rows.cluster, return_inverse=True)[1]
    folds = rng.permutation(clusters.max() + 1)[clusters] % N_FOLDS
    by_arm = np.empty((len(folds), len(fit.weights)))
    for fold in np.unique(folds):
        own = summarise(fit.features, rows, fit.noise, len(fit.weights), folds == fold)
        rest = np.eye(len(mean)) - covariance @ own.gram
        without = mean - np.linalg.solve(rest, covariance @ (own.pull - own.gram @ mean))
        by_arm[folds == fold] = fit.features[folds == fold] @ without.reshape(fit.weights.shape).T
    return by_arm

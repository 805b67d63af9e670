"""GraphGP's fit, step by step: from standardised rows to a posterior."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from graphite.core.inputs import check_size
from graphite.core.progress import progress_bar
from graphite.gp.evidence import FLOOR, PRIOR, Variances, fit_variances
from graphite.gp.kernels import UnitMap, learn_unit_map, orthogonalise, treatment_kernel
from graphite.gp.moments import ROUNDS, Learned, Learner, structured, with_stand_ins
from graphite.gp.pairs import Pairs, average_repeats
from graphite.gp.process import Covariances, Process
from graphite.gp.warp import Warp, learn_warp
from graphite.models.base import Rows
from graphite.models.graphgp.curves import Curves, fit_curves
from graphite.models.graphgp.predictive import NORMAL_SCORES, Posterior
from graphite.models.graphgp.selection import Choices, fit_choices, no_choices
from graphite.models.graphgp.units import remember_units
from graphite.molecules.graphs import Graph
from graphite.molecules.similarity import describe, tanimoto

MAX_PAIRS = 500_000
MAX_TRAINING_TREATMENTS = 2_000
MAX_DRAWN_VALUES = 200_000_000
# The exact evidence serves up to this many pairs, if units have too few each to learn more from.
EXACT_PAIRS, EXACT_PAIRS_PER_UNIT = 2_000, 2
RANK = 128
SPREAD_PRIOR_PAIRS = 20
# Tilt and skew differ between treatments, which spreads observed levels wider than true ones.
LEVEL_SHRINKAGE = np.array([1, 2 / 3, 2 / 3])


class Settings(NamedTuple):
    correct_selection: bool
    use_counts: bool
    structure: bool
    products: bool
    drug_scales: bool
    heavy_tails: bool
    n_draws: int
    progress: bool


class Data(NamedTuple):
    pairs: Pairs
    sides: np.ndarray
    within: np.ndarray  # the variance between repeats of a pair, for each treatment
    keys: list[str]
    descriptions: np.ndarray
    similarity: np.ndarray

    @property
    def is_exact(self) -> bool:
        return len(self.sides) <= min(EXACT_PAIRS, EXACT_PAIRS_PER_UNIT * self.pairs.shape[0])


class Kernel(NamedTuple):
    unit_map: UnitMap
    features: np.ndarray  # of the training units
    captured: float  # their mean share along the map's axes
    learned: Learned

    @property
    def signal(self) -> np.ndarray:
        """The variance that each kind of slope explains."""
        return self.learned.variances.slopes * self.features.var(axis=0).sum()


class Noise(NamedTuple):
    surprises: np.ndarray  # each pair's standardised residual
    spread: np.ndarray  # of each treatment, relative to the usual
    tails: np.ndarray  # how far each treatment discounts a surprise
    relative: np.ndarray  # each pair's variance, relative to the usual


class Means(NamedTuple):
    weights: np.ndarray
    unit_effects: np.ndarray
    residuals: np.ndarray


class Fit(NamedTuple):
    posterior: Posterior
    departures: np.ndarray
    rho: float
    variances: list[float]  # in the order of PRIOR


def fit(rows: Rows, graphs: list[Graph], settings: Settings, rng: np.random.Generator) -> Fit:
    data, warp = _arrange(rows, graphs), learn_warp(rows.x)
    kernel = _fit_kernel(data, warp(rows.x)[0], settings, rng)
    choices, noise, curves = _first_look(data, kernel, settings)
    process, prior_mean = _final_process(data, kernel, choices, noise, settings)
    means = _posterior_means(process, prior_mean, noise.tails, _tilt(data, kernel, choices.rho))
    posterior = _posterior(rows.x, warp, data, kernel, noise, process, means, curves, settings, rng)
    v = kernel.learned.variances
    parts = [*v.level[1:], *kernel.signal, v.unit, v.noise + data.within.mean()]
    return Fit(
        posterior,
        _departures(noise.surprises, data.sides),
        choices.rho,
        parts,
    )


def _arrange(rows: Rows, graphs: list[Graph]) -> Data:
    pairs, sides, positions, within = average_repeats(rows.unit, rows.treatment, rows.y, rows.side)
    check_size(len(pairs.y), MAX_PAIRS, "distinct (unit, treatment) pairs")
    check_size(len(positions), MAX_TRAINING_TREATMENTS, "distinct training treatments")
    graphs = [graphs[position] for position in positions]
    descriptions = describe(graphs)
    similarity = tanimoto(descriptions, descriptions)
    keys, everywhere = [graph.key for graph in graphs], np.full(len(graphs), within)
    data = Data(pairs, sides, everywhere, keys, descriptions, similarity)
    if data.is_exact:
        return data
    # A drug without repeats has its noise learned whole: another's repeats may well be noisier.
    is_repeated = np.bincount(pairs.treatment, pairs.error < within) > 0
    pairs = pairs._replace(error=pairs.error * is_repeated[pairs.treatment])
    return data._replace(pairs=pairs, within=within * is_repeated)


def _fit_kernel(data: Data, x: np.ndarray, settings: Settings, rng: np.random.Generator) -> Kernel:
    """The kernel's weights, with those of the features folded into orthogonal features."""
    pairs = data.pairs
    unit_map, knobs = learn_unit_map(x, RANK)
    size = settings.n_draws * (pairs.shape[1] * len(knobs) + len(x))
    check_size(size, MAX_DRAWN_VALUES, "drawn values (n_draws x treatments x features)")
    features = unit_map(x)
    off = ["structure"] * (not settings.structure) + [" x "] * (not settings.products)
    switched_on = np.array([not any(word in name for word in off) for name in PRIOR])
    if data.is_exact:
        learned = _learn_exactly(data, features, knobs, switched_on)
    else:
        given = pairs, data.sides, features, knobs, data.similarity, switched_on
        rounds = progress_bar(
            range(ROUNDS * (1 + 2 * data.sides.any())), "GraphGP", settings.progress
        )
        learned = Learner(*given, settings.drug_scales).run(rng, rounds)
    scale = np.sqrt(learned.variances.features)
    mixing = scale[:, None] * orthogonalise(
        (features.T * np.bincount(pairs.unit)) @ features, scale
    )
    unit_map = unit_map._replace(mixing=unit_map.mixing @ mixing)
    return Kernel(unit_map, features @ mixing, float(unit_map.captured(x).mean()), learned)


def _learn_exactly(
    data: Data, features: np.ndarray, knobs: np.ndarray, switched_on: np.ndarray
) -> Learned:
    """Bounds and the kernel depend on each other, so with bounds they take turns."""
    pairs, alike = data.pairs, np.ones(data.pairs.shape[1])
    for _ in range(5 if data.sides.any() else 1):
        v = fit_variances(pairs, features, knobs, data.similarity, switched_on)
        level, slopes = (treatment_kernel(w, data.similarity) for w in (v.level, v.slopes))
        prior = Covariances(level, slopes, np.sqrt(v.unit) * alike[:, None], alike)
        for _ in range(2 * data.sides.any()):
            scaled = features * np.sqrt(v.features)
            process = Process(pairs, scaled, prior, v.noise + pairs.error, is_exact=True)
            pairs = with_stand_ins(data.pairs, data.sides, process, process.solve(pairs.y))
    return Learned(v, prior, alike, pairs, new_unit=1.0, optimism=1.0)


def _first_look(data: Data, kernel: Kernel, settings: Settings) -> tuple[Choices, Noise, Curves]:
    """A plain Gaussian fit shows which drugs are strong, which vary, and what is odd."""
    v, prior, spread, pairs, *_ = kernel.learned
    variance = v.noise * spread[pairs.treatment] ** 2 + pairs.error
    plain = Process(pairs, kernel.features, prior, variance, data.is_exact)
    weights = plain.solve(pairs.y, 0.01)
    errors, variances = plain.left_out(pairs.y, weights)
    surprises = errors / np.sqrt(variances)
    surprises /= np.sqrt(np.mean(surprises**2)) or 1.0
    if data.sides.any():  # bounds hide one tail, so the rest says nothing sure of spread or shape
        surprises = np.ones(len(surprises))
    choices = _fit_choices(plain, weights[:, 0], v, settings)
    is_curved = not data.is_exact and not data.sides.any()
    curves = fit_curves(pairs.treatment, pairs.y - errors, errors * is_curved)
    return choices, _fit_noise(data, surprises, spread, settings), curves


def _fit_choices(plain: Process, level: np.ndarray, v: Variances, settings: Settings) -> Choices:
    if not settings.correct_selection:
        return no_choices(len(level))
    t = plain.pairs.treatment
    variance = 1 / (np.bincount(t, 1 / (plain.noise + v.unit)) + 1 / v.level[1:].sum())
    choices = fit_choices(np.bincount(t), level, variance)
    return choices if settings.use_counts else no_choices(len(level))._replace(rho=choices.rho)


def _fit_noise(data: Data, surprises: np.ndarray, spread: np.ndarray, settings: Settings) -> Noise:
    t, counts = data.pairs.treatment, np.bincount(data.pairs.treatment)
    variance = np.ones(len(counts))
    if settings.drug_scales and data.is_exact:  # otherwise the spreads have been learned
        variance = (SPREAD_PRIOR_PAIRS + np.bincount(t, surprises**2)) / (
            SPREAD_PRIOR_PAIRS + counts
        )
        variance /= variance[t].mean()
    # One step of Student's t. It fades as rows accrue, since the plain mean is the target.
    has_tails = settings.heavy_tails and not data.sides.any()
    tails = 1 / (2 + counts / 4) if has_tails else np.zeros(len(counts))
    relative = ((1 - tails[t]) * variance[t] + tails[t] * surprises**2) * spread[t] ** 2
    return Noise(surprises / np.sqrt(variance[t]), spread * np.sqrt(variance), tails, relative)


def _final_process(
    data: Data, kernel: Kernel, choices: Choices, noise: Noise, settings: Settings
) -> tuple[Process, np.ndarray]:
    """The process and its prior mean, once what the counts say is part of the prior."""
    v, prior, _, pairs, *_ = kernel.learned
    level = treatment_kernel(v.level * LEVEL_SHRINKAGE, data.similarity)
    prior = prior._replace(level=np.linalg.inv(np.linalg.inv(level) + np.diag(choices.precision)))
    if data.is_exact and settings.products:
        # A drug that varies more also responds more to covariates, unless the data pin that down.
        unexplained = 1 / (1 + kernel.signal.sum() / (v.noise + v.unit))
        prior = prior._replace(loading=noise.spread**unexplained)
    variance = noise.relative * v.noise + pairs.error
    process = Process(pairs, kernel.features, prior, variance, data.is_exact)
    return process, prior.level @ choices.shift


def _tilt(data: Data, kernel: Kernel, rho: float) -> np.ndarray:
    """A chosen outcome is too high by ρ times its variance, less so if its rivals are few."""
    v, counts = kernel.learned.variances, np.bincount(data.pairs.treatment)
    prior = v.slopes[1:].sum() * kernel.features.var(axis=0)
    # The part of the products that so few pairs cannot tell from noise.
    unresolved = np.sum(prior / (1 + prior * counts.mean() / v.noise))
    return rho * (v.noise + data.within + unresolved) * (1 - counts / counts.sum())


def _posterior_means(
    process: Process, prior_mean: np.ndarray, tails: np.ndarray, tilt: np.ndarray
) -> Means:
    t = process.pairs.treatment
    y = process.pairs.y - prior_mean[t]
    weights = process.solve(y)
    unexplained = y - process.fitted(weights)
    residuals = process.denoise(unexplained) * process.noise
    # Discounting a long tail on one side moves the mean, so put that back.
    offset = tails * residuals.sum() / (tails[t].sum() or 1)
    weights[:, 0] += prior_mean + offset - tilt
    return Means(weights, process.unit_effects(unexplained), residuals + (tilt - offset)[t])


def _posterior(
    x: np.ndarray,
    warp: Warp,
    data: Data,
    kernel: Kernel,
    noise: Noise,
    process: Process,
    means: Means,
    curves: Curves,
    settings: Settings,
    rng: np.random.Generator,
) -> Posterior:
    pairs, factors, v = data.pairs, process.prior.factors, kernel.learned.variances
    (n, k), widening = means.unit_effects.shape, float(np.sqrt(kernel.learned.optimism))
    weight_draws = np.empty((settings.n_draws, *process.shape), np.float32)
    unit_draws = np.zeros((settings.n_draws, n + 1, k), np.float32)
    for weights, effects in zip(weight_draws, unit_draws, strict=True):
        weights[:] = draw = process.draw(rng)
        effects[:n] = -process.unit_effects(process.fitted(draw))
    new_unit = np.sqrt(kernel.learned.new_unit) * np.eye(k)
    # Only repeats can tell a pair's own effect from noise.
    doubt = np.where(pairs.error > 0, process.pairs.error / process.noise, 1)
    together = factors @ factors.T + FLOOR[0] * np.eye(len(factors))
    return Posterior(
        warp=warp,
        curves=curves,
        unit_map=kernel.unit_map,
        usual_capture=kernel.captured,
        signal=float(kernel.signal.sum() / (v.unit + v.noise)),
        variances=v,
        factor_weights=structured(together, data.similarity, settings.structure),
        keys=data.keys,
        descriptions=data.descriptions,
        similarity=data.similarity,
        loading=process.prior.loading,
        spread=noise.spread * widening,
        factors=factors,
        weights=means.weights,
        weight_draws=weight_draws,
        units=remember_units(x),
        unit_effects=np.vstack([means.unit_effects, np.zeros(k)]),
        unit_draws=unit_draws,
        unit_roots=np.concatenate([process.unit_roots, [new_unit]], dtype=np.float32) * widening,
        within=np.append(data.within, data.within.mean()),
        pair_keys=pairs.treatment * n + pairs.unit,
        pair_effects=(1 - doubt) * means.residuals,
        pair_doubt=doubt,
    )


def _departures(surprises: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """How far residuals' quantiles lie from the normal's, trusted as far as they are many.

    Bounds hide one tail, so they leave the shape unknown.
    """
    if sides.any():
        return np.zeros(len(NORMAL_SCORES))
    z = (surprises - surprises.mean()) / (surprises.std() or 1.0)
    return (np.quantile(z, ndtr(NORMAL_SCORES)) - NORMAL_SCORES) * len(z) / (len(z) + 100)

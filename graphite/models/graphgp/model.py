"""GraphGP: a Gaussian process over units and molecules."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from graphite.core.inputs import check_size
from graphite.core.progress import progress_bar
from graphite.gp.evidence import EXACT_PAIRS, MAX_STEPS, PRIOR, Variances, fit_variances
from graphite.gp.kernels import UnitMap, learn_unit_map, treatment_kernel
from graphite.gp.pairs import Pairs, average_repeats
from graphite.gp.process import Process
from graphite.models.base import OutcomeModel, Rows
from graphite.models.graphgp.predictive import Posterior, chance_of_best, tabulate
from graphite.models.graphgp.selection import Choices, fit_choices, no_choices
from graphite.models.graphgp.units import remember_units
from graphite.molecules.graphs import Graph, name_treatments
from graphite.molecules.similarity import describe, tanimoto

MAX_PAIRS = 500_000
MAX_TRAINING_TREATMENTS = 2_000
MAX_DRAWS = 1_024
MAX_DRAWN_VALUES = 200_000_000
MAX_CONTESTANTS = 2_000
MAX_CONTEST_PAIRS = 5_000_000
SPREAD_PRIOR_PAIRS = 20
# Tilt and skew differ between treatments, which spreads observed levels wider than true ones.
LEVEL_SHRINKAGE = np.array([1, 2 / 3, 2 / 3])
NORMAL_SCORES = np.linspace(-2.6, 2.6, 27)


class Data(NamedTuple):
    pairs: Pairs
    within: float  # the variance between repeats of a pair
    x: np.ndarray
    keys: list[str]
    descriptions: np.ndarray
    similarity: np.ndarray


class Kernel(NamedTuple):
    unit_map: UnitMap
    features: np.ndarray  # of the training units
    variances: Variances

    @property
    def signal(self) -> np.ndarray:
        """The variance that each kind of slope explains."""
        return self.variances.slopes * self.features.var(axis=0).sum()


class Noise(NamedTuple):
    surprises: np.ndarray  # each pair's standardised residual
    spread: np.ndarray  # of each treatment, relative to the usual
    tails: np.ndarray  # how far each treatment discounts a surprise
    relative: np.ndarray  # each pair's variance, relative to the usual


class Means(NamedTuple):
    weights: np.ndarray
    unit_effects: np.ndarray
    residuals: np.ndarray


class GraphGP(OutcomeModel):
    """y(x, t) as a sum of Gaussian processes: treatment, structure, unit, and their products.

    docs/graphgp.md has the formulas and the limits. Validation rows are accepted and not used.

    Args:
        correct_selection: Set it if each unit's treatment was chosen because it would work for
            that unit, which makes outcomes look too good. The strength of that selection is
            estimated from the treatments' popularity, and its tilt removed. No data can tell it
            from unequal randomisation or reputation, under which the correction is a bias.
        use_counts: While correcting, also take popularity as evidence of a treatment's strength.
        structure: Share what is learned between treatments of similar structure.
        products: Let the effect of the covariates differ between treatments.
        drug_scales: Give each treatment its own spread.
        heavy_tails: Give surprising outcomes less weight.
        n_draws: Posterior draws behind standard deviations and probabilities. Means use none.

    Attributes:
        rho_: The strength of selection, per unit of outcome; 0 or more.
        variances_: The weight of each part of the kernel, in squared units of outcome.
    """

    predicts_unseen = True
    posterior_: Posterior
    departures_: np.ndarray

    def __init__(
        self,
        *,
        correct_selection: bool = False,
        use_counts: bool = True,
        structure: bool = True,
        products: bool = True,
        drug_scales: bool = True,
        heavy_tails: bool = True,
        n_draws: int = 64,
        random_state: int | None = 0,
        progress: bool = True,
    ) -> None:
        self.correct_selection = correct_selection
        self.use_counts = use_counts
        self.structure = structure
        self.products = products
        self.drug_scales = drug_scales
        self.heavy_tails = heavy_tails
        self.n_draws = n_draws
        self.random_state = random_state
        self.progress = progress

    def predict(self, X: Any, candidates: Any, return_std: bool = False) -> Any:
        """Expected outcomes; with `return_std`, also the standard deviation of one outcome."""
        if not return_std:
            return super().predict(X, candidates)
        x, graphs, frame = self._query(X, candidates)
        mean, variance = tabulate(self.posterior_, x, graphs, "mean", "variance")
        return frame(mean * self.y_scale_ + self.y_mean_), frame(np.sqrt(variance) * self.y_scale_)

    def predict_interval(
        self, X: Any, candidates: Any, level: float = 0.9
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """(low, high), which hold one outcome with probability `level`.

        The part of the spread that is noise takes the skew and tails of the training residuals.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.9, but it is {level}.")
        x, graphs, frame = self._query(X, candidates)
        mean, variance, noise = tabulate(self.posterior_, x, graphs, "mean", "variance", "noise")

        def quantile(z: float) -> pd.DataFrame:
            shaped = z + np.interp(z, NORMAL_SCORES, self.departures_) * noise / variance
            return frame((mean + shaped * np.sqrt(variance)) * self.y_scale_ + self.y_mean_)

        return quantile(ndtri((1 - level) / 2)), quantile(ndtri((1 + level) / 2))

    def probability_best(self, X: Any, candidates: Any) -> pd.DataFrame:
        """Each unit's probability that a candidate gives its highest outcome. Rows sum to 1."""
        named = name_treatments(candidates)
        check_size(len(named), MAX_CONTESTANTS, "candidates to compare")
        x, graphs, frame = self._query(X, named)
        check_size(len(x) * len(graphs), MAX_CONTEST_PAIRS, "probabilities")
        names_per_graph = np.bincount(self._read(named)[1])
        chances = chance_of_best(self.posterior_, x, graphs, self.random_state)
        return frame(chances / names_per_graph)

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return tabulate(self.posterior_, x, graphs, "mean")[0]

    def _fit(self, train: Rows, validation: Rows) -> None:
        if not isinstance(self.n_draws, Integral) or not 2 <= self.n_draws <= MAX_DRAWS:
            raise ValueError(f"n_draws must be a whole number from 2 to {MAX_DRAWS:,}.")
        rng = np.random.default_rng(self.random_state)
        data = self._arrange(train)
        kernel = self._fit_kernel(data, rng)
        choices, noise = self._first_look(data, kernel)
        process, prior_mean = self._final_process(data, kernel, choices, noise)
        tilt = _tilt(data, kernel, choices.rho)
        means = self._posterior_means(process, prior_mean, noise.tails, tilt)
        self.posterior_ = self._posterior(data, kernel, noise, process, means, rng)
        self.departures_ = _departures(noise.surprises / noise.spread[data.pairs.treatment])
        self.rho_ = choices.rho / self.y_scale_
        v = kernel.variances
        parts = [*v.level[1:], *kernel.signal, v.unit, v.noise + data.within]
        self.variances_ = pd.Series(parts, list(PRIOR), name="variance") * self.y_scale_**2

    def _arrange(self, rows: Rows) -> Data:
        pairs, positions, within = average_repeats(rows.unit, rows.treatment, rows.y)
        check_size(len(pairs.y), MAX_PAIRS, "distinct (unit, treatment) pairs")
        check_size(len(positions), MAX_TRAINING_TREATMENTS, "distinct training treatments")
        graphs = [self.treatments_[position] for position in positions]
        descriptions = describe(graphs)
        similarity = tanimoto(descriptions, descriptions)
        return Data(pairs, within, rows.x, [g.key for g in graphs], descriptions, similarity)

    def _fit_kernel(self, data: Data, rng: np.random.Generator) -> Kernel:
        """The kernel's weights, with those of the features folded into orthogonal features."""
        pairs, x, similarity = data.pairs, data.x, data.similarity
        unit_map, knobs = learn_unit_map(x, 128 if len(pairs.y) <= EXACT_PAIRS else 320)
        size = self.n_draws * (len(similarity) * len(knobs) + len(x))
        check_size(size, MAX_DRAWN_VALUES, "drawn values (n_draws x treatments x features)")
        features = unit_map(x)
        on = [
            (self.structure or "structure" not in name) and (self.products or " x " not in name)
            for name in PRIOR
        ]
        steps = progress_bar(range(MAX_STEPS), "GraphGP: kernel", self.progress)
        v = fit_variances(pairs, features, knobs, similarity, np.array(on), rng, steps)
        scale = np.sqrt(v.features)
        gram = (features.T * np.bincount(pairs.unit)) @ features * np.outer(scale, scale)
        power, rotation = np.linalg.eigh(gram)
        rotation = scale[:, None] * rotation[:, power >= 1e-15 * power[-1]]
        return Kernel(unit_map._replace(mixing=unit_map.mixing @ rotation), features @ rotation, v)

    def _first_look(self, data: Data, kernel: Kernel) -> tuple[Choices, Noise]:
        """A plain Gaussian fit shows which drugs are strong, which vary, and what is odd."""
        pairs, v = data.pairs, kernel.variances
        level, slopes = (treatment_kernel(w, data.similarity) for w in (v.level, v.slopes))
        alike = np.ones(len(level))
        plain = Process(pairs, kernel.features, level, slopes, alike, v.unit, v.noise + pairs.error)
        weights = plain.solve(pairs.y[:, None])
        choices = self._fit_choices(plain, weights[:, 0, 0], v)
        return choices, self._fit_noise(pairs, plain.surprises(weights))

    def _fit_choices(self, plain: Process, level: np.ndarray, v: Variances) -> Choices:
        if not self.correct_selection:
            return no_choices(len(level))
        t = plain.pairs.treatment
        variance = 1 / (np.bincount(t, 1 / (plain.noise + v.unit)) + 1 / v.level[1:].sum())
        choices = fit_choices(np.bincount(t), level, variance)
        return choices if self.use_counts else no_choices(len(level))._replace(rho=choices.rho)

    def _fit_noise(self, pairs: Pairs, surprises: np.ndarray) -> Noise:
        t, counts = pairs.treatment, np.bincount(pairs.treatment)
        variance = np.ones(len(counts))
        if self.drug_scales:
            total = SPREAD_PRIOR_PAIRS + np.bincount(t, surprises**2)
            variance = total / (SPREAD_PRIOR_PAIRS + counts)
            variance /= variance[t].mean()
        # One step of Student's t. It fades as rows accrue, since the plain mean is the target.
        tails = 1 / (2 + counts / 4) if self.heavy_tails else np.zeros(len(counts))
        relative = (1 - tails[t]) * variance[t] + tails[t] * surprises**2
        return Noise(surprises, np.sqrt(variance), tails, relative)

    def _final_process(
        self, data: Data, kernel: Kernel, choices: Choices, noise: Noise
    ) -> tuple[Process, np.ndarray]:
        """The process and its prior mean, once what the counts say is part of the prior."""
        pairs, v = data.pairs, kernel.variances
        level = treatment_kernel(v.level * LEVEL_SHRINKAGE, data.similarity)
        level = np.linalg.inv(np.linalg.inv(level) + np.diag(choices.precision))
        slopes = treatment_kernel(v.slopes, data.similarity)
        # A drug that varies more also responds more to covariates, unless the data pin that down.
        unexplained = 1 / (1 + kernel.signal.sum() / (v.noise + v.unit))
        loading = noise.spread**unexplained if self.products else np.ones(len(level))
        variance = noise.relative * v.noise + pairs.error
        process = Process(pairs, kernel.features, level, slopes, loading, v.unit, variance)
        return process, level @ choices.shift

    def _posterior_means(
        self, process: Process, prior_mean: np.ndarray, tails: np.ndarray, tilt: np.ndarray
    ) -> Means:
        t = process.pairs.treatment
        y = (process.pairs.y - prior_mean[t])[:, None]
        weights = process.solve(y)
        unexplained = y - process.fitted(weights)
        effects = process.unit_effects(unexplained)
        residuals = (unexplained - process.units @ effects)[:, 0]
        # Discounting a long tail on one side moves the mean, so put that back.
        offset = tails * residuals.sum() / tails[t].sum() if self.heavy_tails else tails
        weights[:, 0, 0] += prior_mean + offset - tilt
        return Means(weights[..., 0], effects[:, 0], residuals + (tilt - offset)[t])

    def _posterior(
        self,
        data: Data,
        kernel: Kernel,
        noise: Noise,
        process: Process,
        means: Means,
        rng: np.random.Generator,
    ) -> Posterior:
        batches = np.bincount(np.arange(self.n_draws) // 16).tolist()
        weight_draws, unit_draws = process.draw(
            rng, progress_bar(batches, "GraphGP: posterior", self.progress)
        )
        new_unit = np.sqrt(kernel.variances.unit) * _normal_draws(rng, self.n_draws)
        pairs, repeated = data.pairs, slice(None if data.within else 0)
        doubt = pairs.error / process.noise  # what repeats leave unknown of a pair's own effect
        return Posterior(
            unit_map=kernel.unit_map,
            variances=kernel.variances,
            keys=data.keys,
            descriptions=data.descriptions,
            similarity=data.similarity,
            loading=process.loading,
            spread=noise.spread,
            weights=means.weights,
            weight_draws=np.ascontiguousarray(np.moveaxis(weight_draws, 2, 0)),
            units=remember_units(data.x),
            unit_effects=np.append(means.unit_effects, 0.0),
            unit_draws=np.vstack([unit_draws, new_unit], dtype=np.float32).T,
            within=data.within,
            pair_keys=(pairs.treatment * len(data.x) + pairs.unit)[repeated],
            pair_effects=((1 - doubt) * means.residuals)[repeated],
            pair_doubt=doubt[repeated],
        )


def _tilt(data: Data, kernel: Kernel, rho: float) -> np.ndarray:
    """A chosen outcome is too high by ρ times its variance, less so if its rivals are few."""
    v, counts = kernel.variances, np.bincount(data.pairs.treatment)
    prior = v.slopes[1:].sum() * kernel.features.var(axis=0)
    # The part of the products that so few pairs cannot tell from noise.
    unresolved = np.sum(prior / (1 + prior * counts.mean() / v.noise))
    return rho * (v.noise + data.within + unresolved) * (1 - counts / counts.sum())


def _normal_draws(rng: np.random.Generator, n: int) -> np.ndarray:
    """Draws with a mean square of exactly 1."""
    draws = rng.standard_normal(n)
    return draws / np.sqrt(np.mean(draws**2))


def _departures(surprises: np.ndarray) -> np.ndarray:
    """How far residuals' quantiles lie from the normal's, trusted as far as they are many."""
    z = (surprises - surprises.mean()) / (surprises.std() or 1.0)
    return (np.quantile(z, ndtr(NORMAL_SCORES)) - NORMAL_SCORES) * len(z) / (len(z) + 100)

"""GraphGP: a Gaussian process over units and molecules that corrects for selection on outcomes."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from graphite.inputs import check_size
from graphite.models.base import OutcomeModel, Rows
from graphite.models.gp.evidence import EXACT_PAIRS, MAX_STEPS, PRIOR, Variances, fit_variances
from graphite.models.gp.kernels import UnitMap, describe, learn_unit_map, tanimoto, treatment_kernel
from graphite.models.gp.pairs import Pairs, average_repeats
from graphite.models.gp.posterior import Process
from graphite.models.gp.predictive import Posterior, chance_of_best, tabulate, unit_keys
from graphite.models.gp.selection import Choices, fit_choices, no_choices
from graphite.models.graphs import Graph, name_treatments, read_treatments
from graphite.progress import progress_bar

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


class GraphGP(OutcomeModel):
    """y(x, t) as a sum of Gaussian processes: treatment, structure, unit, and their products.

    Treatments that are chosen because they work look better than they are. GraphGP estimates how
    strongly they were (`rho_`) from their popularity, and removes that tilt. docs/graphgp.md has
    the formulas, the assumption and the limits. Validation rows are accepted and not used.

    Args:
        correct_selection: Estimate ρ and remove the tilt. Turn it off if treatments were chosen
            by reputation, with no knowledge of the unit's own outcome.
        use_counts: While correcting, also take popularity as evidence of a treatment's strength.
        structure: Share what is learned between treatments of similar structure.
        products: Let the effect of the covariates differ between treatments.
        drug_scales: Give each treatment its own spread.
        heavy_tails: Give surprising outcomes less weight.
        n_draws: Posterior draws behind standard deviations and probabilities. Means use none.

    Attributes:
        rho_: The strength of selection, per unit of outcome; 0 if none was found.
        variances_: The weight of each part of the kernel, in squared units of outcome.
    """

    predicts_unseen = True
    posterior_: Posterior
    departures_: np.ndarray

    def __init__(
        self,
        *,
        correct_selection: bool = True,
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
        names_per_graph = np.bincount(read_treatments(named)[1])
        chances = chance_of_best(self.posterior_, x, graphs, self.random_state)
        return frame(chances / names_per_graph)

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return tabulate(self.posterior_, x, graphs, "mean")[0]

    def _fit(self, train: Rows, validation: Rows) -> None:
        if not isinstance(self.n_draws, Integral) or not 2 <= self.n_draws <= MAX_DRAWS:
            raise ValueError(f"n_draws must be a whole number from 2 to {MAX_DRAWS:,}.")
        pairs, positions, within = average_repeats(train)
        check_size(len(pairs.y), MAX_PAIRS, "distinct (unit, treatment) pairs")
        check_size(len(positions), MAX_TRAINING_TREATMENTS, "distinct training treatments")
        rng = np.random.default_rng(self.random_state)
        graphs = [self.treatments_[position] for position in positions]
        descriptions = describe(graphs)
        similarity = tanimoto(descriptions, descriptions)
        unit_map, features, v = self._fit_kernel(pairs, train.x, similarity, rng)
        level, slopes = (treatment_kernel(w, similarity) for w in (v.level, v.slopes))

        # A plain Gaussian fit shows which drugs are strong, which vary, and which outcomes are odd.
        counts, ones = np.bincount(pairs.treatment), np.ones(len(graphs))
        plain = Process(pairs, features, level, slopes, ones, v.unit, v.noise + pairs.error)
        weights = plain.solve(pairs.y[:, None])
        surprises = plain.surprises(weights)
        choices = self._fit_choices(plain, weights[:, 0, 0], v)
        spread, tails, noise = self._fit_noise(pairs, surprises)
        noise *= v.noise

        # What the counts say becomes part of the prior, and the final fit starts from there.
        level = treatment_kernel(v.level * LEVEL_SHRINKAGE, similarity)
        level = np.linalg.inv(np.linalg.inv(level) + np.diag(choices.precision))
        prior_mean = level @ choices.shift
        # A drug that varies more also responds more to covariates, unless the data pin that down.
        signal = v.slopes * features.var(axis=0).sum()
        loading = spread ** (self.products / (1 + signal.sum() / (v.noise + v.unit)))
        final = Process(pairs, features, level, slopes, loading, v.unit, noise + pairs.error)
        y = (pairs.y - prior_mean[pairs.treatment])[:, None]
        weights = final.solve(y)
        effects = final.unit_effects(y - final.fitted(weights))
        residuals = (y - final.fitted(weights) - final.units @ effects)[:, 0]
        # Discounting a long tail on one side moves the mean, so put that back.
        offset = tails * residuals.sum() / (tails @ counts) if self.heavy_tails else tails
        # A chosen outcome is too high by ρ times its variance, less so if its rivals are few.
        unexplained = v.noise + within + _unresolved(v, features, counts.mean())
        tilt = choices.rho * unexplained * (1 - counts / counts.sum())
        weights[:, 0, 0] += prior_mean + offset - tilt

        weight_draws, unit_draws = final.draw(rng, self._batches())
        new_unit = np.sqrt(v.unit) * _normal_draws(rng, self.n_draws)
        repeated = slice(None if within else 0)
        doubt = pairs.error / final.noise  # what repeats leave unknown of a pair's own effect
        self.posterior_ = Posterior(
            unit_map=unit_map,
            variances=v,
            keys=[graph.key for graph in graphs],
            descriptions=descriptions,
            similarity=similarity,
            loading=loading,
            spread=spread,
            weights=weights[..., 0],
            weight_draws=np.ascontiguousarray(np.moveaxis(weight_draws, 2, 0)),
            unit_keys=unit_keys(train.x),
            unit_effects=np.append(effects, 0.0),
            unit_draws=np.vstack([unit_draws, new_unit], dtype=np.float32).T,
            within=within,
            pair_keys=(pairs.treatment * len(train.x) + pairs.unit)[repeated],
            pair_effects=((1 - doubt) * (residuals + (tilt - offset)[pairs.treatment]))[repeated],
            pair_doubt=doubt[repeated],
        )
        self.departures_ = _departures(surprises / spread[pairs.treatment])
        self.rho_ = choices.rho / self.y_scale_
        parts = [*v.level[1:], *signal, v.unit, v.noise + within]
        self.variances_ = pd.Series(parts, list(PRIOR), name="variance") * self.y_scale_**2

    def _fit_kernel(
        self, pairs: Pairs, x: np.ndarray, similarity: np.ndarray, rng: np.random.Generator
    ) -> tuple[UnitMap, np.ndarray, Variances]:
        """The kernel's weights, with those of the features folded into orthogonal features."""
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
        return unit_map._replace(mixing=unit_map.mixing @ rotation), features @ rotation, v

    def _fit_choices(self, plain: Process, level: np.ndarray, v: Variances) -> Choices:
        if not self.correct_selection:
            return no_choices(len(level))
        t = plain.pairs.treatment
        variance = 1 / (np.bincount(t, 1 / (plain.noise + v.unit)) + 1 / v.level[1:].sum())
        choices = fit_choices(np.bincount(t), level, variance)
        return choices if self.use_counts else no_choices(len(level))._replace(rho=choices.rho)

    def _fit_noise(
        self, pairs: Pairs, surprises: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each treatment's spread and weight of tail, and each pair's relative noise variance."""
        t, counts = pairs.treatment, np.bincount(pairs.treatment)
        variance = np.ones(len(counts))
        if self.drug_scales:
            total = SPREAD_PRIOR_PAIRS + np.bincount(t, surprises**2)
            variance = total / (SPREAD_PRIOR_PAIRS + counts)
            variance /= variance[t].mean()
        # One step of Student's t. It fades as rows accrue, since the plain mean is the target.
        tails = self.heavy_tails / (2 + counts / 4)
        return np.sqrt(variance), tails, (1 - tails[t]) * variance[t] + tails[t] * surprises**2

    def _batches(self) -> Iterable[int]:
        sizes = np.bincount(np.arange(self.n_draws) // 16)
        return progress_bar(sizes.tolist(), "GraphGP: posterior", self.progress)


def _unresolved(v: Variances, features: np.ndarray, pairs_per_treatment: float) -> float:
    """The variance of the products that so few pairs cannot tell from noise."""
    prior = v.slopes[1:].sum() * features.var(axis=0)
    return float(np.sum(prior / (1 + prior * pairs_per_treatment / v.noise)))


def _normal_draws(rng: np.random.Generator, n: int) -> np.ndarray:
    """Draws with a mean square of exactly 1."""
    draws = rng.standard_normal(n)
    return draws / np.sqrt(np.mean(draws**2))


def _departures(surprises: np.ndarray) -> np.ndarray:
    """How far residuals' quantiles lie from the normal's, trusted as far as they are many."""
    z = (surprises - surprises.mean()) / (surprises.std() or 1.0)
    return (np.quantile(z, ndtr(NORMAL_SCORES)) - NORMAL_SCORES) * len(z) / (len(z) + 100)

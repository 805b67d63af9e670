"""A fitted process, and the distribution of outcomes that it gives for units and treatments."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from graphite.gp.evidence import Variances
from graphite.gp.kernels import UnitMap, treatment_kernel
from graphite.models.graphgp.units import KnownUnits
from graphite.molecules.graphs import Graph
from graphite.molecules.similarity import describe, tanimoto

CHUNK_VALUES = 1_000_000
CHUNK_GRAPHS = 2_000
CONTESTS = 2_048


class Posterior(NamedTuple):
    """On the last axis of `weights` and `unit_effects` lie draws, less the mean before them."""

    unit_map: UnitMap
    variances: Variances
    keys: list[str]  # of the treatments that have training rows
    descriptions: np.ndarray
    similarity: np.ndarray
    loading: np.ndarray
    spread: np.ndarray  # of each treatment's noise, relative to the usual
    weights: np.ndarray  # (treatments, 1 + features)
    weight_draws: np.ndarray  # (draws, treatments, 1 + features)
    units: KnownUnits
    unit_effects: np.ndarray  # (units + 1,); the last stands for any new unit
    unit_draws: np.ndarray  # (draws, units + 1)
    within: float  # the variance between repeats of a pair
    pair_keys: np.ndarray  # kept only if repeats tell a pair's own effect from noise
    pair_effects: np.ndarray
    pair_doubt: np.ndarray  # the share of a pair's uncertainty that its repeats leave


class Candidates:
    """Each treatment in terms of the training ones: itself, or the prior's regression on them."""

    def __init__(self, posterior: Posterior, graphs: list[Graph]) -> None:
        self.position = pd.Index(posterior.keys).get_indexer([graph.key for graph in graphs])
        self.new = self.position < 0
        self.descriptions = describe([graphs[i] for i in np.flatnonzero(self.new)])
        self.loading = np.append(posterior.loading, 1.0)[self.position]
        self.spread = np.append(posterior.spread, 1.0)[self.position]
        self.priors = [posterior.variances.level, posterior.variances.slopes]
        similarity = tanimoto(posterior.descriptions, self.descriptions)
        self.cross = [shared + structural * similarity for shared, _, structural in self.priors]
        self.blends = [
            linalg.cho_solve(linalg.cho_factor(treatment_kernel(w, posterior.similarity)), cross)
            for w, cross in zip(self.priors, self.cross, strict=True)
        ]

    def values(self, phi: np.ndarray, weights: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """(units, candidates), in the precision of `weights`."""
        phi, (levels, slopes) = phi.astype(weights.dtype), self.blends
        values = np.empty((len(phi), len(self.new)), weights.dtype)
        values[:, ~self.new] = phi @ weights[self.position[~self.new], 1:].T
        chain = [phi, weights[:, 1:].T, slopes.astype(weights.dtype)]
        values[:, self.new] = np.linalg.multi_dot(chain)
        level = weights[self.position, 0]
        level[self.new] = weights[:, 0] @ levels
        values += effects[:, None]
        values *= self.loading.astype(weights.dtype)
        values += level
        return values

    def novelty(self) -> np.ndarray:
        """(2, candidates): the variance of level and slopes that training treatments leave open."""
        variances = np.zeros((2, len(self.new)))
        for row, w, c, b in zip(variances, self.priors, self.cross, self.blends, strict=True):
            row[self.new] = (w.sum() - np.sum(c * b, axis=0)).clip(0)
        return variances

    def draw_novelty(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """(2, n, candidates): joint draws of the same, as new analogues rise and fall together."""
        draws = np.zeros((2, n, len(self.new)))
        similarity = tanimoto(self.descriptions, self.descriptions)
        for rows, w, c, b in zip(draws, self.priors, self.cross, self.blends, strict=True):
            root = np.linalg.cholesky(treatment_kernel(w, similarity) - c.T @ b)
            rows[:, self.new] = rng.standard_normal((n, len(root))) @ root.T
        return draws


class Table:
    """The outcomes of some units under some candidates."""

    def __init__(self, posterior: Posterior, x: np.ndarray, candidates: Candidates) -> None:
        self.posterior, self.candidates = posterior, candidates
        self.phi = posterior.unit_map(x)
        self.unit = posterior.units.find(x)
        keys = candidates.position * len(posterior.units.keys) + self.unit[:, None]
        keys[self.unit < 0] = -1
        self.pair = pd.Index(posterior.pair_keys).get_indexer(keys.ravel()).reshape(keys.shape)
        self.doubt = np.append(posterior.pair_doubt, 1.0)[self.pair]

    def mean(self) -> np.ndarray:
        p = self.posterior
        values = self.candidates.values(self.phi, p.weights, p.unit_effects[self.unit])
        return values + np.append(p.pair_effects, 0.0)[self.pair]

    def noise(self) -> np.ndarray:
        p = self.posterior
        return self.doubt * p.variances.noise * self.candidates.spread**2 + p.within

    def deviations(self) -> Iterator[np.ndarray]:
        p = self.posterior
        for weights, effects in zip(p.weight_draws, p.unit_draws, strict=True):
            yield self.candidates.values(self.phi, weights, effects[self.unit])

    def variance(self) -> np.ndarray:
        known = sum(values**2 for values in self.deviations()) / len(self.posterior.weight_draws)
        level, slopes = self.candidates.novelty()
        novel = level + np.outer(np.sum(self.phi**2, axis=1), slopes)
        return self.doubt**2 * known + novel + self.noise()


def tabulate(posterior: Posterior, x: np.ndarray, graphs: list[Graph], *what: str) -> np.ndarray:
    """(what, units, graphs): methods of `Table`, evaluated in pieces of bounded size."""
    result = np.empty((len(what), len(x), len(graphs)))
    for start in range(0, len(graphs), CHUNK_GRAPHS):
        columns = slice(start, start + CHUNK_GRAPHS)
        for rows, table in _tables(posterior, x, Candidates(posterior, graphs[columns])):
            result[:, rows, columns] = [getattr(table, name)() for name in what]
    return result


def chance_of_best(
    posterior: Posterior, x: np.ndarray, graphs: list[Graph], seed: int | None
) -> np.ndarray:
    """(units, graphs): how often each has the highest outcome. All units share the random draws."""
    rng, candidates = np.random.default_rng(seed), Candidates(posterior, graphs)
    repeats = -(-CONTESTS // len(posterior.weight_draws))
    n = repeats * len(posterior.weight_draws)
    luck = np.stack([*candidates.draw_novelty(rng, n), rng.standard_normal((n, len(graphs)))], 1)
    wins = np.zeros((len(x), len(graphs)))
    for rows, table in _tables(posterior, x, candidates):
        mean, noise = table.mean(), np.sqrt(table.noise())
        length = np.linalg.norm(table.phi, axis=1, keepdims=True)
        for deviation, some in zip(table.deviations(), np.split(luck, n // repeats), strict=True):
            expected = mean + table.doubt * deviation
            for level, slope, error in some:
                best = np.argmax(expected + level + length * slope + noise * error, axis=1)
                wins[rows][np.arange(len(best)), best] += 1
    return wins / n


def _tables(
    posterior: Posterior, x: np.ndarray, candidates: Candidates
) -> Iterator[tuple[slice, Table]]:
    size = CHUNK_VALUES // max(len(candidates.new), *posterior.weights.shape)
    for start in range(0, len(x), size):
        rows = slice(start, start + size)
        yield rows, Table(posterior, x[rows], candidates)

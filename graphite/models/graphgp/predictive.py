"""A fitted process, and the distribution of outcomes that it gives for units and treatments."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from graphite.gp.evidence import Variances
from graphite.gp.kernels import UnitMap, treatment_kernel
from graphite.gp.pairs import stand_in
from graphite.gp.warp import Warp
from graphite.models.graphgp.curves import Curves
from graphite.models.graphgp.units import KnownUnits
from graphite.molecules.graphs import Graph
from graphite.molecules.similarity import describe, tanimoto

CHUNK_VALUES = 100_000
CHUNK_GRAPHS = 2_000
NORMAL_SCORES = np.linspace(-2.6, 2.6, 27)


class Posterior(NamedTuple):
    """Draws are less their means. The last of the units stands for any new one."""

    warp: Warp
    curves: Curves
    unit_map: UnitMap
    usual_capture: float  # the training units' mean `unit_map.captured`
    signal: float  # the variance that covariates explain, over that which they leave
    variances: Variances
    factor_weights: np.ndarray  # of the `treatment_kernel` that is nearest to the factors'
    keys: list[str]  # of the treatments that have training rows
    descriptions: np.ndarray
    similarity: np.ndarray
    loading: np.ndarray
    spread: np.ndarray  # of each treatment's noise, relative to the usual
    factors: np.ndarray  # (treatments, factors)
    weights: np.ndarray  # (treatments, 1 + features)
    weight_draws: np.ndarray  # (draws, treatments, 1 + features)
    units: KnownUnits
    unit_effects: np.ndarray  # (units + 1, factors)
    unit_draws: np.ndarray  # (draws, units + 1, factors): how those move with the weights
    unit_roots: np.ndarray  # (units + 1, factors, factors): R'R is their covariance beyond that
    within: np.ndarray  # (treatments + 1,): the variance between repeats of a pair
    pair_keys: np.ndarray
    pair_effects: np.ndarray
    pair_doubt: np.ndarray  # the share of a pair's uncertainty that its repeats leave

    def positions(self, graphs: list[Graph]) -> np.ndarray:
        return pd.Index(self.keys).get_indexer([graph.key for graph in graphs])


class Measured(NamedTuple):
    """(units, candidates) outcomes that came after the fit, with NaN for none, and their sides."""

    y: np.ndarray
    side: np.ndarray


class Candidates:
    """Each treatment in terms of the training ones: itself, or the prior's regression on them."""

    def __init__(self, posterior: Posterior, graphs: list[Graph]) -> None:
        self.position = posterior.positions(graphs)
        self.new = self.position < 0
        self.descriptions = describe([graphs[i] for i in np.flatnonzero(self.new)])
        self.loading = np.append(posterior.loading, 1.0)[self.position]
        self.spread = np.append(posterior.spread, 1.0)[self.position]
        v = posterior.variances
        self.priors = [v.level, v.slopes, posterior.factor_weights]
        similarity = tanimoto(posterior.descriptions, self.descriptions)
        self.cross = [shared + structural * similarity for shared, _, structural in self.priors]
        self.blends = [
            linalg.cho_solve(linalg.cho_factor(treatment_kernel(w, posterior.similarity)), cross)
            if self.new.any()
            else cross
            for w, cross in zip(self.priors, self.cross, strict=True)
        ]
        self.factors = self._extended(posterior.factors.T, self.blends[2]) * self.loading

    def values(self, phi: np.ndarray, weights: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """(..., units, candidates), in the precision of `weights`."""
        kind = weights.dtype
        slopes = self._extended(phi.astype(kind) @ weights[..., 1:].mT, self.blends[1])
        values = slopes * self.loading.astype(kind) + effects @ self.factors.astype(kind)
        return values + self._extended(weights[..., None, :, 0], self.blends[0])

    def novelty(self) -> np.ndarray:
        """(3, candidates): the variance of level, slopes and factors that training leaves open."""
        variances = np.zeros((3, len(self.new)))
        for row, w, c, b in zip(variances, self.priors, self.cross, self.blends, strict=True):
            row[self.new] = (w.sum() - np.sum(c * b, axis=0)).clip(0)
        return variances

    def draw_novelty(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """(3, n, candidates): joint draws of the same, as new analogues rise and fall together."""
        draws = np.zeros((3, n, len(self.new)))
        similarity = tanimoto(self.descriptions, self.descriptions)
        for rows, w, c, b in zip(draws, self.priors, self.cross, self.blends, strict=True):
            root = np.linalg.cholesky(treatment_kernel(w, similarity) - c.T @ b)
            rows[:, self.new] = rng.standard_normal((n, len(root))) @ root.T
        return draws

    def _extended(self, known: np.ndarray, blend: np.ndarray) -> np.ndarray:
        """From values of the training treatments, on the last axis, to the candidates'."""
        values = known[..., self.position]
        values[..., self.new] = known @ blend.astype(known.dtype)
        return values


class Table:
    """The outcomes of some units under some candidates."""

    def __init__(self, posterior: Posterior, x: np.ndarray, candidates: Candidates) -> None:
        self.posterior, self.candidates, p = posterior, candidates, posterior
        inside, outside = p.warp(x)
        self.phi, self.unit = p.unit_map(inside), p.units.find(x)
        # What covariates explain in training stays unknown for a unit that points elsewhere, as
        # new ones do among thousands of columns, or that lies beyond the range.
        unseen = (1 - p.unit_map.captured(inside) / p.usual_capture).clip(0) * (self.unit < 0)
        self.strangeness = 1 + unseen * p.signal + outside * (1 + p.signal)
        keys = candidates.position * len(p.units.keys) + self.unit[:, None]
        keys[self.unit < 0] = -1
        self.pair = np.full(keys.shape, -1)
        if len(p.pair_keys):
            found = np.searchsorted(p.pair_keys, keys).clip(max=len(p.pair_keys) - 1)
            self.pair = np.where(p.pair_keys[found] == keys, found, -1)
        self.doubt = np.append(p.pair_doubt, 1.0)[self.pair]
        self.mean = candidates.values(self.phi, p.weights, p.unit_effects[self.unit])
        self.mean += np.append(p.pair_effects, 0.0)[self.pair]

    @cached_property
    def noise(self) -> np.ndarray:
        """The variance that is peculiar to a pair."""
        p = self.posterior
        usual = np.outer(self.strangeness, p.variances.noise * self.candidates.spread**2)
        return self.doubt * usual + p.within[self.candidates.position]

    @cached_property
    def roots(self) -> np.ndarray:
        """(units, draws + factors, candidates) Z: a unit's outcomes vary together as Z'Z."""
        p = self.posterior
        drawn = self.candidates.values(self.phi, p.weight_draws, p.unit_draws[:, self.unit])
        own = p.unit_roots[self.unit] @ self.candidates.factors.astype(np.float32)
        own *= np.sqrt(self.strangeness)[:, None, None]
        roots = np.concatenate([drawn.swapaxes(0, 1) / len(drawn) ** 0.5, own], axis=1)
        return roots * self.doubt[:, None].astype(np.float32)

    @cached_property
    def novelty(self) -> np.ndarray:
        level, slopes, factors = self.candidates.novelty()
        return level + np.outer(np.sum(self.phi**2, axis=1), slopes) + factors

    @property
    def variance(self) -> np.ndarray:
        return np.einsum("urc,urc->uc", self.roots, self.roots) + self.novelty + self.noise

    def learn(self, measured: Measured) -> None:
        """Condition on each measurement in turn, by Potter's update of the roots."""
        roots, apart = self.roots, self.noise + self.novelty
        for column in np.flatnonzero(~np.isnan(measured.y).all(axis=0)):
            rows = np.flatnonzero(~np.isnan(measured.y[:, column]))
            cell = rows, column
            own, expected = roots[rows, :, column], self.mean[cell]
            variance = np.vecdot(own, own) + apart[cell]
            y, error = stand_in(measured.y[cell], measured.side[cell], expected, variance)
            covariance, total = (own[:, None] @ roots[rows])[:, 0], variance + error
            self.mean[rows] += covariance * ((y - expected) / total)[:, None]
            step = covariance / (total + np.sqrt(total * (apart[cell] + error)))[:, None]
            roots[rows] -= own[:, :, None] * step[:, None]
            # All that is unknown of a new molecule is now known to within the noise.
            share = self.novelty[cell] / total
            self.mean[cell] += share * (y - expected)
            self.novelty[cell] *= 1 - share


def tables(
    posterior: Posterior, x: np.ndarray, graphs: list[Graph], measured: Measured | None
) -> Iterator[tuple[tuple[slice, slice], Table]]:
    """Pieces of bounded size, and where each lies. With `measured`, each has all the graphs."""
    step = CHUNK_GRAPHS if measured is None else len(graphs)
    for first in range(0, len(graphs), step):
        columns = slice(first, first + step)
        candidates = Candidates(posterior, graphs[columns])
        size = max(1, CHUNK_VALUES // max(len(candidates.new), len(posterior.keys), 64))
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            table = Table(posterior, x[rows], candidates)
            if measured is not None:
                table.learn(Measured(measured.y[rows], measured.side[rows]))
            table.mean = posterior.curves(table.mean, candidates.position)
            yield (rows, columns), table

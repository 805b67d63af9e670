"""The kernel grows in rounds: fit, see which covariates matter, and offer richer parts for those.

A part is only ever offered. Whether it enters, and how strongly, the marginal likelihood decides.
"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphite.causalgp.kernel import Part, features_of, in_order, terms_of, ways_of
from graphite.causalgp.noise import first_noise, learn_noise
from graphite.causalgp.rows import RowNoise, Units, summarise
from graphite.causalgp.search import Residuals, factors_of, find_products, prior_chance, sharpen
from graphite.core.scaling import standardised
from graphite.gp.scales import GRID, Mixture, average_over_scales
from graphite.gp.shapes import Factor, Product, learn_surface, slopes_along

MIN_ROUNDS, MAX_ROUNDS = 2, 7
WORTH_A_ROUND = 5  # log odds
NOISE_RANGE = 2  # narrow, or rows that are not yet fitted well would pass for noisy ones
QUICK = 1, 2  # sweeps dropped and kept, while the kernel grows
# A signal is the squared error that something explains, in units of one row's noise.
FAINT, STRONG, WORTH_AN_INDEX, CERTAIN = 2, 10, 30, 60
N_CURVED, N_DETAILED, N_SEARCHED, N_PARENTS, N_PAIRS = 25, 12, 60, 20, 3
MANY_LEVELS = 4  # from which a category's levels also get one variance between them
N_EXTENDED, MAX_FACTORS = 15, 4
ROWS_PER_SURFACE = 1_500
# For each kind of surface: its length scale, in deviations of a covariate, and its rank.
SURFACES = {
    "curve": (1.5, 3),
    "chance": (1.0, 3),
    "detail": (0.5, 9),
    "pair": (1.1, 24),
    "index": (1.5, 5),
    "radial": (0.8, 50),
}
LASTING = ("constant", "line", "category", "chance", "curve")  # the others are offered anew


class KernelFit(NamedTuple):
    """A kernel, and its posterior on some rows."""

    parts: list[Part]
    features: np.ndarray
    noise: RowNoise
    posterior: Mixture

    @property
    def weights(self) -> np.ndarray:
        """(arms, features)."""
        return self.posterior.mean.reshape(-1, self.features.shape[1])

    @property
    def runs(self) -> list[slice]:
        """Each part's features."""
        ends = np.cumsum([0] + [part.shape.size for part in self.parts])
        return [slice(start, stop) for start, stop in pairwise(ends)]


class Grower:
    """Grows a kernel on `rows` in a random order.

    `sources` numbers the user's column behind each covariate: a category's levels share one.
    """

    def __init__(
        self, rows: Units, sources: np.ndarray, shares: np.ndarray, rng: np.random.Generator
    ):
        self.rows, self.sources, self.shares, self.rng = rows, sources, shares, rng
        self.width = len(sources)
        self.n_values = np.array([len(np.unique(column)) for column in rows.z.T])
        self.unit = np.eye(len(self.n_values))
        self.strong = np.zeros(self.width, bool)

    def grow(self) -> tuple[list[Part], KernelFit]:
        """The parts of the grown kernel, and the last fit that led to them."""
        fit = self.fit(self._first_parts(), self.rows, first_noise(self.rows), QUICK)
        parts = fit.parts + self._curves(fit)
        for done in range(MAX_ROUNDS + 1):
            noise = learn_noise(self.rows, fit.features, fit.posterior, fit.noise, NOISE_RANGE)
            fit = self.fit(parts, self.rows, noise, QUICK)
            parts, promise = self._offer(fit)
            if done + 1 >= MIN_ROUNDS and promise < WORTH_A_ROUND:
                break
        return parts, fit

    def fit(
        self, parts: list[Part], rows: Units, noise: RowNoise, sweeps: tuple[int, int]
    ) -> KernelFit:
        """Wild outcomes are drawn in, or parts would be added just to fit them."""
        parts, n_ways = in_order(parts), len(ways_of(self.shares)[0])
        features = features_of(parts)(rows.z)
        posterior = average_over_scales(
            terms_of(parts, self.shares, self.strong),
            summarise(features, rows._replace(y=rows.y - noise.wild), noise, len(self.shares)),
            np.concatenate([np.broadcast_to(part.levels, n_ways) for part in parts]),
            sweeps,
            self.rng,
        )
        levels = posterior.levels[-1].reshape(-1, n_ways)
        parts = [part._replace(levels=its) for part, its in zip(parts, levels, strict=True)]
        return KernelFit(parts, features, noise, posterior)

    def _first_parts(self) -> list[Part]:
        parts = [Part(Product([]), "constant", levels=len(GRID) - 1)]
        for column in np.flatnonzero(self.n_values > 1).tolist():
            line = Product([Factor(column)])
            if column < self.width:
                parts.append(Part(line, "line", (column,)))
            else:  # what confounds tends to vary with the chance of treatment
                parts += [Part(line, "chance"), self._surface("chance", self.unit[:, [column]])]
        for source in np.flatnonzero(np.bincount(self.sources) >= MANY_LEVELS):
            levels = np.flatnonzero(self.sources == source)
            parts.append(Part(slopes_along(self.unit[:, levels] / 2), "category"))
        return parts

    def _surface(self, kind: str, axes: np.ndarray, columns: tuple[int, ...] = ()) -> Part:
        length, rank = SURFACES[kind.split()[0]]
        shape = learn_surface(self.rows.z[:ROWS_PER_SURFACE], axes / length, rank)
        return Part(shape, kind, columns)

    def _over(self, kind: str, *columns: int) -> Part:
        return self._surface(kind, self.unit[:, list(columns)], columns)

    def _curves(self, fit: KernelFit) -> list[Part]:
        ranked = self._ranked(fit, self._by_column(fit, self._signals(fit)))
        return [self._over("curve", j) for j in ranked if self.n_values[j] > 2][:N_CURVED]

    def _offer(self, fit: KernelFit) -> tuple[list[Part], float]:
        """The next round's parts, and the sum of the positive log odds of its new products."""
        signals = self._signals(fit)
        by_column = self._by_column(fit, signals)
        self.strong = by_column.sum(axis=0) > STRONG
        ranked, left = self._ranked(fit, by_column), self._residuals(fit)
        leading = [j for j in ranked if self.strong[j]][:N_DETAILED]

        products, strengths = self._surviving_products(fit, signals.sum(axis=1), left)
        factors = [
            factor
            for j in ranked[:N_SEARCHED]
            for factor in factors_of(self.rows.z, j, n_cuts=11 if j in leading else 5)
        ]
        parents = _parents(products, ranked[:N_PARENTS], leading)
        found = find_products(left, parents, factors, ways_of(self.shares)[1], self.strong)
        details = {part.columns: part for part in fit.parts if part.kind == "detail"}
        parts = [
            *(part for part in fit.parts if part.kind in LASTING),
            *(
                details.get((j,)) or self._over("detail", j)
                for j in leading
                if self.n_values[j] > 6
            ),
            *self._pairs(products, strengths, by_column[1]),
            *self._joint_surfaces(fit, by_column),
            *products,
            *(
                Part(p, "product", p.columns, prior_chance(p.factors, self.strong))
                for p, _ in found
            ),
        ]
        return parts, sum(max(log_odds, 0) for _, log_odds in found)

    def _residuals(self, fit: KernelFit) -> Residuals:
        fitted = np.choose(self.rows.arm, fit.weights @ fit.features.T)
        scale = np.sqrt(self.rows.weight / fit.noise.variance)
        return Residuals(
            self.rows,
            self.rows.y - fit.noise.wild - fitted,
            scale,
            fit.features,
            fit.posterior.within,
        )

    def _split(self, by_arm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, arms) as the mean outcome, and each arm's weighted difference from it."""
        mean = by_arm @ self.shares[:, None]
        return mean, (by_arm - mean) * np.sqrt(self.shares)

    def _signals(self, fit: KernelFit) -> np.ndarray:
        """(parts, 2): each part's signal in the mean outcome, and in the effects."""
        some, per_noise = (
            fit.features[:ROWS_PER_SURFACE],
            len(self.rows.y) / fit.noise.variance.mean(),
        )
        halves = (self._split(some[:, run] @ fit.weights[:, run].T) for run in fit.runs)
        return per_noise * np.array([[v.var(axis=0).sum() for v in both] for both in halves])

    def _by_column(self, fit: KernelFit, signals: np.ndarray) -> np.ndarray:
        """(2, covariates): the parts' signals, shared out among their covariates."""
        shares = np.zeros((len(fit.parts), len(self.unit)))
        for row, part in zip(shares, fit.parts, strict=True):
            if isinstance(part.shape, Product):
                row[list(part.shape.columns)] = 1
            else:
                row += np.sum(part.shape.axes**2, axis=1)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-12)
        return (signals.T @ shares)[:, : self.width]

    def _ranked(self, fit: KernelFit, by_column: np.ndarray) -> list[int]:
        """The covariates, by their signal and by what a bend in each would add to it."""
        left, z = self._residuals(fit), self.rows.z[:, : self.width]
        white = standardised((ways_of(self.shares)[1][:, left.rows.arm] * left.values).T)
        bends = np.max((white.T @ standardised(np.abs(z))) ** 2, axis=0) / len(z)
        return np.argsort(-by_column.sum(axis=0) - bends, kind="stable").tolist()

    def _surviving_products(
        self, fit: KernelFit, signals: np.ndarray, left: Residuals
    ) -> tuple[list[Part], list[float]]:
        """The found products that were drawn, strongest first, and their signals."""
        highest = fit.posterior.levels.max(axis=0).reshape(len(fit.parts), -1).max(axis=1)
        runs, parts, strengths = fit.runs, [], []
        for place in np.argsort(-signals, kind="stable"):
            part = fit.parts[place]
            if part.kind == "product" and highest[place] and isinstance(part.shape, Product):
                if signals[place] > STRONG:
                    coefficient = fit.weights[self.rows.arm, runs[place].start]
                    part = part._replace(shape=sharpen(part.shape, left, coefficient))
                if signals[place] > CERTAIN:  # the doubt that is left is which arms it enters
                    part = part._replace(chance=1.0)
                parts.append(part)
                strengths.append(signals[place])
        return parts, strengths

    def _pairs(
        self, products: list[Part], strengths: list[float], effect: np.ndarray
    ) -> list[Part]:
        """Surfaces over pairs that interact, and over the two that most change the effect."""
        pairs: Counter[tuple[int, ...]] = Counter()
        for part, strength in zip(products, strengths, strict=True):
            pairs[tuple(sorted(set(part.columns)))] += int(strength)
        both = np.argsort(-effect)[:2]
        first = [tuple(sorted(both.tolist()))] if effect[both].min() > STRONG / 2 else []
        ranked = dict.fromkeys(first + [pair for pair, _ in pairs.most_common()])
        smooth = [pair for pair in ranked if len(pair) == 2 and self.n_values[list(pair)].min() > 2]
        return [self._over("pair", *pair) for pair in smooth[:N_PAIRS]]

    def _joint_surfaces(self, fit: KernelFit, by_column: np.ndarray) -> list[Part]:
        """For the outcome and for the effect: a curve along its linear index, and a Gaussian
        kernel whose length scales are shorter for the covariates that matter more."""
        outcome, effects = self._split(fit.features @ fit.weights.T)
        effects -= effects.mean(axis=0)
        effect = effects @ np.linalg.eigh(effects.T @ effects)[1][:, -1]
        # An index over a category's many levels would pass their fitted noise off as one slope.
        by_column, parts = by_column * (np.bincount(self.sources) < MANY_LEVELS)[self.sources], []
        for name, values, signal in zip(
            ["outcome", "effect"], [outcome[:, 0], effect], by_column, strict=True
        ):
            used = np.flatnonzero(signal > FAINT)
            if len(used) > 1 and signal.sum() > WORTH_AN_INDEX:
                slopes = np.linalg.lstsq(self.rows.z[:, used], values - values.mean())[0]
                axis = self.unit[:, used] @ slopes / ((self.rows.z[:, used] @ slopes).std() or 1)
                parts.append(self._surface(f"index of {name}", axis[:, None]))
                if name == "outcome":  # an effect often follows the risk
                    parts.append(Part(slopes_along(axis[:, None]), "risk"))
            if np.sum(signal > STRONG) > 1:
                shares = np.sqrt(signal[used]) / np.sqrt(signal[used]).sum()
                parts.append(self._surface(f"radial for {name}", self.unit[:, used] * shares**0.5))
        return parts


def _parents(products: list[Part], lines: list[int], leading: list[int]) -> list[Product]:
    """What a new factor may multiply: 1, a covariate or half its range, and what was found.

    A found product less one factor lets a better factor take that one's place.
    """
    found = [part.shape for part in products if isinstance(part.shape, Product)]
    halves = [Factor(j, "step", side=side) for j in leading[:4] for side in (1, -1)]
    parents = [[], *([factor] for factor in [*map(Factor, lines), *halves])]
    for factors in (product.factors for product in found[:N_EXTENDED]):
        parents += [factors[:i] + factors[i + 1 :] for i in range(len(factors))]
        parents += [factors] if len(factors) < MAX_FACTORS else []
    return [Product(list(factors)) for factors in dict.fromkeys(map(tuple, parents))]

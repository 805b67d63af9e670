"""GraphGP: a Gaussian process over units and molecules."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from graphite.core.inputs import as_pandas, bounded_numbers, check_rows, check_size, listed
from graphite.gp.evidence import PRIOR
from graphite.models.base import OutcomeModel, Rows
from graphite.models.graphgp import fitting
from graphite.models.graphgp.decisions import chance_of_best, knowledge_gradient
from graphite.models.graphgp.outcomes import Scale, learn_scale
from graphite.models.graphgp.predictive import (
    CHUNK_GRAPHS,
    NORMAL_SCORES,
    Measured,
    Posterior,
    Table,
    tables,
)
from graphite.molecules.graphs import name_treatments

MAX_DRAWS = 1_024
MAX_CONTESTANTS = CHUNK_GRAPHS
MAX_CONTEST_PAIRS = 5_000_000


@dataclass(eq=False, repr=False, kw_only=True)
class GraphGP(OutcomeModel):
    """y(x, t) as a sum of Gaussian processes: treatment, structure, unit, and their products.

    Where units have several treatments each, it also learns how treatments vary together. It learns
    from validation rows as from any others. docs/graphgp.md has the formulas and the limits.

    Every prediction takes `measured`: a table with a row for each row of X and a column for some of
    the candidates, which holds outcomes that the fit did not see, and NaN for the rest.

    Args:
        correct_selection: Set it if each unit's treatment was chosen because it would work for
            that unit, which makes outcomes look too good. The strength of that selection is
            estimated from the treatments' popularity, and its tilt removed. No data can tell it
            from unequal randomisation or reputation, under which the correction is a bias.
        scale: "linear", "log", or "auto" for whichever makes the outcomes more nearly normal.
        use_counts: While correcting, also take popularity as evidence of a treatment's strength.
        structure: Share what is learned between treatments of similar structure.
        products: Let the effect of the covariates differ between treatments.
        drug_scales: Give each treatment its own spread.
        heavy_tails: Give surprising outcomes less weight.
        n_draws: Posterior draws behind standard deviations and probabilities.

    Attributes:
        rho_: The strength of selection, per unit of the modelled outcome; 0 or more.
        variances_: The weight of each part of the kernel, in those units squared.
    """

    correct_selection: bool = False
    scale: str = "auto"
    use_counts: bool = True
    structure: bool = True
    products: bool = True
    drug_scales: bool = True
    heavy_tails: bool = True
    n_draws: int = 64
    random_state: int | None = 0
    progress: bool = True
    posterior_: Posterior = field(init=False)
    outcome_scale_: Scale = field(init=False)
    departures_: np.ndarray = field(init=False)

    predicts_unseen: ClassVar[bool] = True
    allows_missing: ClassVar[bool] = True
    learns_from_validation: ClassVar[bool] = True
    reads_raw_outcomes: ClassVar[bool] = True

    def predict(
        self, X: Any, candidates: Any, return_std: bool = False, *, measured: Any = None
    ) -> Any:
        """Expected outcomes; with `return_std`, also the standard deviation of one outcome."""

        def moments(table: Table, _: Any) -> Any:
            scale, treatment = self.outcome_scale_, table.candidates.position
            if scale.is_plain and not return_std:
                return [scale.recorded(table.mean, treatment)]
            return scale.moments(table.mean, table.variance, treatment)[: 1 + return_std]

        results = self._tabulate(moments, X, candidates, measured)
        return tuple(results) if return_std else results[0]

    def predict_interval(
        self, X: Any, candidates: Any, level: float = 0.9, *, measured: Any = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """(low, high), which hold one outcome with probability `level`."""
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.9, but it is {level}.")
        low, high = self._tabulate(lambda t, _: self._ends(t, level), X, candidates, measured)
        return low, high

    def probability_best(self, X: Any, candidates: Any, *, measured: Any = None) -> pd.DataFrame:
        """Each unit's probability that a candidate gives its highest outcome. Rows sum to 1."""
        check_is_fitted(self)
        scale, seed = (
            self.outcome_scale_,
            int(np.random.default_rng(self.random_state).integers(2**31)),
        )
        chances = self._compare(
            lambda t, _: [chance_of_best(t, scale, seed)], X, candidates, measured
        )
        codes = self._read(name_treatments(candidates))[1]
        return chances / np.bincount(codes)[codes]

    def value_of_measuring(
        self, X: Any, candidates: Any, *, measured: Any = None, higher_is_better: bool = True
    ) -> pd.DataFrame:
        """How much measuring each pair should improve the outcome of the unit's chosen drug.

        It is on the modelled scale, and -inf for a pair that is measured already.
        """

        def value(table: Table, y: np.ndarray) -> list[np.ndarray]:
            return [knowledge_gradient(table, y, 1 if higher_is_better else -1)]

        return self._compare(value, X, candidates, measured) * self.outcome_scale_.std

    def next_measurement(self, X: Any, candidates: Any, **options: Any) -> pd.Series:
        """Each unit's candidate with the highest `value_of_measuring`; NaN if none is left."""
        values = self.value_of_measuring(X, candidates, **options)
        return values.idxmax(axis=1).where(values.max(axis=1) > -np.inf).rename("measure next")

    def _fit(self, train: Rows, validation: Rows) -> None:
        if not isinstance(self.n_draws, Integral) or not 2 <= self.n_draws <= MAX_DRAWS:
            raise ValueError(f"n_draws must be a whole number from 2 to {MAX_DRAWS:,}.")
        treatment = np.unique(train.treatment, return_inverse=True)[1]
        scale = self.outcome_scale_ = learn_scale(train.y, train.side, treatment, self.scale)
        sides = np.where(train.side, train.side, scale.sides(train.y, treatment))
        rows = train._replace(y=scale.latent(train.y), side=sides)
        settings = fitting.Settings(*(getattr(self, name) for name in fitting.Settings._fields))
        fit = fitting.fit(
            rows, self.treatments_, settings, np.random.default_rng(self.random_state)
        )
        self.posterior_, self.departures_, self.rho_ = *fit[:2], fit.rho / scale.std
        self.variances_ = pd.Series(fit.variances, list(PRIOR), name="variance") * scale.std**2

    def _ends(self, table: Table, level: float) -> list[np.ndarray]:
        """The part of the spread that is noise takes the skew and tails of the residuals."""
        scale, treatment, variance = self.outcome_scale_, table.candidates.position, table.variance
        std, tail = np.sqrt(variance), (1 - level) / 2
        if scale.is_binary:
            chance = scale.recorded(table.mean, treatment)
            return [1.0 * (chance >= level), 1.0 * (chance > 1 - level)]

        def quantile(chance: Any) -> np.ndarray:
            z = ndtri(chance)
            shaped = z + np.interp(z, NORMAL_SCORES, self.departures_) * table.noise / variance
            return scale.recorded(table.mean + shaped * std, treatment)

        # An end that rests on a cap misses nothing, so the other end takes both tails.
        low, high = quantile(tail), quantile(1 - tail)
        on_low, on_high = low == scale.caps[0, treatment], high == scale.caps[1, treatment]
        return [
            np.where(on_high & ~on_low, quantile(2 * tail), low),
            np.where(on_low & ~on_high, quantile(1 - 2 * tail), high),
        ]

    def _compare(self, read: Callable, X: Any, candidates: Any, measured: Any) -> pd.DataFrame:
        size = len(name_treatments(candidates))
        check_size(size, MAX_CONTESTANTS, "candidates to compare")
        check_size(size * check_rows(X=X), MAX_CONTEST_PAIRS, "pairs to compare")
        return self._tabulate(read, X, candidates, measured)[0]

    def _tabulate(
        self, read: Callable, X: Any, candidates: Any, measured: Any
    ) -> list[pd.DataFrame]:
        """The tables that `read(table, measured outcomes)` gives, put together from pieces."""
        x, graphs, frame = self._query(X, candidates)
        known = None if measured is None else self._read_measured(X, candidates, measured)
        results: list[np.ndarray] = []
        for place, table in tables(self.posterior_, x, graphs, known):
            parts = read(
                table, np.full(table.mean.shape, np.nan) if known is None else known.y[place]
            )
            results = results or [np.empty((len(x), len(graphs))) for _ in parts]
            for result, part in zip(results, parts, strict=True):
                result[place] = part
        return [frame(result) for result in results]

    def _read_measured(self, X: Any, candidates: Any, measured: Any) -> Measured:
        named = name_treatments(candidates)
        check_size(len(named), MAX_CONTESTANTS, "candidates, with `measured`,")
        if not isinstance(as_pandas(measured), pd.DataFrame):
            raise TypeError("measured must be a DataFrame, with a column for each measured drug.")
        n, measured = check_rows(X=X, measured=measured), as_pandas(measured)
        if len(unknown := measured.columns.difference(named.index, sort=False)):
            raise ValueError(f"measured has columns that are no candidates: {listed(unknown)}.")
        graphs, codes = self._read(named)
        molecules = pd.Series(codes).groupby(named.index).nunique().reindex(measured.columns)
        if (molecules > 1).any():
            shared = listed(molecules.index[molecules > 1])
            raise ValueError(f"Different candidates share the name {shared}. Rename them.")
        code_of, position = (
            dict(zip(named.index, codes, strict=True)),
            self.posterior_.positions(graphs),
        )
        totals, sides, counts = np.zeros((3, n, len(graphs)))
        for name, column in measured.items():
            cell, scale = (column.notna().to_numpy(), code_of[name]), self.outcome_scale_
            y, side = bounded_numbers(column.dropna(), f"measured[{name!r}]")
            totals[cell] += scale.latent(y)
            sides[cell] += np.where(side, side, scale.sides(y, position[cell[1]]))
            counts[cell] += 1
        counts[counts == 0] = np.nan  # two ids of one molecule are averaged
        return Measured(totals / counts, np.nan_to_num(np.trunc(sides / counts)))

"""Rank-weighted average treatment effects (RATE; Yadlowsky et al., arXiv 2111.07966)."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtrit
from sklearn.utils.validation import check_is_fitted

from graphite.core.inputs import (
    as_pandas,
    check_rows,
    check_size,
    cluster_codes,
    numbers,
    ranks,
    weights,
)
from graphite.evaluation.toc import AUTOC, CURVE, QINI, freedom_of, half_samples, rank, whole_sample
from graphite.inference.intervals import intervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TARGETS = ("autoc", "qini", "top")
MIN_CLUSTERS = 4  # A half must hold two, or there is nothing to rank.
MAX_PRIORITIES = 100_000_000  # Units x rules, at about 50 bytes each.
MAX_REPLICATED = 50_000_000  # Replicates x (rules and differences) x grid points.


@dataclass(frozen=True, repr=False, eq=False)
class Rate:
    """How well each rule finds the units that benefit.

    summary: a row per rule, then per difference "a - b", with columns estimate, std_err, ci_low,
        ci_high and p_value (two-sided, against 0).
    toc: columns rule, q, estimate, std_err; ci_low and ci_high, which hold at one q; band_low and
        band_high, which hold at every q of one curve at once.
    rules: the names of the rules, without the differences.
    """

    summary: pd.DataFrame
    toc: pd.DataFrame
    rules: list[str]
    title: str

    def plot(self, rules: list[str] | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the TOC of the named rules or differences (by default all rules), with bands."""
        from graphite.plots.toc import plot_toc  # Here, so that computing never loads matplotlib.

        return plot_toc(self.toc, self.rules if rules is None else rules, ax)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.summary.to_string(float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        return titled_html(self.title, self.summary)


def rate(
    scores: Any,
    priorities: ArrayLike | pd.DataFrame | Mapping[str, ArrayLike],
    target: str = "autoc",
    q: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    n_bootstrap: int = 200,
    random_state: int | np.random.Generator | None = 0,
    *,
    top_fraction: float = 0.5,
    level: float = 0.95,
    n_jobs: int = -1,
) -> Rate:
    """Score treatment rules by how much more their first choices benefit than the average unit.

    Priorities must not have been learned from the outcomes behind `scores`; out-of-bag effects
    count as learned from them. With a single data set, use `sequential_test`.

    scores: doubly robust scores (n,), whose mean in any group estimates that group's effect; or a
        fitted forest, which brings its scores, weights and clusters.
    priorities: (n,), or a DataFrame, dict or (n, rules) array with a column per rule. The highest
        priority is treated first, and only the order matters.
    target: "autoc" = ∫ TOC(q) dq; "qini" = ∫ q TOC(q) dq; "top" = the effect in the first
        `top_fraction` minus the effect in the rest.
    q: increasing treated fractions in (0, 1] for the curve; by default 0.05, 0.10, ..., 1.
    sample_weight: (n,). A unit of weight 0 takes no part.
    clusters: (n,) labels of dependent units, which are resampled together.
    n_bootstrap: random halves behind the standard errors. All rules share them.
    level: the confidence of the intervals and bands.
    n_jobs: threads. The result does not depend on it.
    """
    check_settings(target, n_bootstrap, top_fraction=top_fraction, level=level)
    grid = _grid(q)
    fitted_rows, own_rule = (getattr(scores, name, None) for name in ("rows_", "oob_effects_"))
    scores, sample_weight, clusters = unpack(scores, sample_weight, clusters)
    rules = named_rules(priorities)
    columns = {_describe(name, rules): values for name, values in rules.items()}
    n = check_rows(
        fitted=fitted_rows, scores=scores, **columns, sample_weight=sample_weight, clusters=clusters
    )
    check_size(n * len(rules), MAX_PRIORITIES, "priorities (units x rules)")
    n_curves = len(rules) * (len(rules) + 1) // 2
    check_size(
        n_bootstrap * n_curves * len(grid),
        MAX_REPLICATED,
        "replicated values (n_bootstrap x rules and their differences x points of q)",
    )
    weight = weights(sample_weight, n)
    used = weight > 0
    gains, cluster = numbers(scores, "scores")[used], _resampling_units(clusters, used)
    table = np.stack([ranks(values, name)[used] for name, values in columns.items()])
    if own_rule is not None:
        _refuse_own_rule(table, own_rule[used])
    ranking = rank(
        gains,
        table,
        weight[used] / weight.max(),
        cluster,
    )
    points = np.union1d(grid, [top_fraction])
    rng = np.random.default_rng(random_state)
    whole = _with_differences(whole_sample(ranking, points))
    halves = _with_differences(half_samples(ranking, points, n_bootstrap, rng, n_jobs))
    freedom = _with_differences(freedom_of(ranking, points), np.minimum)

    column, factor, what = {
        "autoc": (AUTOC, 1.0, "AUTOC"),
        "qini": (QINI, 1.0, "QINI"),
        "top": (
            CURVE + int(np.searchsorted(points, top_fraction)),
            1 / (1 - top_fraction),
            f"Effect in the top {100 * top_fraction:g}% minus the rest",
        ),
    }[target]
    names = pd.Index([*rules, *(f"{a} - {b}" for a, b in combinations(rules, 2))], name="rule")
    curve = CURVE + np.searchsorted(points, grid)
    return Rate(
        _summary(
            names,
            factor * whole[:, column],
            factor * halves[..., column],
            freedom[:, column],
            level,
        ),
        _curves(names, grid, whole[:, curve], halves[..., curve], freedom[:, curve], level),
        list(rules),
        f"{what} on {used.sum():,} units, with {100 * level:g}% intervals",
    )


def unpack(scores: Any, sample_weight: Any, clusters: Any) -> tuple[Any, Any, Any]:
    """Scores, weights and clusters: as given, or else those of a fitted forest."""
    if not hasattr(scores, "fit"):
        return scores, sample_weight, clusters
    check_is_fitted(scores)
    if not hasattr(scores, "scores_"):
        raise TypeError(
            f"{type(scores).__name__} has no doubly robust scores. Give `scores` a fitted causal "
            "forest or the result of `aipw_scores`."
        )
    if sample_weight is None:
        sample_weight = getattr(scores, "sample_weight_", None)
    if hasattr(scores, "check_overlap"):
        n = check_rows(fitted=scores.rows_, sample_weight=sample_weight)
        scores.check_overlap(weights(sample_weight, n))
    clusters = getattr(scores, "clusters_", None) if clusters is None else clusters
    return scores.scores_, sample_weight, clusters


def named_rules(priorities: Any) -> dict[str, Any]:
    """Each rule's priorities, by name."""
    if hasattr(priorities, "to_pandas") and np.ndim(priorities) == 2:  # names, but no index
        priorities = {name: column.array for name, column in as_pandas(priorities).items()}
    if isinstance(priorities, pd.DataFrame | Mapping):
        pairs = [(str(name), values) for name, values in priorities.items()]
    elif np.ndim(priorities) == 2:
        table = np.asarray(priorities)
        if table.shape[1] > len(table):
            raise ValueError(
                f"priorities has shape {table.shape}. Give a row per unit and a column per rule."
            )
        pairs = [(f"rule {k}", values) for k, values in enumerate(table.T, start=1)]
    else:
        name = getattr(priorities, "name", None)
        pairs = [("priority" if name in (None, "") else str(name), priorities)]
    if not pairs or len(dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(
            f"priorities needs a column per rule, each with its own name; got {names}."
        )
    return dict(pairs)


def in_std_errs(values: np.ndarray, std_err: np.ndarray) -> np.ndarray:
    """values / std_err, and 0 where nothing varies, as for a constant rule."""
    return np.divide(values, std_err, out=np.zeros_like(values), where=std_err > 0)


def titled_html(title: str, table: pd.DataFrame) -> str:
    """A table for a notebook, under a title of ours. The names in it stay text."""
    cells = table.to_html(float_format="{:.4g}".format, classes="tex2jax_ignore mathjax_ignore")
    return f"<p><strong>{title}</strong></p>{cells}"


def _refuse_own_rule(rules: np.ndarray, own: np.ndarray) -> None:
    """A coarser rule may be a marker that the model merely found, so only the same order counts."""
    order = np.argsort(own)
    rises = np.sign(np.diff(own[order]))
    for steps in np.sign(np.diff(rules[:, order])):
        if rises.any() and (np.array_equal(steps, rises) or np.array_equal(-steps, rises)):
            raise ValueError(
                "priorities follows this model's own predictions for its training units. They "
                "were learned from the outcomes that would grade them. Use gi.sequential_test, "
                "or predictions from a model that was fitted on other units."
            )


def _describe(rule: str, rules: dict[str, Any]) -> str:
    return "priorities" if list(rules) == ["priority"] else f"priorities[{rule!r}]"


def check_settings(target: str, n_bootstrap: int, **fractions: float) -> None:
    """Refuse settings that make no sense, before any work is done."""
    if target not in TARGETS:
        raise ValueError(f"target must be one of {TARGETS}, not {target!r}.")
    for name, value in fractions.items():
        if not 0 < value < 1:
            raise ValueError(f"{name} must be a fraction between 0 and 1, not {value!r}.")
    if not isinstance(n_bootstrap, Integral) or n_bootstrap < 2:
        raise ValueError(f"n_bootstrap must be a whole number of 2 or more, not {n_bootstrap!r}.")


def _grid(q: ArrayLike | None) -> np.ndarray:
    grid = np.arange(1, 21) / 20 if q is None else numbers(np.atleast_1d(q), "q").round(12)
    if not len(grid) or grid[0] <= 0 or grid[-1] > 1 or (np.diff(grid) <= 0).any():
        raise ValueError("q must be increasing fractions above 0 and up to 1, such as [0.2, 0.5].")
    return grid


def _resampling_units(clusters: ArrayLike | None, used: np.ndarray) -> np.ndarray:
    """Codes 0..k-1 for the clusters of the units in use."""
    codes = cluster_codes(clusters, len(used))[used]
    present = np.bincount(codes) > 0
    count = present.sum()
    if count < MIN_CLUSTERS:
        what = "units" if clusters is None else "clusters"
        raise ValueError(
            f"RATE needs at least {MIN_CLUSTERS} {what} of positive weight, and there are {count}: "
            f"its standard errors come from random halves of the {what}."
        )
    return (np.cumsum(present) - 1)[codes]


def _with_differences(statistics: np.ndarray, combine: np.ufunc = np.subtract) -> np.ndarray:
    """Append every paired difference along the rules axis of (..., rules, statistics)."""
    first, second = np.triu_indices(statistics.shape[-2], 1)
    pairs = combine(statistics[..., first, :], statistics[..., second, :])
    return np.concatenate([statistics, pairs], -2)


def _summary(
    names: pd.Index, estimate: np.ndarray, halves: np.ndarray, freedom: np.ndarray, level: float
) -> pd.DataFrame:
    # Halves drawn without replacement vary as much as new samples of the full size would.
    return pd.DataFrame(intervals(estimate, halves.std(axis=0, ddof=1), freedom, level), names)


def _curves(
    names: pd.Index,
    q: np.ndarray,
    estimate: np.ndarray,
    halves: np.ndarray,
    freedom: np.ndarray,
    level: float,
) -> pd.DataFrame:
    """A band is as wide as a half's largest deviation along the curve, in standard errors."""
    std_err, usual = halves.std(axis=0, ddof=1), ndtri((1 + level) / 2)
    largest = abs(in_std_errs(halves - halves.mean(axis=0), std_err)).max(axis=2)
    critical = np.maximum(np.quantile(largest, level, axis=0), usual)
    margin = stdtrit(freedom, ndtr(critical)[:, None]) * std_err
    columns = intervals(estimate, std_err, freedom, level)
    del columns["p_value"]
    columns |= {"band_low": estimate - margin, "band_high": estimate + margin}
    keys = {"rule": names.repeat(len(q)), "q": np.tile(q, len(names))}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})

"""Rank-weighted average treatment effects (RATE; Yadlowsky et al., arXiv 2111.07966)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphite.core.inputs import (
    as_pandas,
    check_rows,
    check_size,
    cluster_codes,
    listed,
    numbers,
    ranks,
    weights,
)
from graphite.evaluation.halves import (
    Replicated,
    check_replicated_size,
    check_replicates,
    everyone,
    on_halves,
)
from graphite.evaluation.own_rule import own_orders
from graphite.evaluation.relearning import held_out_ranks
from graphite.evaluation.scores import one_arm, resampling_units, rows_of, unpack
from graphite.evaluation.summary import Summarised, check_fractions
from graphite.evaluation.toc import AUTOC, CURVE, QINI, freedom_of, rank, statistics

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TARGETS = ("autoc", "qini", "top")
MAX_PRIORITIES = 100_000_000  # Units x rules, at about 50 bytes each.
RELEARNED = (
    ". A model's predictions for its own rows ({}) were replaced: each fold is ranked by a copy "
    "fitted on earlier folds, and the first only trains"
)


@dataclass(frozen=True, repr=False, eq=False)
class Rate(Summarised):
    """How well each rule finds the units that benefit.

    summary: a row per rule, then per difference "a - b", with columns estimate, std_err, ci_low,
        ci_high and p_value (two-sided, against 0).
    toc: columns rule, q, estimate, std_err; ci_low and ci_high, which hold at one q; band_low and
        band_high, which hold at every q of one curve at once.
    rules: the names of the rules, without the differences.
    """

    toc: pd.DataFrame
    rules: list[str]

    def plot(self, rules: list[str] | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the TOC of the named rules or differences (by default all rules), with bands."""
        from graphite.plots.toc import plot_toc  # Here, so that computing never loads matplotlib.

        return plot_toc(self.toc, self.rules if rules is None else rules, ax)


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
    arm: Any = None,
    top_fraction: float = 0.5,
    level: float = 0.95,
    allow_own_rule: bool = False,
    n_jobs: int = -1,
) -> Rate:
    """Score treatment rules by how much more their first choices benefit than the average unit.

    Priorities must not have been learned from the outcomes behind `scores`. A forest's or
    CausalGP's predictions for its own rows were, so they are replaced by held-out ranks, as in
    `sequential_test`. That takes four more fits, and a fifth of the units then only train.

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
    arm: with many arms, the one to grade against the control.
    level: the confidence of the intervals and bands.
    allow_own_rule: grade a model's predictions for its own rows as they are. The interval is then
        invalid: this is for showing so.
    n_jobs: threads. The result does not depend on it.
    """
    check_settings(target, n_bootstrap, top_fraction=top_fraction, level=level)
    grid = _grid(q)
    source = scores
    scores, sample_weight, clusters = unpack(scores, sample_weight, clusters)
    scores = one_arm(scores, arm)
    rules = named_rules(priorities)
    columns = {_describe(name, rules): values for name, values in rules.items()}
    n = check_rows(
        fitted=rows_of(source),
        scores=scores,
        **columns,
        sample_weight=sample_weight,
        clusters=clusters,
    )
    check_size(n * len(rules), MAX_PRIORITIES, "priorities (units x rules)")
    check_replicated_size(n_bootstrap, len(rules), len(grid))
    weight, gains = weights(sample_weight, n), numbers(scores, "scores")
    table = np.stack([ranks(values, name) for name, values in columns.items()])
    rng, note = np.random.default_rng(random_state), ""
    if not allow_own_rule and (own := own_orders(gains, table, weight > 0)):
        model, _, rows, _ = next(iter(own.values())).source
        clusters = model.clusters_[rows] if clusters is None else clusters
        weight = model.sample_weight_[rows] if sample_weight is None else weight
        codes, seed = cluster_codes(clusters, n), int(rng.integers(2**31))
        for place, order in own.items():
            table[place] = held_out_ranks(order, codes, seed, list(columns)[place])
        weight = weight * ~np.isnan(table).any(axis=0)
        note = RELEARNED.format(listed(repr(list(rules)[place]) for place in own))
    used = weight > 0
    cluster = resampling_units(clusters, used)
    ranking = rank(gains[used], table.compress(used, axis=1), weight[used] / weight.max(), cluster)
    points, n_clusters = np.union1d(grid, [top_fraction]), cluster.max() + 1
    statistic = partial(statistics, ranking, points)
    found = Replicated(
        list(rules),
        statistic(everyone(n_clusters))[0],
        on_halves(statistic, cluster, n_bootstrap, rng, n_jobs),
        freedom_of(ranking, points),
        n_clusters,
    ).with_differences()

    column, factor, what = {
        "autoc": (AUTOC, 1.0, "AUTOC"),
        "qini": (QINI, 1.0, "QINI"),
        "top": (
            CURVE + int(np.searchsorted(points, top_fraction)),
            1 / (1 - top_fraction),
            f"Effect in the top {100 * top_fraction:g}% minus the rest",
        ),
    }[target]
    return Rate(
        found.only([column], factor).summary(level),
        f"{what} on {used.sum():,} units, with {100 * level:g}% intervals{note}",
        found.only(CURVE + np.searchsorted(points, grid)).curves("q", grid, level),
        list(rules),
    )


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


def _describe(rule: str, rules: dict[str, Any]) -> str:
    return "priorities" if list(rules) == ["priority"] else f"priorities[{rule!r}]"


def check_settings(target: str, n_bootstrap: int, **fractions: float) -> None:
    """Refuse settings that make no sense, before any work is done."""
    if target not in TARGETS:
        raise ValueError(f"target must be one of {TARGETS}, not {target!r}.")
    check_fractions(**fractions)
    check_replicates(n_bootstrap)


def _grid(q: ArrayLike | None) -> np.ndarray:
    grid = np.arange(1, 21) / 20 if q is None else numbers(np.atleast_1d(q), "q").round(12)
    if not len(grid) or grid[0] <= 0 or grid[-1] > 1 or (np.diff(grid) <= 0).any():
        raise ValueError("q must be increasing fractions above 0 and up to 1, such as [0.2, 0.5].")
    return grid

"""Qini curves for many arms with costs (Sverdrup, Wu, Athey and Wager)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphite.core.covariates import row_keys
from graphite.core.inputs import check_size, listed
from graphite.evaluation.halves import (
    Replicated,
    check_replicated_size,
    check_replicates,
    everyone,
    has_heavy_cluster,
    on_halves,
)
from graphite.evaluation.qini_inputs import Plan, QiniInputs, read_inputs, read_plans, read_spends
from graphite.evaluation.scores import resampling_units
from graphite.evaluation.summary import Summarised, check_fractions
from graphite.evaluation.upgrades import (
    NO_ARM,
    Queue,
    Upgrades,
    abridged_queue,
    allocate,
    find_upgrades,
    gains,
    queue_up,
    shares_made,
    total_weights,
)
from graphite.inference.intervals import degrees_of_freedom

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVE_STEPS = 50
MAX_UPGRADES = 50_000_000  # Units x arms x rules, at up to 80 bytes each.


@dataclass(frozen=True, repr=False, eq=False)
class QiniCurve(Summarised):
    """The mean gain over giving everyone the control, for each rule and mean spend.

    summary: a row per rule and spend, then per difference "a - b" and spend, with columns
        estimate, std_err, ci_low, ci_high and p_value (two-sided, against 0).
    curve: columns rule, spend, estimate, std_err; ci_low and ci_high, which hold at one spend;
        band_low and band_high, which hold along one whole curve.
    rules: the names of the rules, without the differences.
    """

    curve: pd.DataFrame
    rules: list[str]
    _upgrades: dict[str, tuple[Upgrades, pd.Index]]
    _arms: pd.Index
    _weight: pd.Series

    def allocation(self, spend: float, rule: str | None = None) -> pd.DataFrame:
        """Each unit's share of each arm at this spend, by the first rule or the named one.

        The rest of a row is the control's. A share between 0 and 1 is a chance, in a lottery among
        units that tie where the budget runs out. Units of weight 0 get nothing.
        """
        rule = self.rules[0] if rule is None else rule
        if rule not in self.rules:
            raise ValueError(f"There is no rule {rule!r}. Choose from {self.rules}.")
        upgrades, arms = self._upgrades[rule]
        budget = read_spends([spend]).item() * self._weight.sum()
        shares = allocate(upgrades, budget, len(self._weight), len(arms))
        table = pd.DataFrame(shares, self._weight.index, arms)
        return table.reindex(columns=self._arms, fill_value=0.0)

    def plot(self, rules: list[str] | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the named rules or differences (by default all rules), with their bands."""
        from graphite.plots.policies import plot_qini  # Computing never loads matplotlib.

        return plot_qini(self.curve, self.rules if rules is None else rules, ax)


def qini_curve(
    scores: Any,
    effects: Any,
    cost: Any,
    spend: ArrayLike | None = None,
    targeted: bool | str = True,
    sample_weight: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    n_bootstrap: int = 200,
    random_state: int | np.random.Generator | None = 0,
    *,
    arms: Mapping[str, Sequence[Any]] | None = None,
    level: float = 0.95,
    n_jobs: int = -1,
) -> QiniCurve:
    """The gain from spending a budget where the predicted effect per unit of cost is highest.

    The effects must not have been learned from the outcomes behind `scores`.

    scores: (n, arms) doubly robust scores against the control, or (n,) for two arms; or a fitted
        forest or CausalGP, which brings its scores, weights and clusters.
    effects: predicted effects of the same shape, or a dict of such tables, one per rule.
    cost: above 0. One number, one per arm (best as a dict), or a table by unit and arm.
    spend: mean budgets per unit, for the summary. By default a quarter, a half and all of the
        most that a rule would spend.
    targeted: False treats all units alike, by their mean effects and costs. "both" puts that
        baseline beside each rule.
    clusters: (n,) labels of dependent units, which are resampled together.
    n_bootstrap: random halves behind the standard errors, shared by all rules. 0 gives none.
    arms: named sets of arms to compare, as in {"all": ["a", "b"], "cheap": ["a"]}.
    n_jobs: threads. The result depends neither on it nor on the order of the rows.
    """
    check_replicates(n_bootstrap, also=[0])
    check_fractions(level=level)
    data = read_inputs(scores, effects, cost, sample_weight, clusters)
    plans = read_plans(data.effects, arms, targeted)
    check_size(data.scores.size * len(plans), MAX_UPGRADES, "upgrades (units x arms x rules)")
    upgrades = {name: _upgrades(plan, data) for name, plan in plans.items()}

    most = _most_spent(upgrades, data)
    wanted = most * np.array([0.25, 0.5, 1]) if spend is None else read_spends(spend)
    points = np.union1d(np.linspace(0, most, CURVE_STEPS + 1), wanted)
    check_replicated_size(n_bootstrap, len(plans), len(points))
    if n_bootstrap:
        rng = np.random.default_rng(random_state)
        found = _replicate(upgrades, data, points, n_bootstrap, rng, n_jobs)
    else:
        found = _estimate(upgrades, data.weight.sum(), points)

    summary = found.only(np.searchsorted(points, wanted)).summary(level)
    return QiniCurve(
        summary.set_index(pd.Index(np.tile(wanted, len(found.rules)), name="spend"), append=True),
        _title(data, level if n_bootstrap else None),
        found.only(np.flatnonzero(points <= most)).curves("spend", points[points <= most], level),
        list(plans),
        {name: (upgrades[name], plan.effects.columns) for name, plan in plans.items()},
        data.scores.columns,
        pd.Series(data.weight, data.labels),
    )


def _upgrades(plan: Plan, data: QiniInputs) -> Upgrades:
    effects, arms = plan.effects.to_numpy(), plan.effects.columns
    scores, costs = (table.reindex(columns=arms).to_numpy() for table in (data.scores, data.costs))
    return find_upgrades(scores, effects, costs, data.weight, plan.targeted)


def _most_spent(upgrades: dict[str, Upgrades], data: QiniInputs) -> float:
    """Where the curves end. If no rule spends anything, the dearest arm's cost gives a scale."""
    most = max(rule.cost.sum() for rule in upgrades.values()) / data.weight.sum()
    return float(f"{most or data.costs.mean().max():.12g}")  # Later digits depend on row order.


def _clusters(data: QiniInputs) -> np.ndarray:
    """Each unit's cluster. Lone units are numbered by content, so row order moves no half."""
    used = data.weight > 0
    codes, cluster = resampling_units(data.clusters, used), np.zeros(len(used), np.uint32)
    if data.clusters is None:
        others = [table for table in (*data.effects.values(), data.costs) if len(table) > 1]
        # The scores lead, so that a second rule seldom moves the halves of the first.
        keys = row_keys(data.scores.to_numpy()) << 32
        keys += row_keys(np.column_stack([data.weight, *others])) >> 32
        codes[np.argsort(keys[used])] = np.arange(len(codes))
    cluster[used] = codes
    return cluster


def _estimate(upgrades: dict[str, Upgrades], total: float, spend: np.ndarray) -> Replicated:
    """The gains alone, as if all units were one cluster."""
    rows = []
    for rule in upgrades.values():
        queue = abridged_queue(rule, spend * total)
        cluster = np.zeros(len(queue.order), np.uint32)
        rows.append(gains(queue, cluster, spend, everyone(1), np.array([total]))[0])
    estimate = np.array(rows)
    no_halves, freedom = np.empty((0, *estimate.shape)), np.full(estimate.shape, np.inf)
    return Replicated(list(upgrades), estimate, no_halves, freedom, 1).with_differences()


def _replicate(
    upgrades: dict[str, Upgrades],
    data: QiniInputs,
    spend: np.ndarray,
    n_halves: int,
    rng: np.random.Generator,
    n_jobs: int,
) -> Replicated:
    """The gains on the whole sample and on its halves. One sort of each rule serves them all."""
    cluster, weight = _clusters(data), data.weight
    mass = np.bincount(cluster, weight)
    rules = [(rule, queue_up(*rule[:3])) for rule in upgrades.values()]
    in_order = [(queue, cluster[rule.unit[queue.order]]) for rule, queue in rules]

    def statistic(halves: np.ndarray) -> np.ndarray:
        totals = total_weights(mass, halves)
        return np.stack([gains(*rule, spend, halves, totals) for rule in in_order], axis=1)

    estimate = statistic(everyone(len(mass)))[0]
    halves = on_halves(statistic, cluster, n_halves, rng, n_jobs)
    freedom = np.full(estimate.shape, np.inf)
    if has_heavy_cluster(cluster, weight):
        typical = data.scores.to_numpy().mean(axis=1)
        freedom[:] = [_freedom(*rule, spend, typical, weight, cluster) for rule in rules]
    return Replicated(list(upgrades), estimate, halves, freedom, len(mass)).with_differences()


def _freedom(
    upgrades: Upgrades,
    queue: Queue,
    spend: np.ndarray,
    scores: np.ndarray,
    weight: np.ndarray,
    cluster: np.ndarray,
) -> list[float]:
    """The gain at a spend is a weighted sum over the units that are treated by then."""
    used, first = weight > 0, np.flatnonzero(upgrades.arm_before == NO_ARM)
    residuals, codes = (scores - np.average(scores, weights=weight))[used], cluster[used]
    freedom, treated = [], np.zeros(len(weight))
    for made in shares_made(queue, spend * weight.sum()):
        treated[upgrades.unit[first]] = made[first]
        freedom.append(degrees_of_freedom((weight * treated)[used], residuals, codes))
    return freedom


def _title(data: QiniInputs, level: float | None) -> str:
    n, costs = np.count_nonzero(data.weight), data.costs
    prices = listed(f"{arm} {cost:.4g}" for arm, cost in costs.mean().items())
    intervals = f", with {100 * level:g}% intervals" if level else ""
    return (
        f"Gain on {n:,} units{intervals}. {'Mean costs' if len(costs) > 1 else 'Costs'}: {prices}"
    )

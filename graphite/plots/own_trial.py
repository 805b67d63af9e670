"""An analyst's own trial: overlap, outcomes by arm, and the curves of its rules."""

from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import CensoredData, ecdf

from graphite.plots.effects import plot_effect_along
from graphite.plots.policies import plot_qini
from graphite.plots.style import PALETTE, literal
from graphite.plots.toc import plot_toc

CONTROL, ACROSS = "#555555", 3


def plot_overlap(chances: pd.DataFrame, arm: pd.Series) -> Figure:
    """For each arm but the first, its chance among those who got it and those who did not."""
    figure, panels = _grid(chances.shape[1] - 1, height=2.6)
    colours = _colours(arm)
    for axes, name in zip(panels, chances.columns[1:], strict=True):
        got, edges = (arm == name).to_numpy(), np.linspace(-0.0125, 1.0125, 42)
        for rows, label, colour in [(got, "got it", colours[name]), (~got, "did not", CONTROL)]:
            counts = np.histogram(chances[name][rows], edges)[0]
            axes.stairs(counts / rows.sum(), edges, fill=True, alpha=0.5, color=colour, label=label)
        axes.set_xlabel(literal(f"Chance of {name}"))
        axes.xaxis.set_major_formatter(_percent)
        axes.yaxis.set_major_formatter(_percent)
        axes.legend()
    panels[0].set_ylabel("Share of the group")
    return figure


def plot_survival(
    time: np.ndarray, event: np.ndarray, arm: pd.Series, horizon: float, label: str
) -> Axes:
    """Kaplan and Meier's curve for each arm."""
    axes = plt.subplots(figsize=(7.5, 3.4))[1]
    for name, colour in _colours(arm).items():
        rows = (arm == name).to_numpy()
        curve = ecdf(CensoredData.right_censored(time[rows], event[rows] == 0)).sf
        steps = np.r_[0, curve.quantiles], np.r_[1, curve.probabilities]
        axes.step(*steps, where="post", color=colour, label=literal(name))
    axes.axvline(horizon, color="black", linestyle=":", linewidth=1, label="horizon")
    axes.set(xlabel=literal(label), ylabel="Still without the event", xlim=(0, None))
    axes.yaxis.set_major_formatter(_percent)
    axes.figure.legend(loc="outside right upper")
    return axes


def plot_spread(outcome: np.ndarray, arm: pd.Series, label: str) -> Axes:
    """A box for each arm, with whiskers to the 5th and 95th centiles, and no single patient."""
    names = list(arm.cat.categories)
    axes = plt.subplots(figsize=(7.5, 1 + 0.45 * len(names)))[1]
    axes.boxplot(
        [outcome[(arm == name).to_numpy()] for name in names],
        tick_labels=[literal(name) for name in names],
        whis=(5, 95),
        widths=0.55,
        orientation="horizontal",
        showfliers=False,
        medianprops={"color": PALETTE[0], "linewidth": 2},
    )
    axes.set_xlabel(literal(label))
    axes.invert_yaxis()
    return axes


def plot_rules(toc: pd.DataFrame, rules: list[str], label: str) -> Figure:
    """A panel for each rule's curve in a `Rate.toc` table."""
    figure, panels = _grid(len(rules), height=3)
    for place, (axes, name) in enumerate(zip(panels, rules, strict=True)):
        plot_toc(toc, [name], axes)
        axes.set(title=literal(name), xlabel="Share treated first")
        axes.set_ylabel("" if place % ACROSS else literal(label))
        axes.legend().remove()
    return figure


def plot_benefit(curve: pd.DataFrame, label: str) -> Axes:
    """One arm's `CausalGP.effect_along` table."""
    axes = plot_effect_along(curve, plt.subplots(figsize=(6, 3))[1])
    axes.set_ylabel(literal(label))
    return axes


def plot_spending(curve: pd.DataFrame, rules: list[str], label: str) -> Axes:
    """A `QiniCurve.curve` table."""
    axes = plot_qini(curve, rules, plt.subplots(figsize=(7, 3.6))[1])
    axes.set(xlabel="Spend per patient", ylabel=literal(label))
    return axes


def _percent(share: float, _: float) -> str:
    return f"{round(100 * share, 6):g}%"


def _colours(arm: pd.Series) -> dict[str, str]:
    control, *others = arm.cat.categories
    return {control: CONTROL} | dict(zip(others, cycle(PALETTE)))


def _grid(count: int, height: float) -> tuple[Figure, list[Axes]]:
    rows, columns = -(-count // ACROSS), min(count, ACROSS)
    size = (min(9.4, 3.4 + 2.6 * columns), height * rows)
    figure, panels = plt.subplots(rows, columns, figsize=size, sharey=True, squeeze=False)
    for axes in panels.flat[count:]:
        axes.remove()
    return figure, list(panels.flat[:count])

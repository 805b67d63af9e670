"""Scores on the drug screens: the paper's four panels, methods side by side, and verdicts."""

from collections.abc import Collection, Sequence
from itertools import cycle, product
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphite.plots.style import PALETTE, method_colours

METRIC_LABELS = {
    "rmse": "RMSE (lower is better)",
    "ci": "CI (higher is better)",
    "regret": "regret (lower is better)",
}
_MARKERS = "osD^v<>*XPphH8"
_BAND = ("se", 1.96)
_OWN: dict[str, Any] = {
    "marker": "o",
    "ls": "",
    "label": "in the paper's setting, with 95% interval",
}
_TUNED: dict[str, Any] = {
    "marker": "s",
    "ls": "",
    "ms": 4,
    "alpha": 0.55,
    "label": "in our setting",
}
_PUBLISHED: dict[str, Any] = {"marker": "D", "ls": "", "mfc": "none", "label": "published"}


def four_panels(
    scores: pd.DataFrame, x: str, label: str, dashed: Collection[str] = (), log: bool = False
) -> Figure:
    """RMSE and CI against `x` on each screen, with 95% bands for comparing the methods.

    A hard trial is hard for every method, so each trial's mean over methods is taken out of the
    bands. The lines are the plain means.
    """
    screens = scores["screen"].unique()
    colours = method_colours(scores["method"])
    methods = [method for method in colours if method in set(scores["method"])]
    figure, axes = plt.subplots(len(screens), 2, figsize=(10.5, 3.6 * len(screens)), squeeze=False)
    panels = product(screens, ["rmse", "ci"])
    for letter, ax, (screen, metric) in zip("abcdef", axes.flat, panels, strict=False):
        part = scores[scores["screen"] == screen]
        luck = part.groupby([x, "seed"])[metric].transform("mean")
        paired = part[metric] - luck + part.groupby(x)[metric].transform("mean")
        sns.lineplot(
            part.assign(paired=paired),
            x=x,
            y="paired",
            hue="method",
            style="method",
            hue_order=methods,
            palette=colours,
            markers=dict(zip(colours, cycle(_MARKERS), strict=False)),
            dashes={method: (3, 2) if method in dashed else "" for method in methods},
            errorbar=_BAND,
            err_kws={"alpha": 0.13, "linewidth": 0},
            markeredgewidth=0,
            ax=ax,
        )
        ax.set(title=f"({letter}) {screen.upper()}", xlabel=label, ylabel=METRIC_LABELS[metric])
        if log:
            ax.set_xscale("log")
        elif part[x].dtype.kind in "if":
            ax.set_xticks(part[x].unique())
        elif part[x].nunique() > 5:
            plt.setp(ax.get_xticklabels(), rotation=30, ha="right")
        ax.get_legend().remove()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_methods(
    scores: pd.DataFrame,
    metrics: Sequence[str] = ("rmse",),
    published: pd.DataFrame | None = None,
    tuned: pd.DataFrame | None = None,
) -> Figure:
    """Each method's mean with its 95% interval, best on top.

    Beside `scores` in the paper's setting can stand the `published` means, and our `tuned` scores.
    """
    means = scores.groupby("method")[metrics[0]].mean()
    if tuned is not None:  # some methods run in our setting alone
        means = means.combine_first(tuned.groupby("method")[metrics[0]].mean())
    order = means.sort_values(ascending=metrics[0] != "ci").index.to_list()
    panels = list(product(scores["screen"].unique(), metrics))
    row_height = 0.29 if tuned is None else 0.4
    size = (1.8 + min(4, 10 / len(panels)) * len(panels), 1.3 + row_height * len(order))
    figure, axes = plt.subplots(1, len(panels), figsize=size, sharey=True, squeeze=False)
    for ax, (screen, metric) in zip(axes.flat, panels, strict=True):
        _draw_means(ax, scores.query("screen == @screen"), metric, order, _OWN)
        if tuned is not None:
            _draw_means(ax, tuned.query("screen == @screen"), metric, order, _TUNED, drop=0.3)
        if published is not None:
            theirs = published.query("screen == @screen and metric == @metric and method in @order")
            ax.plot(theirs["mean"], theirs["method"].map(order.index), color="0.3", **_PUBLISHED)
        ax.set(title=screen.upper(), xlabel=METRIC_LABELS[metric])
        ax.grid(axis="y", color="0.93")
        ax.set_axisbelow(True)
    axes[0, 0].set_yticks(range(len(order)), order)
    axes[0, 0].invert_yaxis()
    others = [(_PUBLISHED, published), (_TUNED, tuned)]
    if marks := [mark for mark, table in others if table is not None]:
        handles = [Line2D([], [], color="0.3", **mark) for mark in [_OWN, *marks]]
        figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return figure


def _draw_means(
    ax: Axes,
    scores: pd.DataFrame,
    metric: str,
    order: list[str],
    mark: dict[str, Any],
    drop: float = 0,
) -> None:
    colours, summary = method_colours(order), scores.groupby("method")[metric].agg(["mean", "sem"])
    for row, (method, mean, sem) in enumerate(summary.reindex(order).itertuples()):
        ax.errorbar(mean, row + drop, xerr=_BAND[1] * sem, color=colours[method], **mark)


def plot_verdicts(scorecard: pd.DataFrame) -> Figure:
    """A bar for each claim, split into its cases for, undecided and against, with its verdict."""
    colours = {"for": PALETTE[0], "undecided": "0.85", "against": PALETTE[1]}
    rows, cases = range(len(scorecard)), scorecard[list(colours)]
    shares = cases.div(cases.sum(axis=1), axis=0)
    figure, ax = plt.subplots(figsize=(10, 0.9 + 0.27 * len(rows)))
    for side, colour in colours.items():
        left = shares.cumsum(axis=1)[side] - shares[side]
        bars = ax.barh(rows, shares[side], left=left, color=colour, label=side)
        ink = "0.2" if side == "undecided" else "white"
        ax.bar_label(bars, [n or "" for n in cases[side]], label_type="center", color=ink, size=8)
    ax.set_yticks(rows, scorecard["source"] + ": " + scorecard["claim"])
    ax.secondary_yaxis("right").set_yticks(rows, scorecard["verdict"])
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6), xticks=[])
    ax.spines["bottom"].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, title="cases")
    return figure

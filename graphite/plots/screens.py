"""Scores on the drug screens: the paper's four panels, and methods side by side."""

from collections.abc import Collection, Sequence
from itertools import cycle, product

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from graphite.plots.style import method_colours

METRIC_LABELS = {
    "rmse": "RMSE (lower is better)",
    "ci": "CI (higher is better)",
    "regret": "regret (lower is better)",
}
_MARKERS = "osD^v<>*XPphH8"
_BAND = ("se", 1.96)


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
        ax.get_legend().remove()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_methods(
    scores: pd.DataFrame, metrics: Sequence[str] = ("rmse",), published: pd.DataFrame | None = None
) -> Figure:
    """Each method's mean with its 95% interval, best on top; published means as hollow marks."""
    means = scores.groupby("method")[metrics[0]].mean()
    order = means.sort_values(ascending=metrics[0] != "ci").index.to_list()
    colours = method_colours(order)
    panels = list(product(scores["screen"].unique(), metrics))
    size = (1.8 + min(4, 10 / len(panels)) * len(panels), 1.3 + 0.29 * len(order))
    figure, axes = plt.subplots(1, len(panels), figsize=size, sharey=True, squeeze=False)
    for ax, (screen, metric) in zip(axes.flat, panels, strict=True):
        summary = scores[scores["screen"] == screen].groupby("method")[metric].agg(["mean", "sem"])
        for method, (mean, sem) in summary.reindex(order).iterrows():
            ax.errorbar(mean, str(method), xerr=_BAND[1] * sem, fmt="o", color=colours[method])
        if published is not None:
            theirs = published.query("screen == @screen and metric == @metric and method in @order")
            marks = ax.scatter(theirs["mean"], theirs["method"], marker="D", fc="none", ec="0.3")
        ax.set(title=screen.upper(), xlabel=METRIC_LABELS[metric])
        ax.grid(axis="y", color="0.93")
        ax.set_axisbelow(True)
    axes[0, 0].invert_yaxis()
    if published is not None:
        ours = axes[0, 0].errorbar([], [], xerr=[], fmt="o", color="0.3")
        labels = ["ours, with its 95% interval", "published"]
        figure.legend([ours, marks], labels, loc="outside lower center", ncols=2)
    return figure

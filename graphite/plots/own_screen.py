"""An analyst's own screen: its outcomes, the comparison of models, and one unit's ranking."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from graphite.plots.style import PALETTE, literal

MOST_DRUGS = 30


def plot_outcomes(
    outcomes: pd.DataFrame, higher_is_better: bool, name: str = "Outcome", is_log: bool = False
) -> Figure:
    """A box for each of the drugs with the best mean outcome."""
    scored = np.log(outcomes) if is_log else outcomes
    means = scored.mean().dropna().sort_values(ascending=not higher_is_better)
    drugs = means.index[:MOST_DRUGS]
    figure, axes = _drug_axes(drugs, len(means))
    axes.boxplot(
        [outcomes[drug].dropna() for drug in drugs],
        positions=range(len(drugs)),
        widths=0.6,
        whis=(5, 95),
        orientation="horizontal",
        manage_ticks=False,
        medianprops={"color": PALETTE[0], "linewidth": 2},
        flierprops={"markersize": 2},
    )
    axes.set_xlabel(f"{literal(name)}; {'higher' if higher_is_better else 'lower'} is better")
    if is_log:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.12f}".rstrip("0").rstrip("."))
    return figure


def plot_comparison(comparison: pd.DataFrame) -> Figure:
    """Each model's gain over the per-drug mean, which is the comparison's first model."""
    models = pd.Index(comparison["model"].unique()[1:])
    questions = comparison.groupby("question", sort=False)
    size = (8, 1.6 + 0.45 * len(models))
    figure, panels = plt.subplots(1, len(questions), figsize=size, sharey=True, squeeze=False)
    for axes, (question, scores) in zip(panels[0], questions, strict=True):
        by_target = scores[scores["model"].isin(models)].groupby("target", sort=False)
        for i, (target, rows) in enumerate(by_target):
            heights = models.get_indexer(rows["model"]) + 0.25 * (i - (len(by_target) - 1) / 2)
            _intervals(axes, rows, "gain", heights, PALETTE[i], str(target))
        axes.axvline(0, color="grey", linewidth=1)
        axes.set(title=str(question).capitalize(), xlabel="Gain over the drugs' means")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_yticks(range(len(models)), map(literal, models))
    axes.set_ylim(len(models) - 0.5, -0.5)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def plot_ranking(ranking: pd.DataFrame, level: float) -> Figure:
    """One unit's first drugs, with their intervals and any measured outcomes."""
    shown = ranking.head(MOST_DRUGS).reset_index(drop=True)
    figure, axes = _drug_axes(pd.Index(shown["drug"]), len(ranking))
    for is_new, rows in shown.groupby("new_molecule"):
        colour, label = (PALETTE[1], "New candidate") if is_new else (PALETTE[0], "Tested drug")
        _intervals(axes, rows, "predicted", rows.index.to_numpy(), colour, label)
    if shown["measured"].notna().any():
        axes.plot(shown["measured"], shown.index, "kx", label="Measured")
    axes.set_title(f"Unit {literal(shown['unit'][0])}")
    axes.set_xlabel(f"Predicted outcome, with its {level:.0%} interval")
    figure.legend(loc="outside right upper")
    return figure


def _drug_axes(drugs: pd.Index, total: int) -> tuple[Figure, Axes]:
    figure, axes = plt.subplots(figsize=(7.5, 1.2 + 0.2 * len(drugs)))
    names = [name if len(name) <= 30 else f"{name[:29]}…" for name in map(str, drugs)]
    axes.set_yticks(range(len(drugs)), map(literal, names))
    axes.set_ylim(len(drugs) - 0.4, -0.6)
    if total > len(drugs):
        axes.set_ylabel(f"The first {len(drugs)} of {total:,} drugs")
    return figure, axes


def _intervals(
    axes: Axes, rows: pd.DataFrame, centre: str, heights: np.ndarray, colour: str, label: str
) -> None:
    axes.hlines(heights, rows["low"], rows["high"], color=colour)
    axes.plot(rows[centre], heights, "o", color=colour, label=label)

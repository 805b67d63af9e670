"""Pictures of two-arm trials: follow-up, the spread of an estimate over seeds, and power."""

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from graphite.plots.style import PALETTE, literal


def plot_follow_up(counts: pd.DataFrame, horizon: float) -> Figure:
    """Stacked histograms from a table with trial, day, width, events and censored."""
    figure, axes = _panels(counts["trial"].nunique())
    for ax, (name, bins) in zip(axes, counts.groupby("trial", sort=False), strict=True):
        bars = {"x": bins["day"], "width": bins["width"], "align": "edge"}
        ax.bar(height=bins["events"], color=PALETTE[1], label="event", **bars)
        ax.bar(height=bins["censored"], bottom=bins["events"], label="censored", **bars)
        ax.axvline(horizon, color="black", linestyle="--", linewidth=1, label="horizon")
        ax.set(title=literal(name), xlabel="End of follow-up (days)")
    axes[0].set_ylabel("Patients")
    axes[-1].legend()
    return figure


def plot_seed_spread(areas: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """A dot per seed (columns trial, source, estimate), under each trial's published interval."""
    figure, axes = _panels(len(published), height=2.8)
    for ax, (name, printed) in zip(axes, published.iterrows(), strict=True):
        margin = 1.96 * printed["std_err"]
        ax.errorbar(printed["estimate"], ["published"], xerr=margin, fmt="o", color="black")
        seeds = areas[areas["trial"] == name]
        sns.swarmplot(seeds, x="estimate", y="source", hue="source", size=3.5, legend=False, ax=ax)
        ax.axvline(0, color="grey", linewidth=0.8)
        ax.set(title=literal(f"Scored on {name}"), xlabel="AUTOC (days)", ylabel="")
    return figure


def plot_power(power: pd.DataFrame) -> Figure:
    """`report.power_table` against trial size: a panel per heterogeneity, and a line per rule."""
    table = power.reset_index()
    figure, axes = _panels(table["heterogeneity"].nunique())
    for ax, (amount, panel) in zip(axes, table.groupby("heterogeneity"), strict=True):
        for colour, (rule, line) in zip(PALETTE, panel.groupby("rule"), strict=False):
            ax.fill_between(line["n"], line["low"], line["high"], color=colour, alpha=0.15, lw=0)
            ax.plot(line["n"], line["power"], "o-", color=colour, label=literal(f"{rule} rule"))
        sizes = panel["n"].unique()
        ax.set(title=f"Heterogeneity {amount:g}", xlabel="Patients in each trial", xscale="log")
        ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
        ax.minorticks_off()
    axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    axes[0].set(ylabel="Tests that find a positive AUTOC", ylim=(-0.03, 1.03))
    axes[0].legend()
    return figure


def _panels(count: int, height: float = 3.4) -> tuple[Figure, list[plt.Axes]]:
    figure, axes = plt.subplots(1, count, figsize=(10, height), sharey=True, squeeze=False)
    return figure, list(axes[0])

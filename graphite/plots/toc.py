"""TOC curves and RATE intervals."""

from itertools import cycle

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from graphite.plots.style import PALETTE, literal

POINTWISE, SIMULTANEOUS = 0.22, 0.10  # Opacity of the two bands.


def plot_toc(toc: pd.DataFrame, rules: list[str] | None = None, ax: Axes | None = None) -> Axes:
    """Each rule's curve from a `Rate.toc` table, inside its pointwise and simultaneous bands."""
    ax = plot_curves(toc, "q", "fraction", rules, ax)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1), xlabel="Treated fraction, q", ylabel="TOC: effect in the top q, minus ATE")
    return ax


def plot_curves(
    table: pd.DataFrame, x: str, point: str, rules: list[str] | None, ax: Axes | None
) -> Axes:
    """Each rule's estimate along the column `x`, whose values the legend calls a `point`."""
    known = list(table["rule"].unique())
    rules = known if rules is None else [rules] if isinstance(rules, str) else rules
    if unknown := [rule for rule in rules if rule not in known]:
        raise ValueError(f"rules names {unknown}, which this result lacks. Choose from {known}.")
    ax = ax or plt.subplots()[1]
    handles: list[Artist] = []
    for rule, colour in zip(rules, cycle(PALETTE)):
        curve = table[table["rule"] == rule]
        for band, opacity in {"band": SIMULTANEOUS, "ci": POINTWISE}.items():
            low, high = curve[f"{band}_low"], curve[f"{band}_high"]
            ax.fill_between(curve[x], low, high, color=colour, alpha=opacity, linewidth=0)
        handles += ax.plot(curve[x], curve["estimate"], color=colour, label=literal(rule))
    if table["ci_low"].notna().any():
        keys = {
            f"interval at one {point}": POINTWISE + SIMULTANEOUS,
            "band for the whole curve": SIMULTANEOUS,
        }
        handles += [Patch(facecolor="black", alpha=a, label=label) for label, a in keys.items()]
    ax.axhline(0, color="grey", linewidth=0.8)
    ax.legend(handles, [str(handle.get_label()) for handle in handles])
    return ax


def plot_intervals(summary: pd.DataFrame, label: str, ax: Axes | None = None) -> Axes:
    """A point and an interval for each row of a table with estimate, ci_low and ci_high."""
    ax = ax or plt.subplots(figsize=(6, 1 + 0.35 * len(summary)))[1]
    rows = range(len(summary))
    ax.hlines(rows, summary["ci_low"], summary["ci_high"], color=PALETTE[0])
    ax.plot(summary["estimate"], rows, "o", color=PALETTE[0])
    ax.axvline(0, color="grey", linewidth=0.8)
    ax.set_yticks(rows, [literal(name) for name in summary.index])
    ax.set(xlabel=literal(label), ylim=(len(summary) - 0.5, -0.5))
    return ax

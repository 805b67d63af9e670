"""An effect along one covariate."""

from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from graphite.plots.style import PALETTE, literal

FEW_VALUES = 5


def plot_effect_along(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A curve in its band, or a point and interval for each of a few values; one for each arm."""
    ax = ax or plt.subplots()[1]
    has_arms = table.index.nlevels == 2
    arms = list(table.groupby(level=0, sort=False)) if has_arms else [("effect", table)]
    for place, ((arm, rows), colour) in enumerate(zip(arms, cycle(PALETTE))):
        values = rows.index.get_level_values(-1)
        if len(values) > FEW_VALUES and values.dtype.kind != "O":
            ax.fill_between(values, rows["ci_low"], rows["ci_high"], color=colour, alpha=0.2, lw=0)
            ax.plot(values, rows["estimate"], color=colour, label=literal(arm))
            continue
        x = np.arange(len(values)) + 0.4 * (place - (len(arms) - 1) / 2) / len(arms)
        ax.vlines(x, rows["ci_low"], rows["ci_high"], color=colour)
        ax.plot(x, rows["estimate"], "o", color=colour, label=literal(arm))
        names = [f"{value:g}" if isinstance(value, float) else literal(value) for value in values]
        ax.set_xticks(range(len(values)), names)
        ax.set_xlim(-0.5, len(values) - 0.5)
    ax.axhline(0, color="grey", linewidth=0.8)
    ax.set(xlabel=literal(table.index.names[-1]), ylabel="Effect, with its 95% interval")
    if has_arms:
        ax.legend()
    return ax

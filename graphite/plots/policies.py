"""Qini curves and policy trees."""

from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from graphite.plots.style import PALETTE, literal
from graphite.plots.toc import plot_curves

LINE_WIDTH = 24  # Characters in a line of a box.


def plot_qini(curve: pd.DataFrame, rules: list[str] | None = None, ax: Axes | None = None) -> Axes:
    """Each rule's curve from a `QiniCurve.curve` table, inside its intervals and its band."""
    ax = plot_curves(curve, "spend", "spend", rules, ax)
    ax.set(xlim=(0, curve["spend"].max()), xlabel="Spend per unit", ylabel="Gain per unit")
    return ax


def plot_tree(nodes: pd.DataFrame, actions: pd.Index, ax: Axes | None = None) -> Axes:
    """A tree from left to right. `nodes` has children, answers, action and units, root first."""
    depth, texts = np.zeros(len(nodes)), {0: "Everyone"}
    for number, (children, answers) in enumerate(nodes[["children", "answers"]].to_numpy()):
        depth[children] = depth[number] + 1
        texts |= {child: _wrapped(text) for child, text in zip(children, answers, strict=False)}
    leaves = nodes[nodes["children"].map(len) == 0]
    outcomes = {
        number: f"{_wrapped(actions[leaf['action']])}\nn = {leaf['units']:,}"
        for number, leaf in leaves.iterrows()
    }
    height = pd.Series(np.arange(len(leaves)), leaves.index, float).reindex(nodes.index)
    for number in nodes.index.difference(leaves.index)[::-1]:
        height[number] = height[nodes["children"][number]].mean()

    last = depth.max() + 1
    lines = 1 + max(text.count("\n") for text in [*texts.values(), *outcomes.values()])
    size = 2.3 * (last + 0.8), (0.3 + 0.17 * lines) * len(leaves) + 0.3
    ax = ax or plt.subplots(figsize=size)[1]
    for number, children in enumerate(nodes["children"]):
        x, y = depth[number], height[number]
        for child in children:
            bend = x + (0.5 if number else 0.35)
            ax.plot([x, bend, bend, x + 1], [y, y, height[child], height[child]], color="grey")
        _box(ax, x, y, texts[number], "grey", 0)
    for number, action in leaves["action"].items():
        ax.plot([depth[number], last], [height[number]] * 2, color="grey", linestyle=":")
        _box(ax, last, height[number], outcomes[number], PALETTE[action % len(PALETTE)], 0.25)
    ax.set(xlim=(-0.3, last + 0.5), ylim=(len(leaves) - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def _wrapped(text: Any) -> str:
    return literal(fill(str(text), LINE_WIDTH))


def _box(ax: Axes, x: float, y: float, text: str, colour: str, tint: float) -> None:
    face = 1 - tint * (1 - np.array(to_rgb(colour)))
    box = {"boxstyle": "round,pad=0.4", "facecolor": face, "edgecolor": colour}
    ax.text(x, y, text, ha="center", va="center", fontsize=9, bbox=box)

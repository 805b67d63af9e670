"""One look for every figure, and one colour for each method."""

from collections.abc import Iterable
from typing import Any

import seaborn as sns

# Okabe and Ito's colour-blind-safe set, with a dark wine and an indigo in place of its yellow.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#332288"]
METHOD_COLOURS = {
    "GraphITE": PALETTE[1],
    "GNN": PALETTE[0],
    "GNN+MMD": PALETTE[5],
    "Treatment Embedding": PALETTE[2],
    "TARNet": PALETTE[3],
    "CFR": PALETTE[6],
    "BART": PALETTE[4],
    "GraphGP": "#000000",
    "Drug mean": "#777777",
    "Boosted trees": "#999933",
    "SIN": PALETTE[7],
    "GANITE": "#44AA99",
    "OLS": "#DDCC77",
    "Mean": "#BBBBBB",
    "Ridge": PALETTE[5],
    "Ridge + covariance": PALETTE[0],
    "Random forest": PALETTE[2],
    "GraphGP, no correction": "#444444",
}


def method_colours(methods: Iterable[str]) -> dict[str, Any]:
    """The fixed colours, and one more for each method that has none."""
    new = sorted(set(methods) - set(METHOD_COLOURS))
    return METHOD_COLOURS | dict(zip(new, sns.color_palette("husl", len(new)), strict=True))


def use_style() -> None:
    settings = {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "figure.constrained_layout.use": True,
        "figure.dpi": 90,
        "figure.figsize": (7, 4),
        "legend.frameon": False,
    }
    sns.set_theme("notebook", "ticks", PALETTE, font="DejaVu Sans", font_scale=0.9, rc=settings)


def literal(text: Any) -> str:
    """Text that matplotlib shows as typed: not as mathematics, and not hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped

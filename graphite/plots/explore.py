"""Sliders that redraw a figure in Jupyter, and leave a picture where no kernel runs."""

import os
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure


def explore(draw: Callable[..., Figure], **options: Sequence[Any]) -> None:
    """Show `draw` at the middle value of each option, with a slider for each.

    The pipeline sets GRAPHITE_STATIC, which leaves the sliders out: saved, they would be dead.
    """
    import ipywidgets as widgets  # only notebooks have these
    from IPython.display import Image, display

    sliders = {
        name: widgets.SelectionSlider(
            options=list(values),
            index=len(values) // 2,
            description=name,
            continuous_update=False,
            style={"description_width": "initial"},
        )
        for name, values in options.items()
    }

    def picture() -> Image:
        figure, png = draw(**{name: slider.value for name, slider in sliders.items()}), BytesIO()
        figure.savefig(png, format="png", bbox_inches="tight")
        plt.close(figure)
        return Image(png.getvalue())

    if not os.environ.get("GRAPHITE_STATIC"):
        display(widgets.HBox(list(sliders.values())))
    shown = display(picture(), display_id=True)
    for slider in sliders.values():
        slider.observe(lambda change: shown.update(picture()), "value")

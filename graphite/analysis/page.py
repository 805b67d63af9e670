"""A report's page: the verdict, then sections of sentences, tables and pictures, in one HTML file.

Every string is shown as typed. Only `strong` makes markup, so users' text cannot.
"""

import base64
import hashlib
import io
import platform
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from graphite.analysis.wording import as_text, counted, number
from graphite.core.inputs import as_pandas, listed
from graphite.files.reading import is_path
from graphite.plots.style import use_style

MOST_ROWS = 60
PACKAGES = ["graphite-effects", "numpy", "pandas", "scipy", "scikit-learn", "numba"]
PIXELS_PER_INCH, SHARPNESS = 90, 1.6
WORDY = 28  # A column with a longer cell holds sentences, and is set flush left.


class Picture(NamedTuple):
    caption: str
    png: str  # in base 64
    width: int  # on the page, in pixels


class Section(NamedTuple):
    """A string is a paragraph, a list of strings is bullets, and a DataFrame is a table."""

    title: str
    blocks: Sequence[str | list[str] | pd.DataFrame | Picture]


class Page(NamedTuple):
    title: str
    verdict: Sequence[str]  # paragraphs
    sections: Sequence[Section]
    inputs: Mapping[str, str]  # each parameter's `describe_input`
    settings: Mapping[str, Any]
    packages: Sequence[str] = ()  # whose versions matter, beyond PACKAGES

    def html(self, *, whole: bool = True, digest: str = "") -> str:
        """A document or, for a notebook's cell, only its body."""
        templates = Environment(
            loader=PackageLoader("graphite.analysis", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
        )
        templates.tests["picture"] = lambda block: isinstance(block, Picture)
        templates.tests["table"] = lambda block: isinstance(block, pd.DataFrame)
        templates.filters |= {"columns": _columns, "setting": _setting}
        versions = {name: version(name) for name in [*PACKAGES, *self.packages]}
        return templates.get_template("page.html").render(
            page=self,
            whole=whole,
            digest=digest,
            most_rows=MOST_ROWS,
            versions={"Python": platform.python_version()} | versions,
        )


def strong(lead: str, rest: str = "") -> str:
    """A paragraph that opens in bold. Add to it with +, which keeps the added text as text."""
    return Markup("<strong>{}</strong> {}").format(lead, rest)


def picture(caption: str, draw: Callable[..., Any], *arguments: Any, **options: Any) -> Picture:
    """The Figure or Axes that `draw` returns, in our style. The caller's style is left as it is."""
    plt.draw_if_interactive()  # Starts a notebook's backend, whose settings rc_context would undo.
    with plt.rc_context():
        use_style()
        plt.rcParams["interactive"] = False
        figure, png = draw(*arguments, **options).figure, io.BytesIO()
        for axes in figure.axes:
            _plain_ticks(axes.xaxis)
            _plain_ticks(axes.yaxis)
        figure.savefig(
            png, dpi=PIXELS_PER_INCH * SHARPNESS, bbox_inches="tight", metadata={"Software": None}
        )
        plt.close(figure)
    png.seek(0)
    width = round(plt.imread(png).shape[1] / SHARPNESS)
    return Picture(caption, base64.b64encode(png.getvalue()).decode(), width)


def describe_input(source: Any) -> str:
    """A file's name and checksum, without its folder; or a table's size."""
    if not is_path(source):
        rows, columns = pd.DataFrame(as_pandas(source)).shape
        return f"a table of {counted(rows, 'row')} and {counted(columns, 'column')}"
    path = Path(source).expanduser()
    with path.open("rb") as file:
        return f"{path.name} (SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()[:12]}…)"


def _plain_ticks(axis: Axis) -> None:
    """2,000,000 in place of 2 and a corner's 1e6. Ticks that a plot chose itself stay."""
    if type(axis.get_major_formatter()) is ScalarFormatter and axis.get_scale() == "linear":
        low, high = sorted(axis.get_view_interval())
        if max(-low, high) >= 1000 or high - low < 0.01:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            decimals = max(0, -int(np.floor(np.log10(np.diff(axis.get_majorticklocs())[0]) + 0.01)))
            axis.set_major_formatter(lambda value, _: number(value, decimals))


def _columns(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each column's name, cells and alignment. An index is shown if it has a name or holds text."""
    table, columns = table.head(MOST_ROWS), []
    if table.index.names != [None] or table.index.dtype.kind != "i":
        for level, name in enumerate(table.index.names):
            cells = [str(label) for label in table.index.get_level_values(level)]
            columns.append({"name": name or "", "cells": cells, "left": True})
    for name, values in table.items():
        cells = as_text(values)
        has_digits = any(map(str.isdigit, "".join(cells)))
        wordy = not has_digits or any(len(cell) > WORDY for cell in cells)
        columns.append({"name": name, "cells": cells, "left": wordy})
    return columns


def _setting(value: Any) -> str:
    """A setting in full, but never a value for each row, nor a folder of this machine."""
    if isinstance(value, pd.Series | pd.DataFrame | np.ndarray):
        return counted(len(value), "value")
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_setting(inner)}" for key, inner in value.items()) or "none"
    if isinstance(value, list | tuple):
        return listed(map(_setting, value), MOST_ROWS) or "none"
    if isinstance(value, float):
        return np.format_float_positional(value, precision=10, fractional=False, trim="-")
    return value.name if isinstance(value, Path) else "none" if value is None else str(value)

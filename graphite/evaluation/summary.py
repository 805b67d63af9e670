"""A result that shows as a titled table, in a terminal and in a notebook."""

from dataclasses import dataclass
from html import escape

import pandas as pd

AS_TEXT = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True, repr=False, eq=False)
class Summarised:
    summary: pd.DataFrame
    title: str

    def __repr__(self) -> str:
        return titled_text(self.title, self.summary)

    def _repr_html_(self) -> str:
        return titled_html(self.title, self.summary)


def titled_text(title: str, table: pd.DataFrame) -> str:
    return f"{title}\n{table.to_string(float_format='{:.4g}'.format)}"


def titled_html(title: str, table: pd.DataFrame) -> str:
    """The names in the title and the table stay text."""
    cells = table.to_html(float_format="{:.4g}".format, classes=AS_TEXT)
    return f'<p class="{AS_TEXT}"><strong>{escape(title)}</strong></p>{cells}'


def check_fractions(**fractions: float) -> None:
    for name, value in fractions.items():
        if not 0 < value < 1:
            raise ValueError(f"{name} must be a fraction between 0 and 1, not {value!r}.")

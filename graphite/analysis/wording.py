"""Numbers and lists as people write them: 3,650 and not 3.65e+03."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from graphite.core.inputs import listed

NO_VALUE = "–"
MOST_DECIMALS = 15


def number(value: float, decimals: int | None = None) -> str:
    """With `decimals`, or else with three significant digits and every digit before the point."""
    if pd.isna(value):
        return NO_VALUE
    text = f"{value:z,.{_decimals(value, 3) if decimals is None else decimals}f}"
    if decimals is None and "." in text:
        text = text.rstrip("0").rstrip(".")
    return text.replace("-", "−").replace("inf", "∞")


def in_full(value: Any) -> str:
    """A number that the user gave, with the digits that it was given with."""
    return f"{value:,.10f}".rstrip("0").rstrip(".").replace("-", "−")


def interval(estimate: float, low: float, high: float) -> tuple[str, str]:
    """("12.3", "8.1 to 16.5"): as many decimals as the interval's width makes worth reading."""
    if np.isnan([low, high]).any():
        return number(estimate), NO_VALUE
    decimals = _decimals((high - low) / 2 or estimate, 2)
    return number(estimate, decimals), f"{number(low, decimals)} to {number(high, decimals)}"


def percent(share: float) -> str:
    """A whole percentage, which is 0% or 100% only if the share is exactly that."""
    if pd.isna(share):
        return NO_VALUE
    if 0 < share <= 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{number(100 * share, 0)}%"


def p_value(p: float, prefix: bool = True) -> str:
    """Such as p = 0.031 or p < 0.001. A table's cell has no prefix."""
    if pd.isna(p):
        return "no p-value" if prefix else NO_VALUE
    text = "< 0.001" if p < 0.001 else f"= {p:.{3 if p < 0.1 else 2}f}"
    return f"p {text}" if prefix else text.removeprefix("= ")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as 1 patient, or 2,000 patients."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def in_words(items: Iterable[Any], last: str = "and", most: int = 12) -> str:
    """Such as "age, sex and weight", with a count in place of those past `most`."""
    names = [str(item) for item in items]
    if not 1 < len(names) <= most:
        return listed(names, most)
    return f"{', '.join(names[:-1])} {last} {names[-1]}"


def estimates(table: pd.DataFrame, name: str = "Estimate") -> pd.DataFrame:
    """A table with estimate, ci_low, ci_high and perhaps p_value, as columns of text."""
    rows = [interval(*row) for row in table[["estimate", "ci_low", "ci_high"]].to_numpy(float)]
    text = pd.DataFrame(rows, table.index, [name, "95% interval"])
    if "p_value" in table:
        text["p"] = [p_value(p, prefix=False) for p in table["p_value"]]
    return text


def as_text(column: pd.Series) -> list[str]:
    """A column's cells. Its numbers share their decimals, so that the points line up."""
    if column.dtype.kind not in "iuf":
        return [_cell(value) for value in column]
    known = column.dropna().astype(float)
    sizes = known[np.isfinite(known) & (known != 0)].abs()
    decimals = 0 if (sizes % 1 == 0).all() else _decimals(sizes.median(), 3)
    return [number(value, decimals) for value in column]


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return number(float(value))
    return NO_VALUE if value is None or value is pd.NA else str(value)


def _decimals(value: float, digits: int) -> int:
    if value == 0 or not np.isfinite(value):
        return 0
    return int(np.clip(digits - 1 - np.floor(np.log10(abs(value))), 0, MOST_DECIMALS))

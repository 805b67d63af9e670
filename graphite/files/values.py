"""Which columns of text hold numbers, and what numbers. A doubt is an error, never a guess."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from graphite.core.inputs import listed
from graphite.files.layout import Grid, loose

MISSING = ("", "na", "n/a", "#n/a", "nan", "<na>", "null")  # among numbers, in any letter case
# Among labels only as programs write them, since Na may be sodium.
MISSING_LABELS = (
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "<NA>",
    "NULL",
    "null",
)
# Digits with the marks that people add: <0.1, (3.2), 45%, $1,200, 1 234.
_NUMBER_LIKE = r"[-+−–(<>≤≥~=$€£¥'\s]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)%*$€£¥\s]*"
_WITH_UNIT = r"[-+−]?\d+([.,]\d+)?\s?[^\d\s.,]{1,8}"
# A leading zero, or more digits than a float holds.
_CODE = r"0\d+|\d{16,}"
_MAYBE_THOUSANDS = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"


def typed_columns(
    grid: Grid,
    text: list[str],
    missing: Iterable[Any],
    decimal: str | None,
    thousands: str | None,
    expects_points: bool,
) -> pd.DataFrame:
    """Each column as numbers, booleans or text. Those named in `text` stay as they were typed."""
    cells, width = grid.cells, len(grid.names)
    lower = cells.str.lower()
    is_blank = grid.shaped((cells == "") | lower.isin([str(m).strip().lower() for m in missing]))
    is_given = ~is_blank & ~grid.shaped(lower.isin(MISSING))
    is_named = np.isin(grid.names, text)
    has_codes = _matches(grid, _CODE).any(axis=0) & ~_matches(grid, r"-?\d*[.,]\d+").any(axis=0)
    is_text = is_named | has_codes
    is_numeric = ~is_text & _mostly(_matches(grid, _NUMBER_LIKE), is_given)
    _refuse_units(grid, is_given & ~is_text & ~is_numeric)

    is_number = is_given & is_numeric
    decimal = decimal or _decimal_mark(grid, is_number, thousands, expects_points)
    plain = _plain_numbers(grid, is_number, decimal, thousands)
    numbers = grid.shaped(plain.astype("float64[pyarrow]").astype(float))
    is_whole = grid.shaped(plain.str.fullmatch(r"-?\d{1,15}"))
    is_true, is_false = grid.shaped(lower == "true"), grid.shaped(lower == "false")

    columns: dict[str, Any] = {}
    for j, name in enumerate(grid.names):
        if is_numeric[j]:
            columns[name] = numbers[:, j].astype(int if is_whole[:, j].all() else float)
        elif not is_text[j] and (is_true[:, j] | is_false[:, j] | ~is_given[:, j]).all():
            truth = is_true[:, j]
            columns[name] = (
                truth if is_given[:, j].all() else np.where(is_given[:, j], truth, np.nan)
            )
        else:
            column = cells.iloc[j::width].reset_index(drop=True)
            columns[name] = column.mask(column == "")
    return pd.DataFrame(columns)


def without_marks(table: pd.DataFrame, missing: list[Any], text: list[str]) -> pd.DataFrame:
    """The table with a gap for each mark of no value. A number is a mark however it is written."""
    marks = pd.Series([str(mark).strip().lower() for mark in missing], dtype="str")
    marked = _as_numbers(marks).dropna()
    gaps = {}
    for name, kind in table.dtypes.drop(text).items():
        if kind.kind in "iuf" and len(marked):
            wanted = marked.astype(kind) if kind.kind == "f" else marked
            gaps[name] = table[name].isin(wanted)
        elif kind in ("str", "category"):
            labels = table[name].astype("str")
            is_id = labels.is_unique and (name == table.columns[0] or len(labels) > 10)
            gaps[name] = labels.isin(() if is_id else MISSING_LABELS) | labels.str.lower().isin(
                marks
            )
            gaps[name] |= _as_numbers(labels).isin(marked) if len(marked) else False
    for name, gap in gaps.items():
        if gap.any():
            column = table[name].mask(gap)
            table[name] = (
                column.cat.remove_unused_categories() if hasattr(column, "cat") else column
            )
    return table


def _as_numbers(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.str.replace(",", ".").str.replace("−", "-"), errors="coerce")


def one_spelling(column: pd.Series, ignore_case: bool) -> pd.Series:
    """Male and male are one label, but the genotypes Aa and aa are two, so the user must say."""
    labels = column.value_counts().index.to_series()
    keys = labels.map(loose).astype("str").str.rstrip(".")
    alike = keys[keys.duplicated(keep=False)].sort_values(kind="stable").index
    if len(alike) and not ignore_case:
        raise ValueError(
            f"Column {column.name!r} has labels that differ only in letter case or punctuation: "
            f"{listed(map(repr, alike))}. Pass ignore_case=True if they mean the same, or list "
            "the column in text= if they do not."
        )
    return column.map(labels.groupby(keys).transform("first")) if len(alike) else column


def _matches(grid: Grid, pattern: str) -> np.ndarray:
    return grid.shaped(grid.cells.str.fullmatch(pattern))


def _mostly(matches: np.ndarray, is_given: np.ndarray) -> np.ndarray:
    return 2 * (matches & is_given).sum(axis=0) > is_given.sum(axis=0)


def _decimal_mark(
    grid: Grid, is_number: np.ndarray, thousands: str | None, expects_points: bool
) -> str:
    """One mark serves the whole file, so any number that can be read only one way settles it."""
    if thousands in (".", ","):
        return "," if thousands == "." else "."
    is_doubtful = is_number & _matches(grid, _MAYBE_THOUSANDS)
    for mark in ".,":
        if (is_number & ~is_doubtful & _matches(grid, rf"[^.,]*\d*[{mark}]\d+[^.,]*")).any():
            return mark
    if expects_points:
        is_doubtful &= _matches(grid, ".*,.*")
    if is_doubtful.any():
        raise ValueError(
            f"{grid.first(is_doubtful)}, whose mark may stand before decimals or between "
            "thousands. Say which, with decimal= or thousands=."
        )
    return "."


def _plain_numbers(
    grid: Grid, is_number: np.ndarray, decimal: str, thousands: str | None
) -> pd.Series:
    """The chosen cells as Python writes numbers, and the others missing."""
    if decimal not in (".", ",") or decimal == thousands:
        raise ValueError("decimal must be '.' or ',', and must differ from thousands.")
    gap = "['’]" if thousands == "'" else re.escape(thousands or "")
    whole = rf"(\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+)" if thousands else r"\d+"
    number = rf"[-+−]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    is_bad = is_number & ~_matches(grid, rf"{number}|[-+]?[iI]nf")
    if is_bad.any():
        raise ValueError(
            f"{grid.first(is_bad)}, which is not a plain number with the decimal mark {decimal!r} "
            f"({is_bad.sum():,} such cells in all). Correct it, or use decimal= or thousands= for "
            "another style of number, missing= if it means no value, or text= for a column of "
            "labels."
        )
    plain = grid.cells.where(is_number.ravel())
    if thousands:
        plain = plain.str.replace(gap, "", regex=True)
    return plain.str.replace(",", ".").str.replace("−", "-").str.removeprefix("+")


def _refuse_units(grid: Grid, is_given: np.ndarray) -> None:
    """A few doses such as 5 mg are labels, but many weights such as 71 kg are not."""
    has_unit = _matches(grid, _WITH_UNIT) & is_given
    width = len(grid.names)
    for j in np.flatnonzero(_mostly(has_unit, is_given)):
        if grid.cells.iloc[j::width].nunique() > 10:
            raise ValueError(
                f"{grid.first(has_unit & (np.arange(width) == j))}. Move the unit to the column's "
                "name, or list the column in text= if it holds labels."
            )

"""Columns of labels, and the marks that stand for no value."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphite.core.inputs import listed
from graphite.files.cells import Cells, as_cells, blanked, flags, matches
from graphite.files.names import loose, several

MISSING = ("", "na", "n/a", "#n/a", "nan", "<na>", "null")  # among numbers, in any letter case
# Among labels only as programs write them, since Na may be sodium.
MISSING_LABELS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL", "null")
_DAY_FIRST = (  # 31/12/24, 31.12.2024 or 31DEC2024, perhaps with a time
    r"(?i)\d\d?([/-]\d\d?[/-]|\.\d\d\.|[- ]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[- ]?)"
    r"(\d\d){1,2}([ :]\d\d?:.*)?"
)


class Marks(NamedTuple):
    """The user's own marks for no value. A number is a mark however it is written."""

    words: list[str]
    numbers: np.ndarray

    @classmethod
    def of(cls, missing: Any) -> "Marks":
        words = [str(mark).strip().lower() for mark in several(missing)]
        numbers = _as_numbers(words)
        return cls(words, numbers[~np.isnan(numbers)])

    def among(self, cells: Cells, also: Iterable[str] = ()) -> np.ndarray:
        """Which cells are one of the words, or of `also`, in any letter case."""
        return flags(pc.is_in(pc.utf8_lower(cells), as_cells([*self.words, *also])))

    def removed(self, values: np.ndarray) -> np.ndarray:
        if not self.numbers.size:
            return values
        marks = self.numbers.astype(values.dtype) if values.dtype.kind == "f" else self.numbers
        is_mark = np.isin(values, marks)
        return np.where(is_mark, np.nan, values) if is_mark.any() else values


def _as_numbers(texts: list[str]) -> np.ndarray:
    plain = [text.replace(",", ".").replace("−", "-") for text in texts]
    return np.asarray(pd.to_numeric(plain, errors="coerce"), float)


def as_ids(cells: Cells) -> Any:
    """Trimmed text as pandas holds it, in which only a blank is missing."""
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = blanked(cells, pc.equal(cells, ""))
    return pd.array(cells, dtype="str")


def without_gaps(cells: Cells, marks: Marks, is_first: bool) -> Cells:
    """Trimmed labels with a gap for each mark of no value. Among ids, NA is a name."""
    is_gap = flags(pc.is_in(cells, as_cells(MISSING_LABELS)))
    may_be_ids = is_gap.any() and (is_first or len(cells) > 10)
    if may_be_ids and pc.count_distinct(cells, "all").as_py() == len(cells):
        is_gap = np.zeros(len(cells), bool)
    if marks.words:
        is_gap = is_gap | marks.among(cells)
    if marks.numbers.size:
        is_number = matches(cells, r"[-+−]?[\d.,]+")
        is_gap[is_number] |= np.isin(
            _as_numbers(cells.filter(is_number).to_pylist()), marks.numbers
        )
    return blanked(cells, pa.array(is_gap))


def refuse_other_dates(column: pd.Series, remedy: str) -> None:
    """Dates that do not start with the year would become a category each."""
    texts = column.dropna().astype("str") if column.dtype.kind == "O" else pd.Series()
    if len(texts) and texts.str.fullmatch(_DAY_FIRST).all():
        raise ValueError(
            f"Column {column.name!r} holds dates such as {texts.iloc[0]!r}, whose parts could be "
            f"read in another order. Write them as 2024-12-31, or {remedy}."
        )


def one_spelling(cells: Cells, name: str, ignore_case: bool) -> Cells:
    """Male and male are one label, but the genotypes Aa and aa are two, so the user must say."""
    distinct = pc.unique(cells).drop_null()
    keys = pc.utf8_rtrim(pc.utf8_lower(distinct), ".")
    for gap in "_-":
        keys = pc.replace_substring(keys, gap, " ")
    if len(pc.unique(pc.replace_substring(keys, " ", ""))) == len(distinct):
        return cells
    labels = pd.Series(as_ids(cells)).value_counts().index.to_series()
    keys = labels.map(loose).astype("str").str.rstrip(".")
    alike = keys[keys.duplicated(keep=False)].sort_values(kind="stable").index
    if len(alike) and not ignore_case:
        raise ValueError(
            f"Column {name!r} has labels that differ only in letter case or punctuation: "
            f"{listed(map(repr, alike))}. Pass ignore_case=True if they mean the same, or list "
            "the column in text= if they do not."
        )
    commonest = as_cells(labels.groupby(keys).transform("first").tolist())
    return commonest.take(pc.index_in(cells, as_cells(labels.tolist())))

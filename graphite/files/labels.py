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
    def of(cls, missing: Any) -> Marks:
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


class Labels(NamedTuple):
    """A column of trimmed text. Labels repeat, so each is judged once."""

    cells: Cells
    distinct: Cells
    counts: np.ndarray

    @classmethod
    def of(cls, cells: Cells) -> Labels:
        distinct, counts = pc.value_counts(cells).flatten()
        return cls(cells, distinct, np.asarray(counts))

    def without(self, is_gap: np.ndarray) -> Labels:
        """With a gap in place of those of the distinct labels."""
        if not is_gap.any():
            return self
        cells = blanked(self.cells, pc.is_in(self.cells, self.distinct.filter(is_gap)))
        return Labels(cells, self.distinct.filter(~is_gap), self.counts[~is_gap])


def as_ids(labels: Labels) -> Any:
    """As pandas holds text. Only a blank is missing."""
    cells = labels.without(flags(pc.equal(labels.distinct, ""))).cells
    # The system's pool holds the memory that the parsed columns have given back.
    return pd.array(pc.cast(cells, "large_string", memory_pool=pa.system_memory_pool()), "str")


def without_gaps(labels: Labels, marks: Marks, is_first: bool) -> Labels:
    """With a gap for each mark of no value. Among ids, NA is a name."""
    distinct, rows = labels.distinct, len(labels.cells)
    are_ids = len(distinct) == rows and (is_first or rows > 10)
    is_gap = flags(pc.is_in(distinct, as_cells(() if are_ids else MISSING_LABELS)))
    if marks.words:
        is_gap = is_gap | marks.among(distinct)
    if marks.numbers.size:
        is_number = matches(distinct, r"[-+−]?[\d.,]+")
        numbers = _as_numbers(distinct.filter(is_number).to_pylist())
        is_gap[is_number] |= np.isin(numbers, marks.numbers)
    return labels.without(is_gap)


def refuse_other_dates(column: pd.Series, remedy: str) -> None:
    """Dates that do not start with the year would become a category each."""
    texts = column.dropna().astype("str") if column.dtype.kind == "O" else pd.Series()
    if len(texts) and texts.str.fullmatch(_DAY_FIRST).all():
        raise ValueError(
            f"Column {column.name!r} holds dates such as {texts.iloc[0]!r}, whose parts could be "
            f"read in another order. Write them as 2024-12-31, or {remedy}."
        )


def one_spelling(labels: Labels, name: str, ignore_case: bool) -> Labels:
    """Male and male are one label, but the genotypes Aa and aa are two, so the user must say."""
    distinct = labels.distinct.drop_null()
    keys = pc.utf8_rtrim(pc.utf8_lower(distinct), ".")
    for gap in "_-":
        keys = pc.replace_substring(keys, gap, " ")
    if len(pc.unique(pc.replace_substring(keys, " ", ""))) == len(distinct):
        return labels
    spelt = pd.Series(as_ids(labels)).value_counts().index.to_series()
    keys = spelt.map(loose).astype("str").str.rstrip(".")
    alike = keys[keys.duplicated(keep=False)].sort_values(kind="stable").index
    if len(alike) and not ignore_case:
        raise ValueError(
            f"Column {name!r} has labels that differ only in letter case or punctuation: "
            f"{listed(map(repr, alike))}. Pass ignore_case=True if they mean the same, or list "
            "the column in text= if they do not."
        )
    commonest = as_cells(spelt.groupby(keys).transform("first").tolist())
    return Labels.of(commonest.take(pc.index_in(labels.cells, as_cells(spelt.tolist()))))

"""Which columns of text hold numbers, and what numbers. A doubt is an error, never a guess."""

import re
from functools import cached_property
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphite.files.cells import (
    Cells,
    Grid,
    Numeric,
    as_cells,
    as_typed,
    blanked,
    flags,
    is_text,
    joined,
    matches,
    may_hold,
)
from graphite.files.labels import MISSING, MISSING_LABELS, Labels, Marks
from graphite.files.sheets import UNSAVED

_EXPONENT = r"([eE][-+]?\d+)?"
_BOUND = r"([<>≤≥]=? *)"
# One number with the marks that people add: <0.1, (3.2), 45%, $1,200, 1 234.
_NUMBER_LIKE = (
    rf"[-+−–(<>≤≥~=$€£¥'\s]*(\d+([.,'’ ]\d{{2,3}})*([.,]\d*)?|[.,]\d+){_EXPONENT}[-)%*$€£¥\s]*"
)
_WITH_UNIT = r"[-+−]?\d+([.,]\d+)?\s?[^\d\s.,]{1,8}"
_MAYBE_THOUSANDS = rf"{_BOUND}?[-+−]?[1-9]\d{{0,2}}[.,]\d{{3}}"
_COMMON_GAPS = ("", *MISSING_LABELS)
_PROBE = 8  # the rows that show which columns are worth trying as numbers


class Style(NamedTuple):
    """How a file writes its values, as far as it is known."""

    marks: Marks
    decimal: str | None
    thousands: str | None
    bounds: bool
    separator: str | None = None  # a worksheet has none


def find_numeric(
    top: list[list[str]], width: int, text: list[int], judged: list[int], style: Style
) -> Numeric:
    """The columns whose first rows hold fractions, under a mark that those rows settle.

    Such a column is no code like 007, so nothing that a number cannot show is needed to judge it.
    If the rows have no fraction at all, as with counts, it is the columns of whole numbers.
    """
    cells = as_cells([cell for row in top if len(row) == width for cell in row])
    if not len(cells):
        return Numeric()
    gaps, decimal = (*_COMMON_GAPS, *style.marks.words), style.decimal
    is_number = flags(pc.is_in(cells, as_cells(gaps))) | matches(cells, rf"-?[\d.,]+{_EXPONENT}")
    is_numeric = is_number.reshape(-1, width).all(axis=0) & ~np.isin(np.arange(width), text)
    is_fraction = {
        mark: matches(cells, rf"-?\d*[{mark}]\d+{_EXPONENT}").reshape(-1, width) & is_numeric
        for mark in decimal or ".,"
    }
    if not any(found.any() for found in is_fraction.values()):
        is_whole = matches(cells, r"-?\d+").reshape(-1, width) & is_numeric
        return Numeric(frozenset(np.flatnonzero(is_whole.any(axis=0)).tolist()), None, gaps)
    is_clear = bool(decimal) | ~matches(cells, _MAYBE_THOUSANDS).reshape(-1, width)
    shown = [mark for mark, found in is_fraction.items() if (found & is_clear)[:, judged].any()]
    if len(shown) != 1:
        return Numeric()
    columns = np.flatnonzero(is_fraction[shown[0]].any(axis=0))
    return Numeric(frozenset(columns.tolist()), shown[0], gaps)


class NumberReader:
    """Reads one grid's columns. The `witnesses` in use, then the others, may show the mark."""

    def __init__(self, grid: Grid, witnesses: list[list[int]], style: Style) -> None:
        self.grid, self.witnesses, self.style, self.marks = grid, witnesses, style, style.marks
        self.expects_points = style.separator in (None, ",")

    @cached_property
    def mark(self) -> str | None:
        """One mark serves the whole file, so a number that can be read only one way settles it."""
        if self.style.decimal:
            return self.style.decimal
        used, unused = self.witnesses
        # Between commas, "3,5" in a column that nobody checked may be a list, and "1,200" is 1200.
        asked = [*product([used], ".,"), *product([unused], "." if self.expects_points else ".,")]
        for group, mark in asked:
            columns = (self.grid.columns[j] for j in group)
            if any(cells is not None and _shows(cells, mark) for cells in columns):
                return mark
        return None

    def values(self, j: int, labels: Labels) -> Any:
        """Column j's trimmed cells as numbers or booleans, or None if it holds labels."""
        cells, distinct, counts = labels
        is_given = ~self.marks.among(distinct, MISSING)
        given, counts = distinct.filter(is_given), counts[is_given]
        if matches(given, "(?i)true|false").all():
            truth = self.marks._replace(words=["true"]).among(cells)
            is_gap = self.marks.among(cells, MISSING)
            return np.where(is_gap, np.nan, truth) if is_gap.any() else truth
        if 2 * counts[matches(given, _NUMBER_LIKE)].sum() > counts.sum():
            if _are_codes(given):
                return None
            return self._written(j, blanked(cells, pa.array(self.marks.among(cells, MISSING))))
        # A few doses such as 5 mg are labels, but many weights such as 71 kg are not.
        if len(given) > 10 and 2 * counts[matches(given, _WITH_UNIT)].sum() > counts.sum():
            raise ValueError(
                f"{self._first(j, cells, matches(cells, _WITH_UNIT))}. Move the unit to the "
                "column's name, or list the column in text= if it holds labels."
            )
        return None

    def refuse_unsaved(self, j: int, cells: Cells) -> None:
        if not self.style.separator and (is_unsaved := flags(pc.starts_with(cells, UNSAVED))).any():
            raise ValueError(
                f"{self._first(j, cells, is_unsaved)}. Open and save the workbook in a spreadsheet "
                "program, or store the cell as text."
            )

    def plain(self, band: list[int]) -> dict[int, np.ndarray]:
        """The numbers of those columns that Arrow reads with no doubt, as it does nearly all.

        A call costs more than a short column does, so a band of columns is read end to end.
        """
        if self.style.thousands or not band:
            return {}
        top = self._gapped(joined([self.grid.columns[j][:_PROBE] for j in band]))
        has_comma = bool(matches(top, r"-?\d*,\d+").any()) and self.mark == ","
        number = rf"-?[\d{',' if has_comma else '.'}]+{_EXPONENT}"
        is_word = ~matches(top, number) & flags(top.is_valid())
        band = list(compress(band, ~is_word.reshape(len(band), -1).any(axis=1)))
        return self._plain(band, has_comma) if band else {}

    def _plain(self, band: list[int], has_comma: bool) -> dict[int, np.ndarray]:
        cells = joined([self.grid.columns[j] for j in band])
        # Swapping the two marks makes any point in a file of decimal commas fail.
        cells = _swapped(self._gapped(cells)) if has_comma else self._gapped(cells)
        try:
            numbers = np.asarray(cells.cast(pa.float64())).reshape(len(band), -1)
        except pa.ArrowInvalid:
            halves = [band[: len(band) // 2], band[len(band) // 2 :]] if len(band) > 1 else []
            return {j: x for half in halves for j, x in self._plain(half, has_comma).items()}
        has_mark = (numbers > np.floor(numbers)).any(axis=1)
        if not has_mark.all() and may_hold(cells, b"."):
            has_mark = _holding(cells, ".").reshape(len(band), -1).any(axis=1)
        is_clear = has_comma or not has_mark.any() or self._reads_points()
        is_plain = has_mark & is_clear
        if not has_mark.all():
            is_plain |= ~has_mark & ~_may_be_codes(cells).reshape(len(band), -1).any(axis=1)
        is_whole = ~has_mark & _are_whole(numbers)
        return {
            band[i]: self.marks.removed(
                numbers[i].astype(np.int64 if is_whole[i] else float, copy=False)
            )
            for i in np.flatnonzero(is_plain)
        }

    def _reads_points(self) -> bool:
        return self.mark == "." or (self.mark is None and self.expects_points)

    def _gapped(self, cells: Cells) -> Cells:
        return blanked(cells, pc.is_in(cells, self._gaps))

    @cached_property
    def _gaps(self) -> Cells:
        return as_cells([*_COMMON_GAPS, *self.marks.words])

    def _written(self, j: int, cells: Cells) -> Any:
        """The numbers of a column as people write them. With bounds, their text as Python would."""
        if self.mark is None:
            is_doubtful = matches(cells, _MAYBE_THOUSANDS)
            is_doubtful = is_doubtful & matches(cells, ".*,.*" if self.expects_points else ".*")
            if is_doubtful.any():
                raise ValueError(
                    f"{self._first(j, cells, is_doubtful)}, whose mark may stand before decimals "
                    "or between thousands. Say which, with decimal= or thousands=."
                )
        mark = self.mark or "."
        gap = "['’]" if self.style.thousands == "'" else re.escape(self.style.thousands or "")
        whole = rf"(\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+)" if gap else r"\d+"
        number = rf"[-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
        is_bound = matches(cells, _BOUND + number)
        is_good = matches(cells, rf"{number}|[-+]?[iI]nf") | is_bound & self.style.bounds
        if (is_bad := ~is_good & flags(cells.is_valid())).any():
            remedy = "bounds=True to keep values such as >10, " * bool(is_bound[is_bad.argmax()])
            raise ValueError(
                f"{self._first(j, cells, is_bad)}, which is not a plain number with the decimal "
                f"mark {mark!r} ({is_bad.sum():,} such cells in the column). Correct it, or use "
                f"{remedy}decimal= or thousands= for another style of number, missing= if it means "
                "no value, or text= for a column of labels."
            )
        if gap:
            cells = pc.replace_substring_regex(cells, gap, "")
        for old, new in [(",", "."), ("−", "-")]:
            cells = pc.replace_substring(cells, old, new)
        numbers = self.marks.removed(np.array(blanked(cells, pa.array(is_bound)).cast("float64")))
        if is_bound.any():
            return pd.array(blanked(cells, pa.array(np.isnan(numbers) & ~is_bound)), dtype="str")
        is_whole = _are_whole(numbers) and not _holding(cells, ".").any()
        return numbers.astype(np.int64) if is_whole else numbers

    def _first(self, j: int, cells: Cells, chosen: np.ndarray) -> str:
        """Where the first of the chosen cells is, and what it holds."""
        at = int(chosen.argmax())
        place = f"Row {self.grid.rows[at]}, column {self.grid.names[j]!r}"
        return f"{place}, holds {cells[at].as_py()[:60]!r}"


def _are_whole(numbers: np.ndarray) -> np.ndarray:
    return ((numbers == numbers.round()) & (np.abs(numbers) < 1e15)).all(axis=-1)


def _swapped(cells: Cells) -> Cells:
    """Commas for points and points for commas, in one pass over the bytes of all the cells."""
    gaps, starts, text = cells.buffers()
    text = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(cells.type, len(cells), [gaps, starts, text], offset=cells.offset)


def _holding(cells: Cells, text: str) -> np.ndarray:
    return flags(pc.match_substring(cells, text))


def _may_be_codes(cells: Cells) -> np.ndarray:
    length = np.asarray(pc.binary_length(cells).fill_null(0))
    return flags(pc.starts_with(cells, "0")) & (length > 1) | (length > 15)


def _are_codes(cells: Cells) -> bool:
    """Whole numbers, some with a leading zero or with more digits than a float holds."""
    return bool(matches(cells, r"0\d+|\d{16,}").any()) and not matches(cells, r"-?\d*[.,]\d+").any()


def _shows(cells: Cells, mark: str) -> bool:
    """Whether a number has this decimal mark where it could not stand between thousands."""
    if not is_text(cells) or not may_hold(cells, mark.encode()):
        return False
    parts = (as_typed(part, is_delimited=True) for part in (cells[:1_000], cells[1_000:]))
    pattern = rf"[^.,a-zA-Z]*[{mark}]\d+{_EXPONENT}"
    return any((matches(part, pattern) & ~matches(part, _MAYBE_THOUSANDS)).any() for part in parts)

"""Finding the table among a file's rows: its header, and the rows that hold data."""

import re
import unicodedata
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.core.inputs import check_size, listed
from graphite.files.cells import MAX_CELLS

# What a spreadsheet takes for a formula, unless an apostrophe comes first.
FORMULA_START = r"'*[=+\-@]"
_SUMMARY = r"(?i)(grand |sub)?(total|sum|average|mean)s?:?"


class Grid(NamedTuple):
    """A table of text. The cells are one long Series, row after row, so that one call tests all."""

    names: list[str]
    rows: np.ndarray  # each row's number in the file, from 1
    cells: pd.Series

    def shaped(self, values: pd.Series) -> np.ndarray:
        return values.to_numpy().reshape(len(self.rows), len(self.names))

    def first(self, chosen: np.ndarray) -> str:
        """Where the first of the chosen cells is, and what it holds."""
        position = int(chosen.argmax())
        row, column = divmod(position, len(self.names))
        value = self.cells[position][:60]
        return f"Row {self.rows[row]}, column {self.names[column]!r}, holds {value!r}"


def trimmed(text: pd.Series) -> pd.Series:
    """Text without what cannot be seen: outer spaces, odd spaces, and accents stored apart."""
    is_odd = ~text.str.isascii() & text.notna()
    if is_odd.any():
        plain = text[is_odd].str.normalize("NFC").str.replace("[\xa0\u202f\u2009]", " ", regex=True)
        text = text.mask(is_odd, plain.str.replace("[\ufeff\u200b]", "", regex=True))
    return text.str.strip()


def loose(name: Any) -> str:
    """A name without the differences that people overlook: letter case, width and spacing."""
    name = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s_]+|\b-\b", " ", name).strip()


def find_table(rows: list[list[str]], header_row: int | None, escaped: bool) -> Grid:
    """Drop title rows, blank rows and empty columns. `escaped` reads '=1+1 as the text =1+1."""
    lengths = np.array([len(row) for row in rows], dtype=int)
    width = lengths.max(initial=0)
    check_size(len(rows) * width, MAX_CELLS, "cells")
    padded = chain.from_iterable(row + [""] * (width - len(row)) for row in rows)
    cells = trimmed(pd.Series(list(padded), dtype="str"))
    if escaped:
        cells = cells.str.replace(f"^'({FORMULA_START})", r"\1", regex=True)
    filled = (cells != "").to_numpy().reshape(len(rows), width)

    def row_text(row: int) -> list[str]:
        return cells.iloc[row * width : (row + 1) * width].tolist()

    is_comment = cells.iloc[:: width or 1].str.startswith("#").to_numpy()
    header = _header(filled, is_comment) if header_row is None else header_row - 1
    body = header + 1 + np.flatnonzero(filled[header + 1 :].any(axis=1))
    if header < 0 or not len(body):
        raise ValueError("It needs a row of column names, and rows of data under it.")
    used = np.flatnonzero(filled[header:].any(axis=0))
    names = np.array(row_text(header), dtype=object)[used].tolist()
    _check_names(names, header + 1, is_certain=header_row is not None)
    short = body[lengths[body] <= used[-1]]
    if len(short):
        raise ValueError(
            f"Row {listed(short + 1)} has fewer fields than the header in row {header + 1}; the "
            f"first starts {rows[short[0]][0][:40]!r}. Complete it, or remove it if it is a note."
        )
    cells = cells.iloc[(body[:, None] * width + used).ravel()].reset_index(drop=True)
    grid = Grid([names[0] or "id", *names[1:]], body + 1, cells)
    _check_body(grid)
    return grid


def _header(filled: np.ndarray, is_comment: np.ndarray) -> int:
    """The first row that is not a title, a comment, or part of a narrow block above a blank row."""
    counts = filled.sum(axis=1)
    if not counts.any():
        return -1
    rows = np.flatnonzero(counts)
    width = np.sort(counts[rows])[len(rows) // 2]
    left = filled.any(axis=0).argmax()
    for row in rows.tolist():
        block = counts[row : row + 20]
        is_apart = not block.all() and 2 * block[: block.argmin()].max() <= width + 1
        is_title = counts[row] == 1 and filled[row, left]
        if counts[row] >= max(width, 2) or not (is_title or is_apart or is_comment[row]):
            return row
        if counts.max() == 1:
            return row
    return -1


def _check_names(names: list[str], row: int, is_certain: bool) -> None:
    remedy = "If the names are in another row, give its number as header_row=."
    # Row labels come with no name from pandas and R, so the first column may lack one.
    if "" in names[1:]:
        raise ValueError(
            f"Column {names.index('', 1) + 1} has values but no name in row {row}. Name it, or "
            f"look for an unquoted separator in a row of data. {remedy}"
        )
    is_data = any(re.fullmatch(r"-?\d*[.,]\d+", n) for n in names) or all(map(str.isdigit, names))
    if is_data and not is_certain:
        raise ValueError(
            f"Row {row} looks like data, not column names: {listed(names)}. Add a row of names, "
            f"or confirm this one with header_row={row}."
        )
    index = pd.Index([names[0] or "id", *names[1:]])
    if index.has_duplicates:
        repeated = listed(map(repr, index[index.duplicated()].unique()))
        raise ValueError(f"Row {row} names more than one column {repeated}. Rename them. {remedy}")


def _check_body(grid: Grid) -> None:
    width = len(grid.names)
    if width == 1:
        return
    for row in np.flatnonzero(grid.cells.iloc[1::width] == grid.names[1]):
        if grid.cells.iloc[row * width + 1 : (row + 1) * width].tolist() == grid.names[1:]:
            raise ValueError(f"Row {grid.rows[row]} repeats the column names. Remove it.")
    labels = grid.cells.iloc[::width]
    if re.fullmatch(_SUMMARY, labels.iloc[-1]) and (labels == labels.iloc[-1]).sum() == 1:
        raise ValueError(
            f"Row {grid.rows[-1]}, {labels.iloc[-1]!r}, looks like a summary of the rows above. "
            "Remove it, or rename it if it is data."
        )

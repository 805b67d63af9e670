"""Finding the table among a file's rows: its header, and the rows that hold data."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphite.core.inputs import listed
from graphite.files.cells import Grid, as_cells, as_typed, is_text, matches, trimmed

HEAD_ROWS = 100
ROW_LABELS = ("id", "(column 1)")  # the second, if a column has the first name
NO_TABLE = "It needs a row of column names, and rows of data under it."
OTHER_ROW = "If the names are in another row, give its number as header_row=."
_SUMMARY = (
    r"(?i)((grand |sub)?(total|sum)|average|avg|mean|median|sd|se|sem|std\.? ?(dev)?|min|max|count"
    r"|standard (deviation|error))s?:?"
)
_SMILES = r"(?=.*[Cc])(Cl|Br|[BCNOPSFIbcnops]|\[[^\]]+\]|[-=#()/\\.%\d]){3,}"


class Header(NamedTuple):
    """What the user has said of the column names, in `read_table`'s options."""

    row: int | None = None
    names: list[str] | None = None
    row_names: bool = False


def find_header(head: list[list[str]], given: Header, is_delimited: bool) -> tuple[int, list[str]]:
    """How many of a file's first rows lie above its data, and the columns' names."""
    filled = [[j for j, cell in enumerate(row) if cell.strip()] for row in head]
    at = _first_of_table(head, filled) if given.row is None else given.row - 1
    start = at if given.names and given.row is None else at + 1
    below = [row for row, cells in zip(head[start:], filled[start:], strict=True) if cells]
    if not below or not filled[at]:
        raise ValueError(NO_TABLE + (" Check header_row=." if given.row else ""))
    if given.names:
        return start, given.names
    names = [""] * given.row_names + as_typed(as_cells(head[at]), is_delimited).to_pylist()
    widest = max(range(at, len(head)), key=lambda row: len(head[row]))
    if any("".join(row[len(names) :]).strip() for row in below[:1]):
        is_one_short = all(len(row) == len(names) + 1 for row in below)
        remedy = "If each row starts with a name, as R writes them, pass row_names=True. "
        raise ValueError(
            f"Row {widest + 1} has more fields than the header in row {at + 1}. "
            f"{remedy * is_one_short}If the names are in that row, pass header_row={widest + 1}. "
            "Otherwise look for an unquoted separator, or give the right one as separator=."
        )
    if given.row is None and _looks_like_data(names, below):
        raise ValueError(
            f"Row {at + 1} looks like data, not column names: {listed(n[:30] for n in names)}. "
            f"Give the {len(names):,} names as names=[...], or confirm these with "
            f"header_row={at + 1}."
        )
    return start, names


def _first_of_table(head: list[list[str]], filled: list[list[int]]) -> int:
    """The first row that is not a title, a comment, or a key and its value above a blank row."""
    counts = [len(cells) for cells in filled]
    widest = max(counts, default=0)
    left = min((cells[0] for cells in filled if cells), default=0)
    for row, cells in enumerate(filled):
        if not cells:
            continue
        block = counts[row : counts.index(0, row)] if 0 in counts[row:] else [widest]
        is_comment = head[row][cells[0]].lstrip().startswith("#")
        is_note = cells == [left] or is_comment or (max(block) <= 2 < widest and cells[0] == left)
        if widest == 1 or not is_note or (len(cells) == widest and not _is_prose(head[row])):
            return row
    return len(head)


def _is_prose(row: list[str]) -> bool:
    """A comment whose commas happen to make it as wide as the table, and no list of names."""
    return row[0].startswith("# ") and len(" ".join(row).split()) > 3 * len(row)


def _looks_like_data(names: list[str], below: list[list[str]]) -> bool:
    """Whole numbers may name drugs, but not the first column; no fraction or molecule is a name."""
    if names[0].isdigit() or matches(as_cells(names), r"-?\d*[.,]\d+").any():
        return True
    return any(
        re.fullmatch(_SMILES, name)
        and any(re.fullmatch(_SMILES, "".join(row[j : j + 1]).strip()) for row in below)
        for j, name in enumerate(names)
    )


def without_blanks(grid: Grid) -> Grid:
    """The grid without its blank rows, and without the columns that have no name and no value."""
    names = grid.names + [""] * (len(grid.columns) - len(grid.names))
    columns = grid.columns + [as_cells([""] * len(grid.rows)) for _ in names[len(grid.columns) :]]
    kept = [j for j, name in enumerate(names) if name or _is_filled(columns[j]).any()]
    if kept[-1] >= len(grid.names):
        row = grid.rows[_is_filled(columns[kept[-1]]).argmax()]
        raise ValueError(
            f"Row {row} has more fields than the {len(grid.names):,} column names. Look for an "
            f"unquoted separator in it. {OTHER_ROW}"
        )
    names, columns = [names[j] for j in kept], [columns[j] for j in kept]
    grid.columns.clear()  # so that each column can be freed once it is converted
    is_blank = ~_is_filled(columns[0])
    for column in columns[1:]:
        if not is_blank.any():
            break
        is_blank[is_blank] = ~_is_filled(column.filter(is_blank))
    if is_blank.all():
        raise ValueError(NO_TABLE)
    if is_blank.any():
        has_data = pa.array(~is_blank)
        for j, column in enumerate(columns):
            columns[j] = column.filter(has_data)
    return Grid(names, grid.rows[~is_blank] if is_blank.any() else grid.rows, columns)


def _is_filled(cells: pa.Array) -> np.ndarray:
    if not is_text(cells):
        return np.asarray(cells.is_valid())
    return np.asarray(pc.not_equal(trimmed(cells), ""))


def refuse_other_rows(grid: Grid) -> None:
    """A repeated header, a summary or a footnote would be taken for one more unit."""
    if len(grid.names) == 1:
        return
    _refuse_header(grid)
    if is_text(grid.columns[0]):
        _refuse_summary(grid)
        _refuse_footnote(grid)


def _refuse_header(grid: Grid) -> None:
    is_header = np.ones(len(grid.rows), bool)
    # The first cell may differ, unless names such as 0 and 1 could as well be a row's values.
    first = 0 if all(name.isdigit() for name in grid.names[1:]) else 1
    for name, column in zip(grid.names[first:][::-1], grid.columns[first:][::-1], strict=True):
        cells = column if is_header.all() else column.filter(is_header)
        if is_text(cells):
            is_header[is_header] = np.asarray(pc.equal(trimmed(cells), name))
        else:  # a drug's id may be a number
            is_header[is_header] = cells.to_numpy() == pd.to_numeric(name, errors="coerce")
        if not is_header.any():
            return
    raise ValueError(f"Row {grid.rows[is_header][0]} repeats the column names. Remove it.")


def _refuse_summary(grid: Grid) -> None:
    labels = trimmed(grid.columns[0][-HEAD_ROWS:])
    is_summary = matches(labels, _SUMMARY)
    count = int(np.logical_and.accumulate(is_summary[::-1]).sum())
    words = labels[len(labels) - count :].to_pylist()
    # Alone, SE is as likely a country and MAX a gene. A word that recurs is a label.
    is_doubtful = len(words) == 1 and words[0] in ("SD", "SE", "MAX", "Max", "MIN", "Min")
    if words and not is_doubtful and labels.to_pylist().count(words[0]) == 1:
        raise ValueError(
            f"Row {grid.rows[-count]}, {words[0]!r}, looks like a summary of the rows above. "
            "Remove it and any below it, or rename it if it is data."
        )


def _refuse_footnote(grid: Grid) -> None:
    """Words below the only blank rows, with nothing beside them."""
    has_blank = grid.rows[-1] - grid.rows[0] >= len(grid.rows)
    if not has_blank or len(breaks := np.flatnonzero(np.diff(grid.rows) > 1)) != 1:
        return
    first, *others = (column[breaks[0] + 1 :] for column in grid.columns)
    if " " in (note := first[0].as_py().strip()) and not any(_is_filled(c).any() for c in others):
        raise ValueError(
            f"Row {grid.rows[breaks[0] + 1]}, {note[:40]!r}, looks like a note under the table. "
            "Remove it and any below it or, if it is data, the blank row above it."
        )


def distinct_names(names: list[str]) -> tuple[list[str], dict[str, str]]:
    """A different name for each column, and what is wrong with using those that had none."""
    if not names[0]:  # pandas and R give row labels none
        is_taken = "id" in map(str.casefold, names)
        names = [ROW_LABELS[is_taken], *names[1:]]
    counts, seen = Counter(names), set()
    distinct, problems = [], {}
    for j, name in enumerate(names, 1):
        distinct.append(name if name and name not in seen else f"{name} (column {j})".strip())
        seen.add(name)
        if not name:
            problems[distinct[-1]] = f"Column {j} has values but no name. Name it. {OTHER_ROW}"
        elif counts[name] > 1:
            problems[distinct[-1]] = f"There is more than one column {name!r}. Rename them."
    return distinct, problems

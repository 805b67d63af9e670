"""One table from a CSV, TSV, xlsx or Parquet file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graphite.core.inputs import check_size, listed
from graphite.files.cells import MAX_BYTES, MAX_CELLS, sheet_rows, text_rows
from graphite.files.layout import find_table, loose, trimmed
from graphite.files.values import one_spelling, typed_columns, without_marks

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")


def read_table(
    path: str | Path,
    *,
    columns: str | Iterable[str] = (),
    text: str | int | Iterable[str | int] | Callable[[list[str]], list[str]] = (),
    missing: str | float | Iterable[str | float] = (),
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    header_row: int | None = None,
    sheet: str | None = None,
    ignore_case: bool = False,
    numbered: bool = False,
) -> pd.DataFrame:
    """Every column of a file, as numbers, booleans or text. What is ambiguous is a ValueError.

    columns: names that must be there. They match in any letter case, and come back as given here.
    text: columns, by name or position, to keep as typed, such as ids and SMILES; or a function
        that picks them from the list of names.
    missing: further marks for no value. NA, N/A, NaN and null count already, but not among ids.
    separator, decimal, header_row (from 1), sheet: needed only where the file leaves a doubt.
    thousands: the mark between groups of digits, which is never guessed.
    ignore_case: read labels such as Male and male as one, in place of asking.
    numbered: index the rows by their numbers in the file, so that later errors point to them.
    """
    if separator is not None and len(separator) != 1:
        raise ValueError(f"separator must be one character, such as ';', not {separator!r}.")
    path = Path(path).expanduser()
    suffix = checked_suffix(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    with blaming(path):
        check_size(path.stat().st_size, MAX_BYTES, "bytes")
        if suffix == ".parquet":
            table = _read_parquet(path)
            kept = _found(table.columns, text)
            for name in kept:
                table[name] = _as_labels(table[name])
        else:
            if suffix == ".xlsx":
                rows = sheet_rows(path, sheet, decimal or ("," if thousands == "." else "."))
            else:
                rows, separator = text_rows(path, separator, encoding)
            grid = find_table(rows, header_row, escaped=suffix != ".xlsx")
            del rows
            expects_points = suffix == ".xlsx" or separator == ","
            kept = _found(grid.names, text)
            table = typed_columns(grid, kept, several(missing), decimal, thousands, expects_points)
            table.index = pd.Index(grid.rows)
        table = without_marks(table, several(missing), kept)
        for name in table.select_dtypes("str").columns.difference(kept):
            table[name] = one_spelling(table[name], ignore_case)
        wanted = [name for name in several(columns) + several(text) if isinstance(name, str)]
        table = table.rename(columns=dict(zip(_found(table.columns, wanted), wanted, strict=True)))
    return table if numbered else table.reset_index(drop=True)


def find_column(names: Iterable[str], wanted: str) -> str:
    """The one of `names` (or of a table's columns) that is `wanted`, but for case and spacing."""
    names = list(names)
    matches = [wanted] if wanted in names else [n for n in names if loose(n) == loose(wanted)]
    if len(matches) != 1:
        problem = "More than one column could be" if matches else "There is no column"
        nearest = sorted(names, key=lambda n: -SequenceMatcher(a=loose(n), b=loose(wanted)).ratio())
        raise ValueError(
            f"{problem} {wanted!r}. Choose among {listed(map(repr, matches or nearest), 20)}."
        )
    return matches[0]


def checked_suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"{path.name} must be one of these kinds of file: {listed(SUFFIXES)}.")
    return path.suffix.lower()


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def several(values: Any) -> list[Any]:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def _found(names: Iterable[str], wanted: Any) -> list[str]:
    names = list(names)
    wanted = wanted(names) if callable(wanted) else wanted
    return [names[w] if isinstance(w, int) else find_column(names, w) for w in several(wanted)]


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        about = pq.read_metadata(path)
        check_size(about.num_rows * about.num_columns, MAX_CELLS, "cells")
        groups = map(about.row_group, range(about.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), MAX_BYTES, "unpacked bytes")
        table = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"It is not a Parquet file, or it is damaged ({error}).") from None
    # An index of unnamed integers is only what was left of the row numbers after a filter.
    if table.index.names != [None] or table.index.dtype.kind != "i":
        table = table.reset_index(names="id" if table.index.names == [None] else None)
    table = table.rename(columns=lambda name: str(name).strip())
    if table.empty or table.columns.has_duplicates:
        raise ValueError("It needs rows of data, and a different name for each column.")
    for name in table.select_dtypes("str"):
        table[name] = _as_labels(table[name])
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _as_labels(column: pd.Series) -> pd.Series:
    """Text, in which the id 7 is 7 even if a gap in its column made it 7.0."""
    labels = trimmed(column.convert_dtypes().astype("string").astype("str"))
    return labels.mask(labels == "")

"""One table, from a file or from memory. Libraries parse it; only the columns in use are judged."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from graphite.core.inputs import as_pandas, check_size, listed
from graphite.files.cells import Numeric
from graphite.files.columns import Chosen, Use, find_use, typed
from graphite.files.delimited import Dialect, find_dialect, read_cells
from graphite.files.frames import tidied, turned, with_ids
from graphite.files.labels import Marks
from graphite.files.layout import Header, without_blanks
from graphite.files.limits import MAX_BYTES
from graphite.files.names import several
from graphite.files.r_data import R_FILES, read_r
from graphite.files.sheets import read_sheet
from graphite.files.stored import STATISTICS, read_parquet, read_statistics
from graphite.files.structures import read_sdf, read_smi
from graphite.files.text import UTF8
from graphite.files.values import Style, find_numeric

type Source = str | PathLike[str] | pd.DataFrame
DELIMITED = (".csv", ".tsv", ".txt", ".tab", ".gct")
PACKABLE = (*DELIMITED, ".sdf", ".smi")
SUFFIXES = (*PACKABLE, ".xlsx", ".parquet", *STATISTICS, *R_FILES)


def read_table(
    path: Source,
    *,
    columns: Chosen = (),
    text: Chosen = (),
    ignore: str | Iterable[str] = (),
    missing: str | float | Iterable[str | float] = (),
    bounds: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    names: Iterable[str] | None = None,
    row_names: bool = False,
    transpose: bool | str = False,
    sheet: str | None = None,
    ignore_case: bool = False,
    numbered: bool = False,
) -> pd.DataFrame:
    """Every column of a file or a DataFrame, as numbers, booleans or text.

    columns: the names in use. They match in any letter case, and come back as given here. A doubt
        in one of them is a ValueError; any other column with a doubt stays text. By default all
        are in use.
    text: columns, by name or position, to keep as typed, such as ids and SMILES. Like `columns`,
        it may be a function that picks them from the list of names.
    ignore: columns to leave out, if they are there.
    missing: further marks for no value. NA, N/A, NaN and null count already, but not among ids.
    bounds: allow values such as >10. Their column comes back as text that `GraphGP.fit` takes.
    separator, decimal, header_row (from 1), sheet: needed only where the file leaves a doubt.
    encoding: by default UTF-8, or the one that a Stata, SAS or SPSS file states.
    thousands: the mark between groups of digits, which is never guessed.
    names: the columns' names, for a file that has none.
    row_names: each row starts with a name that the header does not list, as R writes them.
    transpose: make each row a column, named by the first column or by the one named here.
    ignore_case: read labels such as Male and male as one, in place of asking.
    numbered: index the rows by their numbers in the file, so that later errors point to them.
    """
    _check_options(separator, decimal, thousands, header_row)
    decimal = decimal or {".": ",", ",": "."}.get(thousands or "")
    marks, header = Marks.of(missing), Header(header_row, several(names) or None, row_names)
    style = Style(marks, decimal, thousands, bounds)
    source = Path(path).expanduser() if isinstance(path, str | PathLike) else as_pandas(path)
    kind = _kind(source)
    use = partial(find_use, columns=columns, text=text, ignore=ignore, ignore_case=ignore_case)
    key = transpose if isinstance(transpose, str) else 0
    as_stored = partial(use, columns=(), text=key) if transpose else use
    with blaming(source):
        if kind in DELIMITED:
            dialect = find_dialect(source, separator, encoding or UTF8, header)
            table = _from_text(dialect, as_stored, style)
        elif kind == ".xlsx":
            grid = without_blanks(read_sheet(source, sheet, decimal or ".", header))
            table = typed(grid, as_stored(grid.names), style)
        else:
            table = with_ids(_stored(source, kind, sheet, encoding, marks), is_path(source))
            table = tidied(table, as_stored(list(table.columns)), marks)
        if transpose:
            table = turned(table, key, bounds)
            table = tidied(table, use(list(table.columns)), marks)
    return table if numbered else table.set_axis(pd.RangeIndex(len(table)))


TABLE_OPTIONS = tuple(signature(read_table).parameters)[1:]


def _from_text(dialect: Dialect, use: Callable[[list[str]], Use], style: Style) -> pd.DataFrame:
    numeric = Numeric()
    if not style.thousands and all(dialect.names[1:]):
        first = use(dialect.names)
        text = first.positions(first.text | first.left_out)
        numeric = find_numeric(
            dialect.top, dialect.width, text, first.positions(first.judged), style
        )
    grid = without_blanks(read_cells(dialect, numeric))
    style = style._replace(decimal=style.decimal or numeric.mark, separator=dialect.separator)
    return typed(grid, use(grid.names), style)


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def source_name(source: Any, otherwise: str = "a DataFrame") -> str:
    """A file's name without its folders."""
    return Path(source).name if is_path(source) else otherwise


@contextmanager
def blaming(source: Any, otherwise: str = "") -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except ValueError as error:
        name = source_name(source, otherwise)
        raise ValueError(f"{name}: {error}" if name else str(error)) from None


def _check_options(
    separator: str | None, decimal: str | None, thousands: str | None, header_row: int | None
) -> None:
    if separator is not None and not (len(separator) == 1 and separator.isascii()):
        raise ValueError(f"separator must be one character, such as ';', not {separator!r}.")
    if decimal not in (None, ".", ",") or (decimal and decimal == thousands):
        raise ValueError("decimal must be '.' or ',', and must differ from thousands.")
    if header_row is not None and not (isinstance(header_row, int) and header_row > 0):
        raise ValueError("header_row counts from 1. For a file with no header, give names=.")


def _kind(source: Any) -> str:
    """The suffix that tells a file's format, or nothing for a table in memory."""
    if isinstance(source, pd.DataFrame):
        return ""
    if not isinstance(source, Path):
        raise TypeError(f"Give a file's path or a DataFrame, not a {type(source).__name__}.")
    is_packed = source.suffix.lower() == ".gz"
    kind = (source.with_suffix("") if is_packed else source).suffix.lower()
    if kind not in (PACKABLE if is_packed else SUFFIXES):
        raise ValueError(
            f"{source.name} must be one of these kinds of file: {listed(SUFFIXES, 30)}. Text may "
            "be packed, as in .csv.gz. Rename it if it is text, or save it as one of them."
        )
    if not source.is_file():
        raise FileNotFoundError(f"There is no file {source}. Check its name and folder.")
    with blaming(source):
        check_size(source.stat().st_size, MAX_BYTES, "bytes")
    return kind


def _stored(
    source: Any, kind: str, sheet: str | None, encoding: str | None, marks: Marks
) -> pd.DataFrame:
    if kind in STATISTICS:
        return read_statistics(source, encoding, marks)
    if kind in R_FILES:
        return read_r(source, sheet, encoding or UTF8)
    if kind == ".smi":
        return read_smi(source, encoding or UTF8)
    return {".parquet": read_parquet, ".sdf": read_sdf, "": pd.DataFrame}[kind](source)

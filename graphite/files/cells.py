"""The rows of a text file or a worksheet, as lists of text, before any is taken for a number."""

import csv
import re
from collections import Counter
from contextlib import closing
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from openpyxl import load_workbook

from graphite.core.inputs import check_size, listed

MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000
# In order of preference, since a comma may also be a decimal mark.
SEPARATORS = "\t;|,"


def text_rows(path: Path, separator: str | None, encoding: str) -> tuple[list[list[str]], str]:
    """The rows of a delimited file, and its separator."""
    advice = "Save it as UTF-8, or name its encoding, as in encoding='cp1252' or encoding='utf-16'."
    try:
        text = path.read_text(encoding=encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"It cannot be read as {encoding} text ({error}). {advice}") from None
    if "\0" in text:
        raise ValueError(f"It holds zero bytes, so it is not {encoding} text. {advice}")
    separator = separator or _separator(text[:2_000_000])
    check_size(text.count(separator) + text.count("\n"), MAX_CELLS, "cells")
    rows: list[list[str]] = []
    # Strict parsing catches a quote left open, but would also refuse a space after a closed one.
    text = re.sub(
        rf'" +(?={re.escape(separator)}|$)(?=[^"\n]*(?:"[^"\n]*"[^"\n]*)*$)', '"', text, flags=re.M
    )
    try:
        rows.extend(
            csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        )
    except csv.Error as error:
        raise ValueError(f"Row {len(rows) + 1} has a stray quote ({error}). Correct it.") from None
    return rows, separator


def _separator(sample: str) -> str:
    """The separator that gives the most lines the same number of fields."""
    lines = [re.sub(r'"[^"]*"', "", line) for line in islice(StringIO(sample), 200)]

    def agreeing_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line.strip(" \n"))
        return max(counts.values(), default=0)

    return max(SEPARATORS, key=agreeing_lines) if any(map(agreeing_lines, SEPARATORS)) else ","


def sheet_rows(path: Path, sheet: str | None, decimal: str) -> list[list[str]]:
    """The rows of a worksheet. A formula gives the value that the spreadsheet last saved for it."""
    try:
        with ZipFile(path) as archive:
            check_size(sum(f.file_size for f in archive.infolist()), MAX_BYTES, "unpacked bytes")
        rows = _sheet_cells(path, sheet, saved_values=False)
        formulas = [cell for row in rows for cell in row if cell.data_type == "f"]
        if formulas:
            rows = _sheet_cells(path, sheet, saved_values=True)
    except (BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise ValueError(f"It is not an xlsx workbook, or it is damaged ({error}).") from None
    for formula in formulas:
        saved = rows[formula.row - 1][formula.column - 1]
        if saved.value is None and saved.data_type != "str":
            raise ValueError(
                f"Cell {formula.coordinate} is the formula {formula.value}, with no saved value. "
                "Open and save the workbook in a spreadsheet program, or store the cell as text."
            )
    width = max(map(len, rows), default=0)
    check_size(width * len(rows), MAX_CELLS, "cells")
    return [[_shown(cell, decimal) for cell in row] + [""] * (width - len(row)) for row in rows]


def _sheet_cells(path: Path, sheet: str | None, saved_values: bool) -> list[tuple[Any, ...]]:
    with closing(load_workbook(path, read_only=True, data_only=saved_values)) as book:
        for page in book.worksheets:
            page.reset_dimensions()  # some programs record a wrong size, which would cut rows off
        names = [
            page.title
            for page in book.worksheets
            if page.title == sheet
            or (page.sheet_state == "visible" and any(any(row) for row in page.values))
        ]
        if sheet not in names and (sheet is not None or len(names) > 1):
            raise ValueError(f"Its sheets are {listed(map(repr, names))}. Choose one with sheet=.")
        rows, size = [], 0
        for row in book[sheet or names[0]].rows if names else ():
            rows.append(row)
            size += len(row)
            check_size(size, MAX_CELLS, "cells")
        return rows


def _shown(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if value % 1 == 0 and abs(value) < 1e15:
        # The format 000 is how a spreadsheet keeps the id 007.
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 1
        return f"{int(value):0{digits}d}"
    return repr(float(value)).replace(".", decimal)

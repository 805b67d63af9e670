"""The cells of a worksheet as text, to be judged like those of a CSV file. openpyxl parses it.

pandas.read_excel would hide three misreads: it gives a gap for #DIV/0! and for a formula with no
saved value, and 7 for an id that the sheet shows as 007.
"""

from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from openpyxl import load_workbook

from graphite.core.inputs import check_size
from graphite.files.cells import Grid, as_cells
from graphite.files.layout import HEAD_ROWS, Header, find_header
from graphite.files.limits import MAX_CELLS, MAX_SHEET_BYTES
from graphite.files.names import choose_sheet

UNSAVED = "a formula with no saved value: "


def read_sheet(path: Path, sheet: str | None, decimal: str, header: Header) -> Grid:
    """A formula gives the value that the spreadsheet last saved for it."""
    try:
        with ZipFile(path) as archive:
            unpacked = sum(file.file_size for file in archive.infolist())
        check_size(unpacked, MAX_SHEET_BYTES, "unpacked bytes")
        rows = _rows(path, sheet, decimal, saved_values=False)
        if any(cell.startswith(UNSAVED) for row in rows for cell in row if cell):
            saved = _rows(path, sheet, decimal, saved_values=True)
            rows = [
                [old if new is None else new for old, new in zip(*pair, strict=True)]
                for pair in zip(rows, saved, strict=True)
            ]
    except (BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise ValueError(f"It is not an xlsx workbook, or it is damaged ({error}).") from None
    width = max(map(len, rows), default=0)
    check_size(width * len(rows), MAX_CELLS, "cells")
    texts = [[cell or "" for cell in row] + [""] * (width - len(row)) for row in rows]
    start, names = find_header(texts[: HEAD_ROWS + (header.row or 0)], header, is_delimited=False)
    columns = [as_cells(column) for column in zip(*texts[start:], strict=True)]
    return Grid(names, np.arange(start, len(rows)) + 1, columns)


def _rows(
    path: Path, sheet: str | None, decimal: str, saved_values: bool
) -> list[list[str | None]]:
    with closing(load_workbook(path, read_only=True, data_only=saved_values)) as book:
        for page in book.worksheets:
            page.reset_dimensions()  # some programs record a wrong size, which would cut rows off
        names = [
            page.title
            for page in book.worksheets
            if page.title == sheet
            or (page.sheet_state == "visible" and any(any(row) for row in page.values))
        ]
        rows, size = [], 0
        for row in book[choose_sheet(names, sheet, "sheets")].rows:
            size += len(row)
            check_size(size, MAX_CELLS, "cells")
            rows.append([_shown(cell, decimal) for cell in row])
        return rows


def _shown(cell: Any, decimal: str) -> str | None:
    value = cell.value
    if cell.data_type == "f":
        return f"{UNSAVED}{value}"
    if value is None:
        return "" if cell.data_type == "str" else None  # a formula may well give an empty text
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if value % 1 == 0 and abs(value) < 1e15:
        # The format 000 is how a spreadsheet keeps the id 007.
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 1
        return f"{int(value):0{digits}d}"
    return repr(float(value)).replace(".", decimal)

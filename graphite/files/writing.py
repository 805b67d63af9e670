"""One table to a CSV, TSV, xlsx or Parquet file, with its text safe to open in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl.utils.exceptions import IllegalCharacterError

from graphite.core.atomic import replacing
from graphite.core.inputs import listed
from graphite.files.cells import FORMULA_START
from graphite.files.names import several
from graphite.files.reading import is_path

WRITTEN = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384


def write_table(
    table: pd.DataFrame, path: str | Path, *, inputs: Iterable[str | Path] | str | Path = ()
) -> Path:
    """Write the whole file or none of it, and never over one of `inputs`.

    The index is written if it has a name or holds text. In CSV and TSV, text that a spreadsheet
    would run as a formula gets a leading apostrophe, which `read_table` takes off again.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in WRITTEN:
        raise ValueError(f"{path.name} must be one of these kinds of file: {listed(WRITTEN)}.")
    refuse_overwriting(path, inputs)
    if table.index.names != [None] or table.index.dtype.kind != "i":
        table = table.reset_index()
    table = table.rename(columns=str)
    with replacing(path) as scratch:
        if suffix == ".parquet":
            table.to_parquet(scratch, index=False)
        elif suffix == ".xlsx":
            _write_sheet(table, scratch)
        else:
            # The byte-order mark tells Excel that the file is UTF-8.
            _escaped(table).to_csv(
                scratch, sep="," if suffix == ".csv" else "\t", index=False, encoding="utf-8-sig"
            )
    return path


def refuse_overwriting(path: str | Path, inputs: Iterable[str | Path] | str | Path) -> None:
    """Refuse an output that is one of the inputs, under any spelling or link."""
    target = Path(path).expanduser().resolve()
    for given in filter(is_path, [inputs] if isinstance(inputs, pd.DataFrame) else several(inputs)):
        source = Path(given).expanduser().resolve()
        if target == source or (target.exists() and source.exists() and target.samefile(source)):
            raise ValueError(f"Writing {path} would overwrite an input. Choose another output.")


def _escaped(table: pd.DataFrame) -> pd.DataFrame:
    def escape(value: Any) -> Any:
        is_formula = isinstance(value, str) and re.match(FORMULA_START, value.lstrip())
        return f"'{value.lstrip()}" if is_formula else value

    table = table.rename(columns=escape)
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(j, table.iloc[:, j].astype(object).map(escape))
    return table


def _write_sheet(table: pd.DataFrame, path: Path) -> None:
    if len(table) > SHEET_ROWS or table.shape[1] > SHEET_COLUMNS:
        raise ValueError(
            f"A worksheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, and this table "
            f"has {len(table):,} of {table.shape[1]:,}. Write it as .csv or .parquet."
        )
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        try:
            table.to_excel(writer, index=False)
        except IllegalCharacterError as error:
            raise ValueError(f"{str(error)!r} Remove its control characters.") from None
        for row in writer.book.active:
            for cell in row:
                if cell.data_type in "fe":  # text that openpyxl took for a formula or an error code
                    cell.data_type, cell.quotePrefix = "s", True

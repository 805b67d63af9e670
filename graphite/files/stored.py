"""Files that store each column's type: Parquet, Stata, SAS, SPSS and R."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graphite.core.inputs import check_size
from graphite.files.labels import Marks
from graphite.files.limits import MAX_BYTES, MAX_CELLS
from graphite.files.sheets import choose_sheet

STATISTICS = {
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
    ".sav": "sav",
    ".zsav": "sav",
}
R_FILES = (".rda", ".rdata", ".rds")


def read_parquet(path: Path) -> pd.DataFrame:
    try:
        about = pq.read_metadata(path)
        check_size(about.num_rows * about.num_columns, MAX_CELLS, "cells")
        groups = map(about.row_group, range(about.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), MAX_BYTES, "unpacked bytes")
        return pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"It is not a Parquet file, or it is damaged ({error}).") from None


def read_statistics(path: Path, encoding: str, marks: Marks) -> pd.DataFrame:
    """A Stata, SAS or SPSS file. Codes that all have labels become categories of those labels."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{STATISTICS[path.suffix.lower()]}")
    # These files name their own encoding, but old ones may name none, or the wrong one.
    options = {} if encoding == "utf-8" else {"encoding": encoding}
    try:
        about = read(path, metadataonly=True, **options)[1]
        check_size((about.number_rows or 0) * about.number_columns, MAX_CELLS, "cells")
        table, about = read(path, dates_as_pandas_datetime=True, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ValueError(
            f"It is not a {path.suffix} file, or it is damaged ({error}). If its text is at "
            "fault, name the encoding, as in encoding='cp1252'."
        ) from None
    check_size(table.size, MAX_CELLS, "cells")  # a SAS transport file does not state its rows
    for name, labels in about.variable_value_labels.items():
        codes = table[name].mask(table[name].isin(marks.numbers))
        if codes.dropna().isin(list(labels)).all():
            levels = dict.fromkeys(labels[code] for code in sorted(codes.dropna().unique()))
            table[name] = _factor(pd.Categorical(codes.map(labels), list(levels)))
    return table


def read_r(path: Path, sheet: str | None, encoding: str) -> pd.DataFrame:
    """A data frame or a matrix with names. Reading runs none of the file's code."""
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: _moments(days, "D"),
        "POSIXct": lambda seconds, _: _moments(seconds, "s"),
        "data.frame": lambda columns, about: rdata.conversion.dataframe_constructor(
            {name: _one_column(values) for name, values in columns.items()}, about
        ),
    }
    read = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    try:
        with warnings.catch_warnings():
            # A tibble is read as the data frame that it also is.
            warnings.filterwarnings("ignore", "Missing constructor for R class")
            saved = read(path, constructor_dict=classes, default_encoding=encoding)
    except Exception as error:  # the parser lets out whatever a damaged file leads to
        raise ValueError(
            f"It is not an R data file, or it is damaged ({error!r}). If it also holds models or "
            "functions, save the table alone with saveRDS."
        ) from None
    objects = saved if isinstance(saved, dict) else {path.stem: saved}
    tables = {
        str(name): item.to_pandas().rename_axis(index=None) if hasattr(item, "dims") else item
        for name, item in objects.items()
        if isinstance(item, pd.DataFrame) or len(getattr(item, "dims", ())) == 2
    }
    table = tables[choose_sheet(list(tables), sheet, "tables")]
    check_size(table.size, MAX_CELLS, "cells")
    for j, kind in enumerate(table.dtypes):
        if kind == "category":
            table.isetitem(j, _factor(table.iloc[:, j].array))
    return table


def _moments(counts: Any, unit: Any) -> pd.DatetimeIndex:
    """data.table stores dates as integers, whose gaps are only masked."""
    return pd.to_datetime(np.ma.filled(counts.astype(float), np.nan), unit=unit)


def _one_column(values: Any) -> Any:
    """A column may be a matrix, as from scale() or Surv(). A wider one becomes a list a row."""
    if getattr(values, "ndim", 1) < 2:
        return values
    rows = np.ma.masked_array(values).tolist()
    return pd.Series([row[0] if len(row) == 1 else row for row in rows]).array


def _factor(values: Any) -> Any:
    """A factor with the levels "0" and "1" as one with the levels 0 and 1."""
    levels = values.categories.astype("str")
    is_whole = levels.str.fullmatch(r"0|-?[1-9]\d{0,14}").all()
    return values.rename_categories(levels.astype(int)) if is_whole else values

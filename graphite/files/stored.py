"""Files that store each column's type: Parquet, Stata, SAS and SPSS."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graphite.core.inputs import check_size
from graphite.files.labels import Marks
from graphite.files.limits import MAX_BYTES, MAX_CELLS

STATISTICS = {
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
    ".sav": "sav",
    ".zsav": "sav",
}


def read_parquet(path: Path) -> pd.DataFrame:
    try:
        about = pq.read_metadata(path)
        check_size(about.num_rows * about.num_columns, MAX_CELLS, "cells")
        groups = map(about.row_group, range(about.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), MAX_BYTES, "unpacked bytes")
        return pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"It is not a Parquet file, or it is damaged ({error}).") from None


def read_statistics(path: Path, encoding: str | None, marks: Marks) -> pd.DataFrame:
    """A Stata, SAS or SPSS file. Codes that all have labels become categories of those labels."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{STATISTICS[path.suffix.lower()]}")
    try:
        about = read(path, metadataonly=True, encoding=encoding)[1]
        check_size((about.number_rows or 0) * about.number_columns, MAX_CELLS, "cells")
        table, about = read(path, dates_as_pandas_datetime=True, encoding=encoding)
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
            table[name] = whole_levels(pd.Categorical(codes.map(labels), list(levels)))
    return table


def whole_levels(values: Any) -> Any:
    """A factor with the levels "0" and "1" as one with the levels 0 and 1."""
    levels = values.categories.astype("str")
    is_whole = levels.str.fullmatch(r"0|-?[1-9]\d{0,14}").all()
    return values.rename_categories(levels.astype(int)) if is_whole else values

"""A table from an R data file. rdata parses it, and runs none of its code."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphite.core.inputs import check_size
from graphite.files.limits import MAX_CELLS
from graphite.files.names import choose_sheet
from graphite.files.stored import whole_levels

type Convert = Callable[[Any], Any]  # from a parsed object to its value
R_FILES = (".rda", ".rdata", ".rds")


def read_r(path: Path, sheet: str | None, encoding: str) -> pd.DataFrame:
    """A data frame, or a matrix with names. The file's other objects are never converted."""
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: _moments(days, "D"),
        "POSIXct": lambda seconds, _: _moments(seconds, "s"),
        "data.frame": lambda columns, about: rdata.conversion.dataframe_constructor(
            {name: _one_column(values) for name, values in columns.items()}, about
        ),
    }
    convert = partial(rdata.conversion.convert, constructor_dict=classes, default_encoding=encoding)
    with _explained():
        objects = _objects(rdata.parser.parse_file(path).object, path.stem, convert)
        tables = {name: saved for name, saved in objects.items() if _is_table(saved, convert)}
    chosen = tables[choose_sheet(list(tables), sheet, "tables")]
    with _explained():
        table = convert(chosen)
    if not isinstance(table, pd.DataFrame):
        table = table.to_pandas().rename_axis(index=None)
    check_size(table.size, MAX_CELLS, "cells")
    for j, kind in enumerate(table.dtypes):
        if kind == "category":
            table.isetitem(j, whole_levels(table.iloc[:, j].array))
    return table


@contextmanager
def _explained() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # A tibble is read as the data frame that it also is.
            warnings.filterwarnings("ignore", "Missing constructor for R class")
            yield
    except Exception as error:  # rdata lets out whatever an object that it does not know leads to
        raise ValueError(
            "It holds an object that only R can read, such as a compiled function, or a model "
            "with one inside, as from glm. In R, save the table alone: saveRDS(table, "
            f"'table.rds'). If R cannot load it either, it is damaged ({error!r})."
        ) from None


def _objects(saved: Any, name: str, convert: Convert) -> dict[str, Any]:
    """By name: the objects of a workspace or a plain list, or else the one that was saved."""
    about = _entries(saved.attributes, convert)
    if saved.info.type.name == "VEC" and list(about) == ["names"]:
        return dict(zip(map(str, convert(about["names"])), saved.value, strict=True))
    return _entries(saved, convert) or {name: saved}


def _is_table(saved: Any, convert: Convert) -> bool:
    about = _entries(saved.attributes, convert)
    if "class" in about:
        return "data.frame" in convert(about["class"])
    return "dimnames" in about and len(about["dimnames"].value) == 2


def _entries(pairs: Any, convert: Convert) -> dict[str, Any]:
    """The named objects of a pairlist, which is how R saves a workspace and attributes."""
    entries = {}
    while pairs is not None and pairs.info.type.name == "LIST" and pairs.tag is not None:
        name = convert(pairs.tag)
        entries[name], pairs = pairs.value
    return entries


def _moments(counts: Any, unit: Any) -> pd.DatetimeIndex:
    """data.table stores dates as integers, whose gaps are only masked."""
    return pd.to_datetime(np.ma.filled(counts.astype(float), np.nan), unit=unit)


def _one_column(values: Any) -> Any:
    """A column may be a matrix, as from scale() or Surv(). A wider one becomes a list a row."""
    if getattr(values, "ndim", 1) < 2:
        return values
    rows = np.ma.masked_array(values).tolist()
    return pd.Series([row[0] if len(row) == 1 else row for row in rows]).array

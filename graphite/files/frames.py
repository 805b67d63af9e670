"""Tables whose columns already have types, brought under the rules of text, or transposed."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from graphite.core.inputs import listed
from graphite.files.cells import as_cells, trimmed
from graphite.files.columns import Use
from graphite.files.labels import Labels, Marks, without_gaps
from graphite.files.names import find_columns


def with_ids(table: pd.DataFrame, is_file: bool) -> pd.DataFrame:
    """A typed table with its row labels as columns. A file's rows are numbered from 1."""
    if table.empty:
        raise ValueError("It needs columns, and rows of data.")
    rows = pd.RangeIndex(1, len(table) + 1) if is_file else table.index.to_flat_index().rename(None)
    # An index of unnamed integers is only what was left of the row numbers after a filter.
    if table.index.names != [None] or table.index.dtype.kind not in "iu":
        names = [name or "id" for name in table.index.names]
        table = table.reset_index(names=names, drop=bool(set(names) & set(table.columns)))
    names = trimmed(as_cells([str(name) for name in table.columns])).to_pylist()
    return table.set_axis(rows).set_axis(names, axis=1)


def tidied(table: pd.DataFrame, use: Use, marks: Marks) -> pd.DataFrame:
    """Typed columns under the rules of text: trimmed labels, marks as gaps, and NumPy's numbers."""
    table = table.set_axis(use.names, axis=1).drop(columns=list(use.left_out)).infer_objects()
    changed = {}
    for name, kind in table.dtypes.items():
        if name in use.text or (kind.kind == "O" and infer_dtype(table[name]) == "string"):
            changed[name] = use.as_text(_as_labels(table[name]), name, marks)
        elif isinstance(kind, pd.CategoricalDtype):
            changed[name] = _without_marked_levels(table[name], marks)
        elif kind.kind in "biuf" and (marks.numbers.size or hasattr(kind, "na_value")):
            changed[name] = _plain_numbers(table[name], marks)
    if not changed:
        return table
    parts = [table.drop(columns=list(changed)), pd.DataFrame(changed, table.index)]
    return pd.concat(parts, axis=1)[table.columns]


def _without_marked_levels(column: pd.Series, marks: Marks) -> Any:
    levels = column.cat.categories
    is_gap = without_gaps(_as_labels(levels.to_series()), marks, is_first=False).cells.is_null()
    return column.cat.remove_categories(levels[np.asarray(is_gap)]).array


def _plain_numbers(column: pd.Series, marks: Marks) -> np.ndarray:
    kind = getattr(column.dtype, "numpy_dtype", column.dtype)
    if column.hasnans:
        return marks.removed(column.to_numpy(kind if kind.kind == "f" else float, na_value=np.nan))
    return column.to_numpy(kind) if kind.kind == "b" else marks.removed(column.to_numpy(kind))


def _as_labels(column: pd.Series) -> Labels:
    """Trimmed text, in which the id 7 is 7 even if a gap in its column made it 7.0."""
    column = column.astype(object).infer_objects() if column.dtype == "category" else column
    return Labels.of(trimmed(pa.array(column.convert_dtypes().astype("string")).cast(pa.string())))


def turned(table: pd.DataFrame, key: str | int, bounds: bool) -> pd.DataFrame:
    """Rows as columns, named by the column `key`. The former names are the first column."""
    names = table.pop(find_columns(table.columns, [key])[0]).fillna("").tolist()
    words = [name for name, kind in table.dtypes.items() if kind.kind == "O"]
    if bounds:
        words = [n for n in words if not table[n].astype("str").str.match("[<>≤≥]").any()]
    if 0 < len(words) < table.shape[1] or table.empty:
        raise ValueError(
            "To be transposed it needs one column of names, and values of one kind. Leave out "
            f"those of text with ignore=[{listed(map(repr, words))}], or choose the one of names, "
            "as in transpose='gene'."
        )
    table = table.set_axis(names).T
    ids = pd.DataFrame({"": table.index}, table.index)
    return pd.concat([ids, table], axis=1).set_axis(pd.RangeIndex(1, len(table) + 1))

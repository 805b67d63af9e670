"""A table of covariates as a matrix of floats, built the same way at `fit` and at `predict`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from graphite.core.inputs import as_pandas, check_size, listed

MAX_LEVELS = 200
MAX_CELLS = 500_000_000
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"


class Schema(NamedTuple):
    """The columns seen at `fit`, and the levels of those that hold text or categories."""

    columns: list[str]
    levels: dict[str, list[str]]
    has_names: bool

    @property
    def sources(self) -> list[str]:
        """The user's column behind each column of the matrix."""
        return [column for column in self.columns for _ in self.levels.get(column, [column])]

    @property
    def names(self) -> list[str]:
        """A name for each column of the matrix."""
        levels = self.levels
        return [
            name
            for column in self.columns
            for name in (
                [f"{column}={v}" for v in levels[column]] if column in levels else [column]
            )
        ]


def learn_schema(X: Any) -> Schema:
    X = as_pandas(X)
    table = _as_table(X)
    labels = [name for name in _text_columns(table) if not holds_dates(table[name])]
    levels = {name: _levels(table[name], name) for name in labels}
    return Schema(list(table.columns), levels, isinstance(X, pd.DataFrame | pd.Series))


def as_matrix(X: Any, schema: Schema, allow_missing: bool) -> np.ndarray:
    """The (rows, features) matrix, with an indicator for each level of a text. Dates are days."""
    table = _match_columns(as_pandas(X), schema)
    sources = np.array(schema.sources)
    check_size(len(table) * len(sources), MAX_CELLS, "covariate values")
    for name in _text_columns(table):
        if name not in schema.levels:
            table[name] = _numeric(table[name], name)
    if schema.levels:
        blocks = [
            _indicators(column, name, schema.levels[name])
            if name in schema.levels
            else column.to_numpy(float, na_value=np.nan)
            for name, column in table.items()
        ]
        matrix = np.column_stack(blocks)
    else:
        matrix = np.ascontiguousarray(table.to_numpy(float, na_value=np.nan))
    bad = np.isinf(matrix) if allow_missing else ~np.isfinite(matrix)
    if bad.any():
        raise ValueError(
            f"X has {'infinite' if allow_missing else 'missing or infinite'} values in column "
            f"{listed(dict.fromkeys(sources[bad.any(axis=0)]))} (row "
            f"{listed(table.index[bad.any(axis=1)])}). Fill them in, or leave the column out."
        )
    return matrix


def in_category_order(levels: list[str], column: pd.Series) -> list[str]:
    """A column's levels, in the order of its categories if it has any."""
    if column.dtype != "category":
        return levels
    order = [name for name in column.cat.categories.astype(str).str.strip() if name in levels]
    return list(dict.fromkeys(order + levels))


def row_keys(matrix: np.ndarray, rounded: bool = False) -> np.ndarray:
    """A hash of each row. `rounded` makes it survive a cast to float32, or a spreadsheet."""
    with np.errstate(over="ignore"):
        values = matrix.astype(np.float32 if rounded else float) + 0  # -0.0 becomes 0.0
    values[np.isnan(values)] = np.nan  # of which there are many bit patterns
    return pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy().view(np.int64)


def _as_table(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise ValueError("X must be a DataFrame or a dense array of shape (rows, covariates).")
        X = pd.DataFrame(X, copy=False).add_prefix("x")
    if 0 in X.shape:
        raise ValueError(f"X needs at least one row and one column, but its shape is {X.shape}.")
    check_size(X.size, MAX_CELLS, "covariate values")
    table = X.set_axis([str(name) for name in X.columns], axis=1)
    if table.columns.has_duplicates:
        repeated = listed(table.columns[table.columns.duplicated()].unique())
        raise ValueError(f"X has more than one column named {repeated}. Rename them.")
    table = table.infer_objects()
    for name in _text_columns(table):
        if infer_dtype(table[name]) in ("decimal", "mixed-integer-float"):
            table[name] = _numeric(table[name], name)
    return table


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"]


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype("string").str.strip().replace("", pd.NA)


def _whole(labels: pd.Series) -> pd.Series:
    """The code 2.0 as 2: a gap, or a trip through a file, turns whole numbers into floats."""
    return labels.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or infer_dtype(column) in ("date", "datetime"):
        return True
    texts = _as_text(column.drop_duplicates()).dropna()
    return bool(len(texts) and texts.str.fullmatch(_ISO_DATE).all())


def _levels(column: pd.Series, name: str) -> list[str]:
    if column.dtype.kind in "mc" or infer_dtype(column) in ("time", "timedelta"):
        raise ValueError(
            f"X's column {name} holds {infer_dtype(column)} values. Convert it to numbers."
        )
    # A category's unused levels count, so that a model fitted on a subset knows them all.
    values = column.cat.categories.to_series() if column.dtype == "category" else column
    levels = pd.Series(sorted(_as_text(values).dropna().unique()), dtype=object)
    as_numbers = pd.to_numeric(levels.str.replace(",", "."), errors="coerce")
    is_number = as_numbers.notna()
    most_codes = 0 if (as_numbers % 1 > 0).any() else 10  # a few whole numbers may well be codes
    if column.dtype != "category" and is_number.sum() > max(most_codes, len(levels) / 2):
        raise ValueError(
            f"X's column {name} holds numbers as text, such as "
            f"{listed(map(repr, levels[is_number.sort_values().index[:3]]))}. Convert it with "
            "pandas.to_numeric, or with .astype('category') if they are codes."
        )
    if not 0 < len(levels) <= MAX_LEVELS:
        raise ValueError(
            f"X's column {name} has {len(levels):,} different texts; 1 to {MAX_LEVELS} can be "
            "encoded. If it is an id, move it to the index."
        )
    return levels.tolist()


def _match_columns(X: Any, schema: Schema) -> pd.DataFrame:
    if schema.has_names and isinstance(X, pd.DataFrame | pd.Series):
        table = X.to_frame() if isinstance(X, pd.Series) else X
        table = table.set_axis([str(name) for name in table.columns], axis=1)
        missing = [name for name in schema.columns if name not in table.columns]
        if missing:
            raise ValueError(f"X lacks columns that were there at fit: {listed(missing)}.")
        return _as_table(table[schema.columns])
    table = _as_table(X)
    if table.shape[1] != len(schema.columns):
        raise ValueError(f"X has {table.shape[1]} columns, but had {len(schema.columns)} at fit.")
    return table.set_axis(schema.columns, axis=1)


def _numeric(column: pd.Series, name: str) -> pd.Series:
    try:
        if holds_dates(column):
            times = pd.to_datetime(_as_text(column), format="ISO8601", utc=True)
            return (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
        return pd.to_numeric(column.astype(object))
    except (TypeError, ValueError) as error:
        raise ValueError(f"X's column {name} held numbers at fit, but now: {error}.") from None


def _indicators(column: pd.Series, name: str, levels: list[str]) -> np.ndarray:
    text = _as_text(column)
    spellings = dict(zip(_whole(pd.Series(levels)), range(len(levels)), strict=True))
    codes = pd.Index(levels).get_indexer(text)
    codes[codes < 0] = _whole(text[codes < 0]).map(spellings).fillna(-1)
    unseen = text[(codes < 0) & text.notna()]
    if len(unseen):
        raise ValueError(
            f"X's column {name} has levels not seen at fit: {listed(unseen.unique())}. "
            f"Recode them as one of {listed(levels)}."
        )
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(levels)))

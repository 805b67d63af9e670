"""Checks of the vectors that users pass. Each error names the argument, the row and the remedy."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd


def listed(items: Iterable[Any], most: int = 8) -> str:
    """The first few items, and a count of the rest."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def as_pandas(values: Any) -> Any:
    """A polars or Arrow table or column as pandas, so that its names count; the rest as it is."""
    return values.to_pandas() if hasattr(values, "to_pandas") else values


def row_labels(values: Any) -> pd.Index:
    """The index of a pandas object, or positions for anything else."""
    is_labelled = isinstance(values, pd.Series | pd.DataFrame)
    return values.index if is_labelled else pd.RangeIndex(len(values))


def check_size(size: int, limit: int, what: str) -> None:
    """Refuse a job past its limit, before anything large is allocated."""
    if size > limit:
        raise ValueError(f"{size:,} {what} is past the limit of {limit:,}. Use fewer at a time.")


def check_rows(**named: Any) -> int:
    """The common length of the arguments, which are about to be paired by position.

    Indexes that share labels must be equal. Unrelated ones, such as cell lines and drugs, carry no
    pairing that position could contradict. `fitted` stands for the rows of an earlier fit.
    """
    given = {name: values for name, values in named.items() if values is not None}
    for name, values in given.items():
        if isinstance(values, str | dict | set) or not hasattr(values, "__len__"):
            raise TypeError(f"{name} needs one value per row, not a {type(values).__name__}.")
    lengths = {name: len(values) for name, values in given.items()}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{_spoken(name)} has {length:,}" for name, length in lengths.items())
        raise ValueError(f"Every argument needs the same number of rows, but {counts}.")
    indexes = {n: v.index for n, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)}
    for (first, a), (second, b) in combinations(indexes.items(), 2):
        if _contradict(a, b):
            raise ValueError(
                f"The indexes of {_spoken(first)} and {second} differ, so their rows may not "
                f"match. Put {second} in the other's order with .loc[{_index_of(first)}], or pair "
                "by position with .to_numpy()."
            )
    if 0 in lengths.values():
        raise ValueError(f"There are no rows in {listed(lengths)}.")
    return max(lengths.values())


def _spoken(name: str) -> str:
    return "the table given to fit" if name == "fitted" else name


def _index_of(name: str) -> str:
    return "that_table.index" if name == "fitted" else f"{name}.index"


def _contradict(a: pd.Index, b: pd.Index) -> bool:
    a, b = a.to_flat_index(), b.to_flat_index()
    if (a.dtype.kind == "O") != (b.dtype.kind == "O"):
        a, b = a.astype(str), b.astype(str)  # the id 7 in one file is "7" in another
    return not a.equals(b) and bool(a.isin(b).any())


def _column(values: Any, name: str) -> pd.Series:
    values = as_pandas(values)
    if isinstance(values, pd.Categorical):
        return pd.Series(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if isinstance(values, pd.Series):
        return values
    array = np.asanyarray(values)
    if array.dtype.kind == "U":
        array = np.asarray(values, dtype=object)  # or a NaN among texts would be the text "nan"
    if array.ndim == 0 or array.shape[1:] not in [(), (1,)]:
        raise ValueError(f"{name} must be a single column, but its shape is {array.shape}.")
    return pd.Series(array.ravel(), index=row_labels(values), copy=False)


def numbers(values: Any, name: str) -> np.ndarray:
    """A vector of finite floats."""
    column = _column(values, name)
    if column.dtype.kind in "mMc":
        raise ValueError(f"{name} holds {column.dtype} values. Convert them to plain numbers.")
    array = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    bad = ~np.isfinite(array)
    if bad.any():
        rows = listed(f"row {row} ({value})" for row, value in column[bad].items())
        raise ValueError(
            f"{name} has missing, infinite or non-numeric values: {rows}. "
            "Correct them, or remove those rows from every argument."
        )
    return array


def bounded_numbers(values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Numbers, some of which may be typed as bounds, and their sides: 1 for >10, -1 for <0.1."""
    column = _column(values, name)
    if column.dtype.kind != "O":
        return numbers(column, name), np.zeros(len(column))
    mark = column.astype("str").str.extract(r"^\s*([<>≤≥])=?(.*)")
    side = mark[0].map({">": 1, "≥": 1, "<": -1, "≤": -1}).fillna(0).to_numpy(float)
    return numbers(pd.Series(np.where(side, mark[1], column), column.index), name), side


def ranks(values: Any, name: str) -> np.ndarray:
    """Numbers of which only the order matters, so an ordered category will do."""
    column = _column(values, name)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        column = column.cat.codes.where(column.notna())
    return numbers(column, name)


def binary(values: Any, name: str) -> np.ndarray:
    """A vector of 0.0 and 1.0. Other codings are never guessed."""
    column = _column(values, name)
    levels = column.dropna().unique().tolist()
    if not set(levels) <= {0, 1}:
        remedy = f"Say which value means 1, as in ({name} == {levels[-1]!r})."
        if name == "treatment" and len(levels) > 2:
            remedy = f"Name the arm to compare the others with, as in control={levels[0]!r}."
        elif name == "subset":
            remedy = "Give a mask, with True for each training unit of the subgroup."
        raise ValueError(
            f"{name} must be 0/1 or False/True, but it holds {listed(map(repr, levels))}. {remedy}"
        )
    return numbers(column, name)


def weights(values: Any, n: int) -> np.ndarray:
    """Non-negative sample weights; ones by default."""
    if values is None:
        return np.ones(n)
    array = numbers(values, "sample_weight")
    if (array < 0).any():
        rows = listed(row_labels(values)[array < 0])
        raise ValueError(f"sample_weight is negative in rows {rows}. Weights must be 0 or more.")
    if not array.any():
        raise ValueError("sample_weight is 0 in every row. Give some rows a positive weight.")
    return array


def cluster_codes(values: Any, n: int, name: str = "clusters") -> np.ndarray:
    """Each row's cluster as 0, 1, ...; by default every row is its own."""
    if values is None:
        return np.arange(n)
    return labels(values, name)[0]


def labels(values: Any, name: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's label as 0, 1, ..., and those that occur: sorted, or in a category's order."""
    column = _column(values, name)
    codes, found = pd.factorize(column, sort=True)
    if (codes < 0).any():
        rows = listed(column.index[codes < 0])
        raise ValueError(f"{name} is missing in rows {rows}. Give every row a label.")
    return codes, found

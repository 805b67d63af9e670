"""From what a library has parsed to the table that the caller asked for."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks
from pandas.api.types import infer_dtype

from graphite.core.inputs import listed
from graphite.files.cells import Cells, Grid, as_cells, as_typed, trimmed
from graphite.files.labels import Marks, as_ids, one_spelling, without_gaps
from graphite.files.layout import OTHER_ROW, distinct_names, refuse_other_rows
from graphite.files.names import find_columns, loose, several
from graphite.files.values import NumberReader, Style

Chosen = str | int | Iterable[str | int] | Callable[[list[str]], list[str]] | None
BAND_CELLS = 500_000  # how many are converted at once


class Use(NamedTuple):
    """What the caller makes of each column."""

    names: list[str]  # a different one for each, in the caller's spelling
    text: set[str]
    judged: set[str]
    left_out: set[str]
    ignore_case: bool

    def positions(self, chosen: set[str]) -> list[int]:
        return [j for j, name in enumerate(self.names) if name in chosen]

    def labels(self, cells: Cells, name: str, marks: Marks) -> Any:
        if name not in self.text:
            cells = without_gaps(cells, marks, is_first=name == self.names[0])
            if name in self.judged or self.ignore_case:
                cells = one_spelling(cells, name, self.ignore_case)
        return as_ids(cells)


def find_use(
    names: list[str], columns: Chosen, text: Chosen, ignore: Any, ignore_case: bool
) -> Use:
    ignored = set(map(loose, several(ignore)))
    distinct, problems = distinct_names(names)
    pairs = zip(distinct, names, strict=True) if ignored else ()
    left_out = {new for new, old in pairs if {loose(new), loose(old)} & ignored}
    kept = [name for name in distinct if name not in left_out]
    if not kept:
        raise ValueError("ignore leaves none of its columns.")
    try:
        asked = [several(pick(kept) if callable(pick) else pick) for pick in (columns, text)]
        used, labels = (find_columns(kept, wanted) for wanted in asked)
    except ValueError as error:
        raise ValueError(f"{error} {OTHER_ROW}" if "" in names[1:] else str(error)) from None
    judged = {*used, *labels} if used else set(kept)
    for name in filter(judged.__contains__, problems):
        raise ValueError(f"{problems[name]} If it is not needed, pass ignore={name!r}.")
    named = zip(used + labels, asked[0] + asked[1], strict=True)
    spelling = {name: given for name, given in named if isinstance(given, str)}

    def spelt(names: Iterable[str]) -> list[str]:
        return [spelling.get(name, name) for name in names]

    return Use(spelt(distinct), set(spelt(labels)), set(spelt(judged)), left_out, ignore_case)


def typed(grid: Grid, use: Use, style: Style) -> pd.DataFrame:
    """A grid's columns as numbers, booleans or text. The grid is used up."""
    refuse_other_rows(grid)
    kept = use.positions(set(use.names) - use.left_out)
    witnesses = [use.positions(use.judged - use.text), use.positions(set(use.names) - use.judged)]
    reader = NumberReader(grid._replace(names=use.names), witnesses, style)
    blocks, step = [], max(1, BAND_CELLS // len(grid.rows))
    for start in range(0, len(kept), step):
        band = kept[start : start + step]
        plain = reader.plain([j for j in band if use.names[j] not in use.text])
        numbers: dict[np.dtype, dict[int, np.ndarray]] = {}
        for place, j in enumerate(band, start):
            values = plain[j] if j in plain else _judged(j, reader, use)
            grid.columns[j] = None  # which frees its text
            if isinstance(values, np.ndarray):
                numbers.setdefault(values.dtype, {})[place] = values
            else:
                blocks.append((values, np.array([place])))
        # A block for each column would slow down everything that is done with a wide table.
        blocks += [(np.stack([*same.values()]), np.array([*same])) for same in numbers.values()]
    names = pd.Index([use.names[j] for j in kept])
    return create_dataframe_from_blocks(blocks, pd.Index(grid.rows), names)


def _judged(j: int, reader: NumberReader, use: Use) -> Any:
    name = use.names[j]
    cells = as_typed(reader.grid.columns[j], is_delimited=bool(reader.style.separator))
    try:
        reader.refuse_unsaved(j, cells)
        if name not in use.text and (values := reader.values(j, cells)) is not None:
            return values
    except ValueError as error:
        if name in use.judged:
            is_needed = len(use.judged) + len(use.left_out) < len(use.names)
            hint = "" if is_needed else " If it is not needed, leave it out with ignore=."
            raise ValueError(f"{error}{hint}") from None
    return use.labels(cells, name, reader.marks)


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
            changed[name] = use.labels(_as_text(table[name]), name, marks)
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
    is_gap = without_gaps(_as_text(levels.to_series()), marks, is_first=False).is_null()
    return column.cat.remove_categories(levels[np.asarray(is_gap)]).array


def _plain_numbers(column: pd.Series, marks: Marks) -> np.ndarray:
    kind = getattr(column.dtype, "numpy_dtype", column.dtype)
    if column.hasnans:
        return marks.removed(column.to_numpy(kind if kind.kind == "f" else float, na_value=np.nan))
    return column.to_numpy(kind) if kind.kind == "b" else marks.removed(column.to_numpy(kind))


def _as_text(column: pd.Series) -> Cells:
    """Trimmed text, in which the id 7 is 7 even if a gap in its column made it 7.0."""
    column = column.astype(object).infer_objects() if column.dtype == "category" else column
    return trimmed(pa.array(column.convert_dtypes().astype("string")).cast(pa.string()))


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

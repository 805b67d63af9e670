"""Which columns the caller uses, and a parsed grid as a table of those types."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

from graphite.files.cells import Grid, as_typed, is_text
from graphite.files.labels import Labels, Marks, as_ids, one_spelling, without_gaps
from graphite.files.layout import OTHER_ROW, distinct_names, refuse_other_rows
from graphite.files.names import find_columns, loose, several
from graphite.files.values import NumberReader, Style

type Chosen = str | int | Iterable[str | int] | Callable[[list[str]], list[str]] | None
BAND_CELLS = 500_000  # how many are converted at once
COPIED_ROWS = 50_000  # a copy this short reuses memory, and fresh memory is slow


class Use(NamedTuple):
    """What the caller makes of each column."""

    names: list[str]  # a different one for each, in the caller's spelling
    text: set[str]
    judged: set[str]
    left_out: set[str]
    ignore_case: bool

    def positions(self, chosen: set[str]) -> list[int]:
        return [j for j, name in enumerate(self.names) if name in chosen]

    def as_text(self, labels: Labels, name: str, marks: Marks) -> Any:
        if name not in self.text:
            labels = without_gaps(labels, marks, is_first=name == self.names[0])
            if name in self.judged or self.ignore_case:
                labels = one_spelling(labels, name, self.ignore_case)
        return as_ids(labels)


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
        return [spelling.get(name, name) for name in names] if spelling else list(names)

    return Use(spelt(distinct), set(spelt(labels)), set(spelt(judged)), left_out, ignore_case)


def typed(grid: Grid, use: Use, style: Style) -> pd.DataFrame:
    """A grid's columns as numbers, booleans or text. The grid is used up."""
    refuse_other_rows(grid)
    kept = use.positions(set(use.names) - use.left_out)
    witnesses = [use.positions(use.judged - use.text), use.positions(set(use.names) - use.judged)]
    reader = NumberReader(grid._replace(names=use.names), witnesses, style)
    texts = [j for j in kept if is_text(grid.columns[j])]
    parsed: dict[type, list[int]] = {}
    for j in kept:
        if not is_text(grid.columns[j]):
            parsed.setdefault(_number_type(grid.columns[j], style.marks), []).append(j)
    blocks = [(_numbers(grid, same, kind, style.marks), same) for kind, same in parsed.items()]
    step = max(1, BAND_CELLS // len(grid.rows))
    for start in range(0, len(texts), step):
        blocks += _blocks(texts[start : start + step], reader, use)
    places = np.array(kept).searchsorted
    return create_dataframe_from_blocks(
        [(values, places(columns)) for values, columns in blocks],
        pd.Index(grid.rows, copy=False),
        pd.Index([use.names[j] for j in kept]),
    )


def _number_type(column: Any, marks: Marks) -> type:
    """Whole numbers stay whole if they have no gap."""
    if column.type == pa.float64() or column.null_count:
        return float
    return float if marks.numbers.size and np.isin(column, marks.numbers).any() else np.int64


def _numbers(grid: Grid, parsed: list[int], kind: type, marks: Marks) -> np.ndarray:
    """The columns that the parser has read as numbers, as the rows of one array."""
    block: np.ndarray = np.empty((len(parsed), len(grid.rows)), kind)
    for row, j in zip(block, parsed, strict=True):
        for start in range(0, len(row), COPIED_ROWS):
            part = slice(start, start + COPIED_ROWS)
            row[part] = marks.removed(grid.columns[j][part].to_numpy())
        grid.columns[j] = None  # which frees it
    return block


def _blocks(band: list[int], reader: NumberReader, use: Use) -> list[tuple[Any, list[int]]]:
    """Values, and their columns. A block for each would slow all that is done with a wide table."""
    plain = reader.plain([j for j in band if use.names[j] not in use.text])
    numbers: dict[np.dtype, dict[int, np.ndarray]] = {}
    blocks = []
    for j in band:
        values = plain[j] if j in plain else _judged(j, reader, use)
        reader.grid.columns[j] = None  # which frees its text
        if isinstance(values, np.ndarray):
            numbers.setdefault(values.dtype, {})[j] = values
        else:
            blocks.append((values, [j]))
    return blocks + [(np.stack([*same.values()]), [*same]) for same in numbers.values()]


def _judged(j: int, reader: NumberReader, use: Use) -> Any:
    name = use.names[j]
    labels = Labels.of(as_typed(reader.grid.columns[j], is_delimited=bool(reader.style.separator)))
    try:
        reader.refuse_unsaved(j, labels.cells)
        if name not in use.text and (values := reader.values(j, labels)) is not None:
            return values
    except ValueError as error:
        if name in use.judged:
            is_needed = len(use.judged) + len(use.left_out) < len(use.names)
            hint = "" if is_needed else " If it is not needed, leave it out with ignore=."
            raise ValueError(f"{error}{hint}") from None
    return use.as_text(labels, name, reader.marks)

"""Which columns the caller uses, and a parsed grid as a table of those types."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from graphite.files.cells import Cells, Grid, as_typed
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

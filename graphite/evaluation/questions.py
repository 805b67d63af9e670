"""A tree's splits as questions about the user's own columns, in words that are exactly true."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from graphite.core.covariates import Schema, in_category_order
from graphite.core.inputs import as_pandas
from graphite.evaluation.tree_search import orderings_of_levels, orderings_of_numbers


class Question(NamedTuple):
    """Is the column at most `threshold`, or, if it holds text, one of `levels`?"""

    column: str
    threshold: float
    levels: list[str]
    gaps_say_yes: bool
    yes: str
    no: str

    @property
    def answers(self) -> tuple[str, str]:
        return self.yes, self.no

    def ask(self, matrix: np.ndarray, schema: Schema) -> np.ndarray:
        block = _blocks(matrix, schema)[self.column]
        if self.column in schema.levels:
            is_yes = block @ np.isin(schema.levels[self.column], self.levels) > 0
        else:
            is_yes = block[:, 0] <= self.threshold
        return np.where(np.isnan(block[:, 0]), self.gaps_say_yes, is_yes)


class Column(NamedTuple):
    """A column of the training units. For text, `values` holds positions in `levels`."""

    name: str
    kind: str  # "numbers", "dates", "flags", "levels" or "ordered levels"
    values: np.ndarray
    levels: list[str]

    def encode(self, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's code, and the orderings of the codes in which the search may cut."""
        codes, distinct = pd.factorize(self.values, sort=True)
        has_gaps = bool(codes.min() < 0)
        codes[codes < 0] = len(distinct)
        if self.kind == "levels":
            return codes, orderings_of_levels(codes, rewards)
        return codes, orderings_of_numbers(len(distinct) + has_gaps, has_gaps)

    def question(self, rows: np.ndarray, is_left: np.ndarray) -> tuple[Question, np.ndarray]:
        """The question that splits these rows so, and which of them say yes.

        A gap or a level that none of them has goes with the larger side.
        """
        values = self.values[rows]
        is_gap = np.isnan(values)
        is_yes = is_left == is_left[np.nanargmin(values)]
        yes, no = values[is_yes & ~is_gap], values[~is_yes & ~is_gap]
        yes_is_larger = 2 * is_yes.sum() >= len(rows)
        gaps_say_yes = bool(is_yes[is_gap][0] if is_gap.any() else yes_is_larger)
        if not len(no):
            texts = f"{self.name} is known", f"{self.name} is missing"
            return Question(self.name, np.inf, self.levels, False, *texts), is_yes

        threshold, place = _roundest(yes.max(), no.min()), np.arange(len(self.levels))
        inside = place <= threshold
        if self.kind == "levels":
            inside = ~np.isin(place, no) if yes_is_larger else np.isin(place, yes)
        words = self._words(threshold, inside)
        if np.isnan(self.values).any():
            words[not gaps_say_yes] += " or missing"
        levels = [self.levels[k] for k in place[inside]]
        return Question(self.name, threshold, levels, gaps_say_yes, *words), is_yes

    def _words(self, threshold: float, inside: np.ndarray) -> list[str]:
        if self.levels:
            sets = [np.array(self.levels)[side] for side in (inside, ~inside)]
            return [
                f"{self.name} is {names[0]}"
                if len(names) == 1
                else f"{self.name} in {{{', '.join(names)}}}"
                for names in sets
            ]
        if self.kind == "flags":
            return [f"{self.name} is False", f"{self.name} is True"]
        shown = repr(threshold).removesuffix(".0")
        if self.kind == "dates":
            shown = str(pd.Timestamp(round(threshold * 86_400e6), unit="us"))
        shown = shown.removesuffix(" 00:00:00")
        return [f"{self.name} ≤ {shown}", f"{self.name} > {shown}"]


def columns_of(matrix: np.ndarray, schema: Schema, X: Any) -> list[Column]:
    """The columns behind a matrix of covariates. `X` tells what their numbers stand for."""
    columns, table = [], pd.DataFrame(as_pandas(X))
    for (name, block), (_, given) in zip(
        _blocks(matrix, schema).items(), table.items(), strict=True
    ):
        levels = schema.levels.get(name)
        if levels is None:
            columns.append(Column(name, _kind(given), block[:, 0], []))
        elif given.dtype == "category" and given.cat.ordered:
            order = in_category_order(levels, given)
            values = block @ pd.Index(order).get_indexer(levels)
            columns.append(Column(name, "ordered levels", values, order))
        else:
            columns.append(Column(name, "levels", block @ np.arange(len(levels)), levels))
    return columns


def _kind(column: pd.Series) -> str:
    """For a column that the schema reads as numbers. Such text can only be dates."""
    found = infer_dtype(column)
    if found in ("date", "datetime", "datetime64", "string", "categorical"):
        return "dates"
    return "flags" if found == "boolean" else "numbers"


def _blocks(matrix: np.ndarray, schema: Schema) -> dict[str, np.ndarray]:
    """Each column's part of the matrix: itself, or an indicator for each of its levels."""
    widths = [len(schema.levels.get(name, [name])) for name in schema.columns]
    return dict(zip(schema.columns, np.hsplit(matrix, np.cumsum(widths)[:-1]), strict=True))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not at, `high`."""
    if low <= 0 < high:
        return 0.0
    for digits in range(17):
        for near in (low / 2 + high / 2, low):
            if low <= (rounded := float(f"{near:.{digits}e}")) < high:
                return rounded
    return float(low)

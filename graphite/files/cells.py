"""Columns of text as Arrow holds them, and the tests that run on a whole column at once."""

import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells = Any  # an Arrow array of text, in one piece or several
# What a spreadsheet takes for a formula, unless an apostrophe comes first.
FORMULA_START = r"'*[=+\-@]"


class Grid(NamedTuple):
    """A table as it was parsed: columns of text, and of the numbers that leave no doubt."""

    names: list[str]
    rows: np.ndarray  # each row's number in the file, from 1
    columns: list[Cells]


class Numeric(NamedTuple):
    """The columns that the parser may read as numbers itself, which is quickest, and how."""

    columns: frozenset[int] = frozenset()
    mark: str | None = None  # None if they are whole numbers
    gaps: tuple[str, ...] = ()


def is_text(cells: Cells) -> bool:
    return cells.type == pa.string()


def as_cells(texts: Any) -> Cells:
    return pa.array(texts, pa.string())


def joined(columns: list[Cells]) -> Cells:
    """The columns end to end, in one piece."""
    return pa.concat_arrays([piece for column in columns for piece in _pieces(column)])


def _pieces(cells: Cells) -> list[Cells]:
    return cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]


def may_hold(cells: Cells, characters: bytes) -> bool:
    """False if no cell has any of these bytes. Far quicker than asking each cell."""
    texts = (bytes(piece.buffers()[2] or b"") for piece in _pieces(cells))
    return any(byte in text for text in texts for byte in characters)


def matches(cells: Cells, pattern: str) -> np.ndarray:
    """Whether the whole of each cell fits the pattern. A gap fits none."""
    return flags(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def flags(answers: Any) -> np.ndarray:
    return np.asarray(answers.fill_null(False) if answers.null_count else answers)


def blanked(cells: Cells, is_gap: Any) -> Cells:
    return pc.if_else(is_gap, None, cells) if pc.any(is_gap).as_py() else cells


def trimmed(cells: Cells) -> Cells:
    """Text without what cannot be seen: outer spaces, odd spaces, and accents stored apart."""
    if not all(bytes(piece.buffers()[2] or b"").isascii() for piece in _pieces(cells)):
        distinct = pc.unique(cells).drop_null()
        plain = [unicodedata.normalize("NFC", text) for text in distinct.to_pylist()]
        cells = as_cells(plain).take(pc.index_in(cells, distinct))
        cells = pc.replace_substring_regex(cells, "[\xa0\u202f\u2009]", " ")
        cells = pc.replace_substring_regex(cells, "[\ufeff\u200b]", "")
    return pc.utf8_trim_whitespace(cells) if may_hold(cells, b" \t\r\n") else cells


def as_typed(cells: Cells, is_delimited: bool) -> Cells:
    """Trimmed text, without the marks that only a delimited file needs around it."""
    if is_delimited and may_hold(cells, b'"'):
        cells = pc.replace_substring_regex(cells, '^ +"([^"]*)" *$', r"\1")
    cells = trimmed(cells)
    if is_delimited and may_hold(cells, b"'"):
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA_START})", r"\1")
    return cells

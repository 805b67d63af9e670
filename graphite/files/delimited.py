"""The cells of a delimited text file. Arrow parses it, once its first rows have shown how."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from graphite.core.inputs import check_size, listed
from graphite.files.cells import (
    Grid,
    Numeric,
    as_cells,
    is_text,
    joined,
    matches,
    may_hold,
)
from graphite.files.layout import HEAD_ROWS, Header, find_header
from graphite.files.limits import MAX_BYTES, MAX_CELLS
from graphite.files.text import OTHER_ENCODING, UTF8, open_bytes, read_lines

SEPARATORS = "\t;|,"
AFTER_ZERO = list(b"0123456789xX")
ENOUGH = 100_000  # characters to show the layout of a wide table


class Dialect(NamedTuple):
    """What a file's first rows show."""

    path: Path
    encoding: str
    separator: str
    skipped: int  # lines above the data
    names: list[str]
    top: list[list[str]]  # the first rows of data

    @property
    def width(self) -> int:
        return max(len(self.names), Counter(map(len, self.top)).most_common(1)[0][0])


def find_dialect(path: Path, separator: str | None, encoding: str, header: Header) -> Dialect:
    lines = _first_lines(path, encoding, header.row or 0)
    if any("\0" in line for line in lines):
        raise ValueError(f"It holds zero bytes, which no table of text does. {OTHER_ENCODING}")
    separator = separator or _separator(lines[(header.row or 1) - 1 :])
    with _explained():
        reader = _split(lines, separator)
        head = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in head]
    start, names = find_header(rows, header, is_delimited=True)
    top = [row for row in rows[start:] if any(row)]
    return Dialect(path, encoding, separator, head[start - 1][1] if start else 0, names, top)


def read_cells(dialect: Dialect, numeric: Numeric) -> Grid:
    """Every column as text, but for those of `numeric`, if all their cells are plain numbers."""
    _check_limits(dialect)
    with _explained():
        if numeric.columns and (numeric.mark or not _may_hold_codes(dialect)):
            with suppress(pa.ArrowInvalid):
                return _body(dialect, numeric)
        return _body(dialect, Numeric())


def _check_limits(dialect: Dialect) -> None:
    size, ends = 0, np.zeros(2, int)
    with open_bytes(dialect.path) as stream:
        while block := stream.read(2**20):
            size += len(block)
            codes = np.frombuffer(block, np.uint8)
            ends += [np.count_nonzero(codes == end) if end in block else 0 for end in b"\r\n"]
            check_size(size, MAX_BYTES, "unpacked bytes")
            check_size(int(ends.max() - dialect.skipped) * dialect.width, MAX_CELLS, "cells")


def _may_hold_codes(dialect: Dialect) -> bool:
    """Whether a cell may start like 007 or 0x7, which Arrow would read as the whole number 7."""
    if dialect.encoding != UTF8:
        return True
    starts, block = list(f'{dialect.separator}\r\n\t "\ufeff'.encode()), b"\n"
    with open_bytes(dialect.path) as stream:
        while len(block := block[-2:] + stream.read(2**20)) > 2:
            codes = np.frombuffer(block, np.uint8)
            zeros = np.flatnonzero((codes[1:-1] == ord("0")) & (codes[2:] != starts[0]))
            if np.isin(codes[zeros[np.isin(codes[zeros], starts)] + 2], AFTER_ZERO).any():
                return True
    return False


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, csv.Error, UnicodeError) as error:
        raise ValueError(
            f"It cannot be read as a table ({error}). Look for a stray quote, or for text in "
            f"another encoding. {OTHER_ENCODING}"
        ) from None


def _first_lines(path: Path, encoding: str, least: int) -> list[str]:
    lines, size = [], 0
    for line in islice(read_lines(path, encoding), least + HEAD_ROWS):
        lines.append(line)
        size += len(line)
        if size > ENOUGH and len(lines) > least + 5:
            break
    return lines


def _split(lines: Any, separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _separator(lines: list[str]) -> str:
    """The separator that gives the most lines the same number of fields."""
    lines = re.sub(r'"[^"]*"', "q", "".join(lines)).splitlines()

    def agreeing(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    scores = {separator: agreeing(separator) for separator in SEPARATORS}
    best = [separator for separator in scores if scores[separator] == max(scores.values())]
    if not any(scores.values()):
        is_spaced = len(lines) > 1 and all(" " in line.strip() for line in lines if line.strip())
        best = [" ", ","] if is_spaced else [","]
    if best == [";", ","]:  # unless each comma is a decimal mark
        fields = [field for line in lines if ";" in line for field in line.split(";")]
        data = islice(fields, next(line for line in lines if ";" in line).count(";") + 1, None)
        if all(re.fullmatch(r"[^,]*|\s*[-+−<>]?\d*,\d+\s*", field) for field in data):
            return ";"
    if len(best) > 1 and best[0] != "\t":
        raise ValueError(
            f"Its fields may be split by any of {listed(map(repr, best))}. Say which, with "
            "separator=."
        )
    return best[0]


def _body(dialect: Dialect, numeric: Numeric) -> Grid:
    table, uneven = _parsed(dialect, numeric)
    columns, first = table.columns, dialect.skipped + 1
    rows = np.arange(first, first + len(table) + len(uneven))
    rows = np.delete(rows, np.array([*uneven]) - first) if uneven else rows
    if mended := _mended(uneven, dialect):
        if numeric.columns:
            return _body(dialect, Numeric())
        rows = np.append(rows, list(mended))
        order = rows.argsort()
        for j, extra in enumerate(zip(*mended.values(), strict=True)):
            columns[j] = joined([columns[j], as_cells(extra)]).take(order)
        rows = rows[order]
    grid = Grid(dialect.names, rows, columns)
    for j in range(len(columns)):
        _refuse_open_quotes(grid, j, dialect.separator)
    return grid


def _parsed(dialect: Dialect, numeric: Numeric) -> tuple[pa.Table, dict[int, str]]:
    """The rows of the table's width, and the text of the others by their numbers."""
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number] = row.text
        return "skip"

    # A whole number too long for 32 bits may be an id, so it is left to be judged as text.
    width, number, text = dialect.width, pa.float64() if numeric.mark else pa.int32(), pa.string()
    schema = pa.schema((str(j), number if j in numeric.columns else text) for j in range(width))
    reading = arrow_csv.ReadOptions(
        use_threads=False,  # or rows have no numbers
        block_size=max(2**20, min(4_000 * width, 2**26)),
        skip_rows=dialect.skipped,
        column_names=schema.names,
        encoding=dialect.encoding,
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=dialect.separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=set_aside,
    )
    converting = arrow_csv.ConvertOptions(
        column_types=schema, null_values=numeric.gaps, decimal_point=numeric.mark or "."
    )
    with open_bytes(dialect.path) as stream:
        # From the system's pool, the memory of a converted column can be used for NumPy's copy.
        # Not open_csv, whose thread may let go of `set_aside` as Python exits, and so abort it.
        table = arrow_csv.read_csv(stream, reading, parsing, converting, pa.system_memory_pool())
    pa.default_memory_pool().release_unused()  # the blocks of the file that Arrow read ahead
    return table, uneven


def _mended(uneven: dict[int, str], dialect: Dialect) -> dict[int, list[str]]:
    """The rows that are of another width only by empty fields, or by a space before a quote."""
    needed = max(j for j, name in enumerate(dialect.names) if name) + 1
    mended, width = {}, dialect.width
    for number, text in uneven.items():
        fields: list[str] = next(_split(StringIO(text), dialect.separator), [])
        if not "".join(fields).strip():
            continue
        if len(fields) < needed or "".join(fields[width:]).strip():
            cause = "fewer" if len(fields) < needed else "more"
            problem = "a stray quote" if text.count('"') % 2 else f"{cause} fields than the header"
            raise ValueError(
                f"Row {number} has {problem} ({len(fields):,} fields for {needed:,} names); it "
                f"starts {text[:40]!r}. Correct it, or remove it if it is a note. If the names "
                "are in another row, give its number as header_row=."
            )
        mended[number] = [*fields, *[""] * width][:width]
    return mended


def _refuse_open_quotes(grid: Grid, j: int, separator: str) -> None:
    """A quote left open takes in the rows below, up to the next quote or the file's end.

    If that is in the same column, as with ditto marks, the width stays right. The cell then holds
    the end of one row and the start of another, with any number of whole rows between.
    """
    cells, after = grid.columns[j], len(grid.columns) - 1 - j
    if not (is_text(cells) and may_hold(cells, b"\r\n")):
        return
    for at in np.flatnonzero(matches(cells, r"(?s).*[\r\n].*")):
        # In prose, such as an address, a space follows each comma.
        lines = cells[at].as_py().replace(f"{separator} ", "").splitlines()
        first, *below = (line.count(separator) for line in lines)
        if first >= after and (below[-1:] == [j] or max(below, default=0) >= j + after):
            raise ValueError(
                f"Row {grid.rows[at]} has a stray quote, which takes in the rows below it. "
                "Correct it."
            )

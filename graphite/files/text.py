"""A file's bytes, unpacked, and its lines in the encoding that the user names. None is guessed."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphite.core.inputs import check_size
from graphite.files.limits import MAX_LINE

UTF8 = "utf-8"
OTHER_ENCODING = (
    "Save it as UTF-8, or name its encoding, as in encoding='cp1252' or encoding='utf-16'."
)


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    try:
        with pa.input_stream(path, compression=compression) as stream:
            yield stream
    except OSError as error:
        raise ValueError(f"It cannot be opened, or it is damaged ({error}).") from None


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with open_bytes(path) as stream, TextIOWrapper(stream, encoding) as text:
            while line := text.readline(MAX_LINE + 1):
                check_size(len(line), MAX_LINE, "characters in a line")
                yield line.removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"It is not {encoding} text ({error}). {OTHER_ENCODING}") from None

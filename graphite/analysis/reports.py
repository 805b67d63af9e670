"""What an analysis returns: a page to send, and the tables that lie beside it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from graphite.analysis.page import Page
from graphite.files.writing import write_table

TABLE_FORMATS = ("csv", "tsv", "xlsx", "parquet")


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """A subclass's fields that hold DataFrames are its tables."""

    page: Page

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: held for name, held in vars(self).items() if isinstance(held, pd.DataFrame)}

    @property
    def verdict(self) -> str:
        """The page's opening, as plain text."""
        paragraphs = self.page.verdict
        return "\n\n".join(p.striptags() if isinstance(p, Markup) else p for p in paragraphs)

    def save(self, path: str | Path, table_format: str = "csv") -> Path:
        """Write the page, such as trial.html, with each table beside it, as trial_average.csv.

        No file is ever replaced. If the name belongs to another analysis, this one becomes
        trial-2.html, and so on. Returns the page's path.
        """
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
            raise ValueError(f"A report is an HTML file, such as report.html, not {path.name!r}.")
        if table_format not in TABLE_FORMATS:
            raise ValueError(f"Tables are written as {TABLE_FORMATS}, not as {table_format!r}.")
        html = self.page.html(digest=self._digest()).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        return next(page for page in _numbered(path) if self._write(page, html, table_format))

    def _write(self, page: Path, html: bytes, table_format: str) -> bool:
        """Write what is missing under this name, unless the name belongs to another analysis."""
        paths = {n: page.with_name(f"{page.stem}_{n}.{table_format}") for n in self.tables}
        written = []
        try:
            if not (page.is_file() and page.read_bytes() == html):
                if any(path.exists() for path in paths.values()):
                    return False
                with page.open("xb") as file:  # Of two runs at once, only one gets the name.
                    written.append(page)
                    file.write(html)
            for name, path in paths.items():
                if not path.exists():
                    written.append(write_table(self.tables[name], path))
        except FileExistsError:
            return False
        except BaseException:
            for path in written:
                path.unlink()
            raise
        return True

    def _digest(self) -> str:
        """Goes into the page, so that equal pages have equal tables beside them."""
        digest = hashlib.sha256()
        for name, table in self.tables.items():
            digest.update(repr((name, list(table.columns))).encode())
            digest.update(pd.util.hash_pandas_object(table).to_numpy().tobytes())
        return digest.hexdigest()

    def _repr_html_(self) -> str:
        return self.page.html(whole=False)

    def __repr__(self) -> str:
        return f"{self.page.title}\n\n{self.verdict}\n\nTables: {', '.join(self.tables)}"


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")

"""A screen's three sources, each with its own column names and options."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from graphite.core.inputs import listed
from graphite.files.names import find_column, find_columns, loose, several
from graphite.files.reading import TABLE_OPTIONS, Source, is_path, read_table, source_name

ROLES = ("outcomes", "covariates", "smiles")


class ScreenOptions(NamedTuple):
    """`read_screen`'s keywords."""

    unit: str = "unit"
    drug: str = "drug"
    outcome: str = "outcome"
    structure: str = "smiles"
    features: str | Iterable[str] | None = None
    ignore: str | Iterable[str] | None = None
    where: Mapping[str, Any] | None = None
    average_repeats: bool = False
    drop_missing: bool = False
    drop_unmatched: bool = False
    by_name: bool = False
    by_file: Mapping[str, Mapping[str, Any]] | None = None


COLUMN_OPTIONS = ScreenOptions._fields[:4]


class ScreenFileError(ValueError):
    """A complaint about one table, which is "outcomes", "covariates" or "smiles"."""

    role: str


@dataclass
class ScreenFile:
    """One of the three, with the names of its columns and its options for `read_table`."""

    role: str
    source: Source
    names: Mapping[str, str]  # by the option that gives each: unit, drug, outcome, structure
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return source_name(self.source, self.role)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            named = ScreenFileError(f"{self.name}: {str(error).removeprefix(f'{self.name}: ')}")
            named.role = self.role
            raise named from None

    def read(self, columns: Callable[[list[str]], list[str]], text: Any, **more: Any) -> Any:
        def joined(pick: Any, option: str) -> Callable[[list[str]], list[str]]:
            extra = several(self.options.get(option))
            return lambda names: pick(names) + find_columns(names, extra)

        chosen = {"columns": joined(columns, "columns"), "text": joined(text, "text")}
        return read_table(self.source, **{**more, **self.options, **chosen, "numbered": True})

    def column(self, names: Sequence[str], option: str) -> str:
        try:
            return find_column(names, self.names[option])
        except ValueError as error:
            raise ValueError(f"{error} Give its name as {option}=.") from None

    def id_column(self, names: Sequence[str], option: str) -> str:
        """The column of that name. Unless the user chose the name, the first column will do."""
        wanted = self.names[option]
        is_unnamed = wanted == option or self.options.get("transpose")
        is_molecules = is_path(self.source) and re.search(r"(?i)\.(sdf|smi)(\.gz)?$", self.name)
        if (is_unnamed or is_molecules) and not has(names, wanted):
            return next(n for n in [*names, ""] if loose(n) != loose(self.names["structure"]))
        return self.column(names, option)


def screen_files(
    sources: list[Any], options: Mapping[str, Any]
) -> tuple[ScreenOptions, dict[str, ScreenFile]]:
    _check_keywords(options, (*ScreenOptions._fields, *TABLE_OPTIONS), "options")
    given = ScreenOptions(**{k: v for k, v in options.items() if k in ScreenOptions._fields})
    shared = {k: v for k, v in options.items() if k not in ScreenOptions._fields}
    by_file = given.by_file or {}
    _check_keywords(by_file, ROLES, "by_file")
    files = {}
    for role, source in zip(ROLES, sources, strict=True):
        own = dict(by_file.get(role, {}))
        _check_keywords(own, (*COLUMN_OPTIONS, *TABLE_OPTIONS), f"by_file[{role!r}]")
        names = {option: own.pop(option, getattr(given, option)) for option in COLUMN_OPTIONS}
        if isinstance(source, pd.Series) and role == "smiles":
            source = source.to_frame(names["structure"])
        files[role] = ScreenFile(role, source, names, shared | own)
    return given, files


def _check_keywords(given: Any, known: tuple[str, ...], what: str) -> None:
    if not isinstance(given, Mapping):
        raise TypeError(f"{what} must be a dict, not {given!r}.")
    if unknown := [key for key in given if key not in known]:
        raise ValueError(
            f"{what} has no {unknown[0]!r}. Its keys must be among {listed(known, 40)}."
        )


def has(names: Sequence[str], wanted: str) -> bool:
    return wanted in names or loose(wanted) in map(loose, names)


def among(names: Sequence[str], chosen: Any) -> list[str]:
    keys = set(map(loose, several(chosen)))
    return [name for name in names if loose(name) in keys] if keys else []

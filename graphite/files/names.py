"""Matching the names that people type to those in their files."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from graphite.core.inputs import listed


def loose(name: Any) -> str:
    """A name without the differences that people overlook: letter case, width and spacing."""
    name = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s_]+|\b-\b", " ", name).strip()


def find_column(names: Iterable[str], wanted: str) -> str:
    """The one of `names` (or of a table's columns) that is `wanted`, but for case and spacing."""
    return find_columns(names, [wanted])[0]


def find_columns(names: Iterable[str], wanted: Iterable[str | int]) -> list[str]:
    """`find_column` for several, each given by its name or its position."""
    names = list(names)
    exact = set(names)
    alike: dict[str, list[str]] = {}

    def find(name: str | int) -> str:
        if isinstance(name, int):
            if not -len(names) <= name < len(names):
                raise ValueError(f"There is no column {name}: the {len(names)} count from 0.")
            return names[name]
        if name in exact:
            return name
        for other in () if alike else names:
            alike.setdefault(loose(other), []).append(other)
        matches = alike.get(loose(name), [])
        if len(matches) == 1:
            return matches[0]
        problem = "More than one column could be" if matches else "There is no column"
        near = [n for key in get_close_matches(loose(name), alike, 20, 0.4) for n in alike[key]]
        choices = matches or dict.fromkeys([*near, *names])
        hint = " If that is several names, give separator=." if len(names) == 1 else ""
        raise ValueError(
            f"{problem} {name!r}. Choose among {listed(map(repr, choices), 20)}.{hint}"
        )

    return [find(name) for name in wanted]


def choose_sheet(names: list[str], sheet: str | None, what: str) -> str:
    if not names:
        raise ValueError("It holds no table.")
    if sheet not in names and (sheet is not None or len(names) > 1):
        raise ValueError(f"Its {what} are {listed(map(repr, names), 20)}. Choose one with sheet=.")
    return sheet or names[0]


def several(values: Any) -> list[Any]:
    """One value, several or None, as a list."""
    if values is None:
        return []
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_many else [values]

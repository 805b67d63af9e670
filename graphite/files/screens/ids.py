"""Matching the ids of one file to those of another, in which they may be spelt otherwise."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from graphite.files.names import loose


def bare(name: str) -> str:
    """MCF-7 as mcf7. A plus sign counts, and so does a break between digits: 1-11 is not 11-1."""
    name = re.sub(r"(?<=\d)[\W_]+(?=\d)", "\0", loose(name))
    return re.sub(r"[^\w+\0]|_", "", name)


def spellings(ids: Iterable[str], known: Iterable[str]) -> pd.Series:
    """Each distinct id as `known` spells it, or a gap. A doubtful match is none."""
    known = set(known)
    found = {name: name if name in known else None for name in dict.fromkeys(ids)}
    for key in (loose, bare):
        if not (absent := [name for name, match in found.items() if match is None]):
            break
        keys = {name: key(name) for name in known}
        counts = Counter(keys.values())
        only = {plain: name for name, plain in keys.items() if counts[plain] == 1 and plain}
        if key is bare:
            # A file that has both T-T and TT means two cell lines.
            own = Counter(map(bare, set(map(loose, found))))
            only = {plain: name for plain, name in only.items() if own[plain] == 1}
        found |= {name: only.get(key(name)) for name in absent}
    return pd.Series(found, dtype="str")

"""What becomes of the outcomes whose ids the other tables spell otherwise, or do not list."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from graphite.core.inputs import listed
from graphite.files.screens.ids import spellings
from graphite.files.screens.sources import ScreenFile, ScreenOptions

RESPELT, LEFT_OUT, BY_NAME = "matched to another spelling", "left out", "kept with no structure"


def match(
    pairs: pd.DataFrame,
    kind: str,
    other: pd.DataFrame | None,
    file: ScreenFile,
    given: ScreenOptions,
) -> pd.DataFrame:
    """What becomes of each id of this kind that `other`'s index does not hold as it is."""
    counts = pairs[kind].value_counts(sort=False)
    found = spellings(counts.index, [] if other is None else other.index)
    absent = found.index[found.isna()]
    keeps = kind == "drug" and (given.by_name or other is None)
    if other is not None and len(absent):
        matched = len(found) - len(absent)
        # If most ids are lost and another reading finds them, dropping them is not what is meant.
        better = (
            _better_reading(pairs, kind, matched, other, file) if matched <= len(absent) else ""
        )
        if better or not matched or not (keeps or given.drop_unmatched):
            raise ValueError(
                f"{len(absent):,} of its {len(found):,} {kind}s are not in {file.name}: "
                f"{listed(map(repr, absent), 20)}. The ids there look like "
                f"{listed(map(repr, other.index[:3]))}. {better or _remedy(kind, matched)}"
            )
    found = found[found != found.index]
    result = np.where(found.notna(), RESPELT, BY_NAME if keeps else LEFT_OUT)
    columns = {"kind": kind, "id": found.index, "result": result, "matched_to": found.array}
    return pd.DataFrame(columns).assign(outcomes=counts[found.index].to_numpy())


def _better_reading(
    pairs: pd.DataFrame, kind: str, matched: int, other: pd.DataFrame, file: ScreenFile
) -> str:
    def hits(ids: Iterable[str], known: Iterable[Any]) -> int:
        return int(spellings(ids, map(str, known)).count())

    def by_file(role: str, option: str, value: Any) -> str:
        return f"pass by_file={ {role: {option: value}}!r}."

    ids = pairs[kind].unique()
    if kind == "unit" and hits(ids, other.columns) > matched:
        return f"They are its columns: {by_file('covariates', 'transpose', True)}"
    labels = other.select_dtypes(["str", "category", "integer"]).iloc[:, :50]
    names = {name: column.dropna().unique() for name, column in labels.items()}
    scores = {name: hits(ids, known) for name, known in names.items()}
    if kind == "unit":
        places = [other.index, other.columns, *names.values()]
        if max(hits(pairs["drug"].unique(), known) for known in places) > max(
            matched, 0, *scores.values()
        ):
            return f"If each row here is a drug, {by_file('outcomes', 'transpose', True)}"
    if max(scores.values(), default=0) > matched:
        best = max(scores, key=scores.__getitem__)
        return f"Its column {best!r} holds {scores[best]:,}: {by_file(file.role, kind, best)}"
    return ""


def _remedy(kind: str, matched: int) -> str:
    if not matched:
        nameless = ", or give no smiles to know drugs by name alone" * (kind == "drug")
        return f"Name this table's column of such ids with {kind}={nameless}."
    nameless = ", keep them with no structure with by_name=True" * (kind == "drug")
    return f"Correct them{nameless}, or leave their outcomes out with drop_unmatched=True."


def refuse_mispairing(unit: pd.Series, others: pd.DataFrame, units: pd.DataFrame) -> None:
    """If each table starts with its row numbers, they match whatever the order of the real ids."""
    for name in others.columns.intersection(units.select_dtypes(["str", "integer"]).columns):
        if units[name].is_unique:
            rows = pd.Index(units[name]).get_indexer(pd.Index(others[name]))
            own = units.index.get_indexer(pd.Index(unit))
            if np.mean((rows >= 0) & (own >= 0) & (rows != own)) > 0.5:
                raise ValueError(
                    f"Its column {name!r} pairs its rows with other units than its ids do. If that "
                    f"column holds the ids, pass unit={name!r}. Otherwise rename it in one table."
                )


def respelt(pairs: pd.DataFrame, matching: pd.DataFrame) -> pd.DataFrame:
    """The pairs with their ids as the other tables spell them, and gaps for those left out."""
    for kind, rows in matching[matching["result"] != BY_NAME].groupby("kind"):
        ids, spelling = pairs[kind], rows.set_index("id")["matched_to"]
        pairs = pairs.assign(**{kind: np.where(ids.isin(spelling.index), ids.map(spelling), ids)})
    return pairs

"""A screen from three tables: outcomes (long or wide), covariates and SMILES."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.core.inputs import bounded_numbers, check_size, listed
from graphite.datasets.screens import Screen
from graphite.files.ids import spellings
from graphite.files.names import find_column, loose, several
from graphite.files.reading import TABLE_OPTIONS, Source
from graphite.files.screen_tables import (
    UNNAMED,
    ScreenFile,
    among,
    as_covariates,
    has,
    melted,
    read_drugs,
    read_outcomes,
    read_units,
    without_blank,
)

ROLES = ("outcomes", "covariates", "smiles")
MAX_PAIRS = 20_000_000
RESPELT, LEFT_OUT, BY_NAME = "matched to another spelling", "left out", "kept with no structure"
_DOSE = (
    r"(?i)^(?!.*[a-z]\d0).*(dos[ea]|conc|molar|(\b|_)([uµμnm]m|[mnuµ]g|time|hours?|days?)(\b|_))"
)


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


class ScreenReading(NamedTuple):
    """A screen, and what was done to the tables on the way to it."""

    screen: Screen
    outcome: str  # its name
    groups: pd.Series | None  # each unit's value in the column that was asked for
    matching: pd.DataFrame  # kind, id, result, matched_to, outcomes: the ids with no exact match
    blanks: dict[str, int]  # rows left out, by table
    second_ids: list[str]
    repeats: int  # pairs whose outcomes were averaged
    repeats_differ_in: list[str]


def read_screen(
    outcomes: Source, covariates: Source, smiles: Source | None = None, **options: Any
) -> Screen:
    """Every unit of `covariates` by every drug of `smiles`, with NaN where nothing was measured.

    Each is a path or a DataFrame; `smiles` may be a Series by drug. With none, drugs are known by
    name alone. An outcome such as >10 stays as that text.

    unit, drug, outcome, structure: column names. `outcomes` is long if it has the `drug` column,
        and otherwise wide, with a column for each drug.
    features: the covariates to use; by default all.
    ignore: columns to leave out of the covariates or of the outcomes' table.
    where: the rows of `outcomes` to use, as {column: a value or a list of values}.
    average_repeats: average a pair's outcomes, unless they differ in a dose.
    drop_missing: leave out the rows with a blank id or outcome.
    drop_unmatched: leave out the outcomes of units and drugs that their tables do not list.
    by_name: keep the drugs that `smiles` does not list, with no structure.
    by_file: column names and options of `read_table` for one table, as in
        {"smiles": {"drug": "name", "sheet": "Compounds"}}.
    Any other keyword goes to `read_table` for all three.
    """
    return assemble_screen(outcomes, covariates, smiles, options).screen


def assemble_screen(
    outcomes: Source,
    covariates: Source,
    smiles: Source | None,
    options: Mapping[str, Any],
    group: str | None = None,
) -> ScreenReading:
    """`read_screen`, with its account. `group` is a column of the covariates or the outcomes."""
    given, files = _files([outcomes, covariates, smiles], options)
    ignore, where, blanks = several(given.ignore), given.where or {}, {}
    with files["covariates"].blamed():
        units, used, blanks["covariates"] = read_units(
            files["covariates"], several(given.features), ignore, given.drop_missing
        )
    with files["outcomes"].blamed():
        left_out = [*ignore, *where, *several(group)]
        table = read_outcomes(files["outcomes"], left_out, where)
    if unknown := [name for name in ignore if not has([*table, *units, "unit"], name)]:
        raise ValueError(f"ignore names columns that are in neither table: {listed(unknown)}.")
    with files["outcomes"].blamed():
        pairs, others, blanks["outcomes"] = _pairs(table, files["outcomes"], left_out, given)
        unit_match = _match(pairs, "unit", units, files["covariates"], given)
        if files["outcomes"].id_column(list(table.columns), "unit") in UNNAMED:
            _refuse_mispairing(pairs["unit"], others, units)
    drugs, structures = None, pd.Series(dtype="str")
    if smiles is not None:
        with files["smiles"].blamed():
            drugs, structures, blanks["smiles"] = read_drugs(files["smiles"], given.drop_missing)
    with files["outcomes"].blamed():
        drug_match = _match(pairs, "drug", drugs, files["smiles"], given)
        matching = pd.concat([unit_match, drug_match], ignore_index=True)
        pairs = _respelt(pairs, matching)
        structures = _with_nameless(structures, pairs["drug"])
        check_size(len(units) * len(structures), MAX_PAIRS, "pairs of a unit and a drug")
        is_kept = pairs[["unit", "drug"]].notna().all(axis=1).to_numpy()
        pairs, others = pairs[is_kept], others[is_kept]
        if pairs.empty:
            raise ValueError("It holds no outcomes of the units and drugs in the other tables.")
        groups = _groups(group, units, pairs, others) if group else None
        means, repeats, differing = _averaged(pairs, others, given)
    with files["covariates"].blamed():
        codes = among(used, files["covariates"].options.get("text"))
        features, second_ids = as_covariates(units[used], codes)
    wide = means.unstack().reindex(index=features.index, columns=structures.index)
    screen, name = Screen(features, wide, structures), files["outcomes"].names["outcome"]
    matching = matching[matching["result"] != BY_NAME] if smiles is None else matching
    return ScreenReading(screen, name, groups, matching, blanks, second_ids, repeats, differing)


def _files(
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


def _pairs(
    table: pd.DataFrame, file: ScreenFile, left_out: list[str], given: ScreenOptions
) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """Each outcome's unit, drug, value and side; its row's other columns; the blank rows."""
    names, rows = list(table.columns), len(table)
    unit = file.id_column(names, "unit")
    table = without_blank(table, unit, given.drop_missing)
    if not has(names, file.names["drug"]):
        notes = among(names, left_out)
        pairs = melted(table.drop(columns=[unit, *notes]), table[unit])
        others = table[notes].iloc[pairs.pop("position")]
        return pairs, others, rows - len(table)
    drug, outcome = file.column(names, "drug"), file.column(names, "outcome")
    for name in (drug, outcome):
        table = without_blank(table, name, given.drop_missing)
    values, sides = bounded_numbers(table[outcome], f"Column {outcome!r}")
    pairs = (
        table[[unit, drug]].set_axis(["unit", "drug"], axis=1).assign(outcome=values, side=sides)
    )
    return pairs, table.drop(columns=[unit, drug, outcome]), rows - len(table)


def _match(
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


def _refuse_mispairing(unit: pd.Series, others: pd.DataFrame, units: pd.DataFrame) -> None:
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


def _respelt(pairs: pd.DataFrame, matching: pd.DataFrame) -> pd.DataFrame:
    """The pairs with their ids as the other tables spell them, and gaps for those left out."""
    for kind, rows in matching[matching["result"] != BY_NAME].groupby("kind"):
        ids, spelling = pairs[kind], rows.set_index("id")["matched_to"]
        pairs = pairs.assign(**{kind: np.where(ids.isin(spelling.index), ids.map(spelling), ids)})
    return pairs


def _with_nameless(structures: pd.Series, drugs: pd.Series) -> pd.Series:
    from graphite.molecules.graphs import NAME_ONLY  # trials need no RDKit

    names = pd.Index(drugs.dropna().unique(), dtype="str").difference(structures.index, sort=False)
    if len(names):
        structures = pd.concat([structures, NAME_ONLY + names.to_series()])
    return structures.rename("smiles").rename_axis("drug")


def _groups(name: str, units: pd.DataFrame, pairs: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    if has(list(units.columns), name):
        return units[find_column(units.columns, name)]
    try:
        column = others[find_column([*others.columns, *units.columns], name)]
    except ValueError as error:
        raise ValueError(f"For folds_by, here or among the covariates: {error}") from None
    by_unit = column.groupby(pairs["unit"].to_numpy())
    if len(mixed := by_unit.nunique().loc[lambda count: count > 1].index):
        raise ValueError(
            f"folds_by needs one value for each unit, but column {name!r} has several for "
            f"{listed(map(repr, mixed))}."
        )
    return by_unit.first().reindex(units.index)


def _averaged(
    pairs: pd.DataFrame, others: pd.DataFrame, given: ScreenOptions
) -> tuple[pd.Series, int, list[str]]:
    """One outcome for each pair; the number of repeated pairs; the columns in which they differ."""
    key = pairs.groupby(["unit", "drug"]).ngroup().to_numpy()
    is_repeat = np.bincount(key)[key] > 1
    varies = others[is_repeat].astype("str").groupby(key[is_repeat]).nunique(dropna=False) > 1
    differing = list(varies.columns[varies.any()])
    confirmed = set(map(loose, several(given.ignore)))
    doses = [name for name in differing if re.search(_DOSE, name) and loose(name) not in confirmed]
    if is_repeat.any() and (doses or not given.average_repeats):
        unit, drug = pairs[is_repeat].iloc[0][["unit", "drug"]]
        rows = pairs.index[key == key[is_repeat][0]].unique()
        remedy = "Keep one of each, or pass average_repeats=True if they are replicates."
        if doses:
            example = {doses[0]: others.loc[is_repeat, doses[0]].tolist()[0]}
            remedy = (
                f"They differ in {doses[0]!r}, so they may be different treatments. Choose one, as "
                f"in where={example!r}. To average them all the same, pass average_repeats=True "
                f"and ignore={doses!r}."
            )
        elif differing:
            remedy = f"They differ in {listed(map(repr, differing))}. {remedy}"
        raise ValueError(
            f"{is_repeat.sum():,} outcomes share their unit and drug with another, such as "
            f"{unit!r} and {drug!r} in row {listed(rows)}. {remedy}"
        )
    return _means(pairs), len(varies), differing


def _means(pairs: pd.DataFrame) -> pd.Series:
    """The mean of 5 and >10 is >7.5."""
    by_pair = pairs.groupby(["unit", "drug"])
    means, above, below = by_pair["outcome"].mean(), by_pair["side"].max(), by_pair["side"].min()
    if len(both := means.index[(above > 0) & (below < 0)]):
        raise ValueError(f"{listed(both)} has bounds from both sides. Keep one outcome for each.")
    if not pairs["side"].any():
        return means
    text = np.where(above > 0, ">", "<") + means.astype("str")
    return means.astype(object).mask((above > 0) | (below < 0), text)

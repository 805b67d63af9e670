"""A screen from three tables: outcomes (long or wide), covariates and SMILES."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from graphite.core.inputs import bounded_numbers, check_size, listed
from graphite.datasets.screens import Screen
from graphite.files.names import find_column, several
from graphite.files.reading import Source
from graphite.files.screens.matching import BY_NAME, match, refuse_mispairing, respelt
from graphite.files.screens.repeats import averaged
from graphite.files.screens.sources import ScreenFile, ScreenOptions, among, has, screen_files
from graphite.files.screens.tables import (
    UNNAMED,
    as_covariates,
    melted,
    read_drugs,
    read_outcomes,
    read_units,
    without_blank,
)

MAX_PAIRS = 20_000_000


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
    given, files = screen_files([outcomes, covariates, smiles], options)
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
        unit_match = match(pairs, "unit", units, files["covariates"], given)
        if files["outcomes"].id_column(list(table.columns), "unit") in UNNAMED:
            refuse_mispairing(pairs["unit"], others, units)
    drugs, structures = None, pd.Series(dtype="str")
    if smiles is not None:
        with files["smiles"].blamed():
            drugs, structures, blanks["smiles"] = read_drugs(files["smiles"], given.drop_missing)
    with files["outcomes"].blamed():
        drug_match = match(pairs, "drug", drugs, files["smiles"], given)
        matching = pd.concat([unit_match, drug_match], ignore_index=True)
        pairs = respelt(pairs, matching)
        structures = _with_nameless(structures, pairs["drug"])
        check_size(len(units) * len(structures), MAX_PAIRS, "pairs of a unit and a drug")
        is_kept = pairs[["unit", "drug"]].notna().all(axis=1).to_numpy()
        pairs, others = pairs[is_kept], others[is_kept]
        if pairs.empty:
            raise ValueError("It holds no outcomes of the units and drugs in the other tables.")
        groups = _groups(group, units, pairs, others) if group else None
        means, repeats, differing = averaged(pairs, others, given)
    with files["covariates"].blamed():
        codes = among(used, files["covariates"].options.get("text"))
        features, second_ids = as_covariates(units[used], codes)
    wide = means.unstack().reindex(index=features.index, columns=structures.index)
    screen, name = Screen(features, wide, structures), files["outcomes"].names["outcome"]
    matching = matching[matching["result"] != BY_NAME] if smiles is None else matching
    return ScreenReading(screen, name, groups, matching, blanks, second_ids, repeats, differing)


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

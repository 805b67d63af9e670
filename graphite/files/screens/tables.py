"""Each of a screen's three tables on its own: covariates, structures and outcomes."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphite.core.covariates import as_matrix, learn_schema
from graphite.core.inputs import bounded_numbers, listed
from graphite.files.labels import MISSING_LABELS, refuse_other_dates
from graphite.files.layout import ROW_LABELS
from graphite.files.names import find_column, find_columns, several
from graphite.files.screens.sources import ScreenFile, among, has

MIN_IDS = 10  # past this many labels, all different, a column is taken for a second id
UNNAMED = [*ROW_LABELS, "Unnamed: 0", "...1"]  # a first column with no name, also to pandas, readr


def read_units(
    file: ScreenFile, features: list[str], ignore: list[str], drop_missing: bool
) -> tuple[pd.DataFrame, list[str], int]:
    """The covariates' table by unit, the columns in use, and the number of rows with no id."""

    def used(names: list[str]) -> list[str]:
        left_out = {file.id_column(names, "unit"), *among(names, ignore)}
        return [n for n in (find_columns(names, features) or names) if n not in left_out]

    try:
        table = file.read(used, lambda names: [file.id_column(names, "unit")])
    except ValueError as error:
        is_about_values = not features and re.search(r"text=", str(error))
        hint = (
            " To use only some of the columns, list them in features=." if is_about_values else ""
        )
        raise ValueError(f"{error}{hint}") from None
    columns = used(list(table.columns))
    table, blanks = indexed(table, file.id_column(list(table.columns), "unit"), drop_missing)
    return table.rename_axis("unit"), columns, blanks


def as_covariates(table: pd.DataFrame, codes: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The covariates that a model can take, and the columns that only name the units again."""
    labels = [name for name, kind in table.dtypes.items() if kind.kind == "O"]
    for name in (name for name in labels if name not in codes):
        refuse_other_dates(table[name], "leave the column out with ignore=")
    try:
        unique = [n for n in labels if table[n].nunique() == table[n].count() > MIN_IDS]
        ids = [name for name in unique if not (name in codes or _holds_values(table[name]))]
        ids += row_numbers(table)
        table = table.drop(columns=ids)
        if table.columns.empty:
            raise ValueError("It needs at least one covariate beside the unit's id.")
        labels = [name for name in labels if name not in ids]
        if labels:
            learn_schema(table[labels].astype({n: "category" for n in labels if n in codes}))
        # As categories, every level is known even to a model that is fitted on some of the units.
        table = table.assign(**{name: table[name].astype("category") for name in labels})
        as_matrix(table, learn_schema(table), allow_missing=True)
    except (TypeError, ValueError) as error:
        problem = re.sub(r"^X's column", "Column", re.sub(r"^X has", "It has", str(error)))
        problem = re.sub(r" (If it is an id, move|Convert it with pandas).*", "", problem)
        raise ValueError(
            f"{problem} Choose the covariates with features=, drop a column with ignore=, or mark "
            "one of codes with text=."
        ) from None
    return table, ids


def row_numbers(table: pd.DataFrame) -> list[str]:
    """The first column, if it is what pandas and R save beside a table unless told not to."""
    first = table.iloc[:, :1].filter(UNNAMED)
    return [str(name) for name, ids in first.items() if ids.dtype.kind in "iu" and ids.is_unique]


def _holds_values(column: pd.Series) -> bool:
    """Dates, or numbers as text."""
    return column.dropna().astype("str").str.fullmatch(r"[-+<>\d.,:T ]+").all()


def read_drugs(file: ScreenFile, drop_missing: bool) -> tuple[pd.DataFrame, pd.Series, int]:
    """The table by drug, each drug's SMILES, and the number of rows with no id."""
    from graphite.molecules.graphs import NAME_ONLY, read_treatments  # trials need no RDKit

    def used(names: list[str]) -> list[str]:
        return [file.column(names, "structure"), file.id_column(names, "drug")]

    table = file.read(used, used)
    column, ids = used(list(table.columns))
    table, blanks = indexed(table, ids, drop_missing)
    structures = table[column].mask(table[column].isin(MISSING_LABELS))
    structures = structures.fillna(NAME_ONLY + table.index.to_series())
    read_treatments(structures, f"Column {column!r}")
    return table, structures.rename("smiles").rename_axis("drug"), blanks


def indexed(table: pd.DataFrame, name: str, drop_missing: bool) -> tuple[pd.DataFrame, int]:
    ids = table[name]
    # NA may be one unit's name, but not that of several.
    table[name] = ids.mask(ids.isin(MISSING_LABELS) & ids.duplicated(keep=False))
    known = without_blank(table, name, drop_missing)
    repeated = known.loc[known[name].duplicated(keep=False), name]
    if len(repeated):
        rows = listed(f"{value!r} (row {row})" for row, value in repeated.sort_values().items())
        raise ValueError(f"Column {name!r} repeats ids: {rows}. Keep one row for each.")
    return known.set_index(name), len(table) - len(known)


def without_blank(table: pd.DataFrame, name: str, drop_missing: bool) -> pd.DataFrame:
    is_blank = table[name].isna()
    if is_blank.any() and not drop_missing:
        raise ValueError(
            f"Column {name!r} is blank in row {listed(table.index[is_blank])}. Fill those in, or "
            "leave such rows out with drop_missing=True."
        )
    return table[~is_blank] if is_blank.any() else table


def read_outcomes(file: ScreenFile, left_out: list[str], where: Mapping[str, Any]) -> pd.DataFrame:
    """The rows that `where` chooses, of a long or a wide table."""

    def ids(names: list[str]) -> list[str]:
        drug = [file.column(names, "drug")] if has(names, file.names["drug"]) else []
        return [file.id_column(names, "unit"), *drug]

    def used(names: list[str]) -> list[str]:
        if has(names, file.names["drug"]):
            return [file.column(names, "outcome")]
        if file.names["outcome"] != "outcome" and has(names, file.names["outcome"]):
            file.column(names, "drug")  # the table is long, so it must have one
        notes = set(among(names, left_out))
        return [name for name in names if name not in notes]

    table = file.read(used, ids, bounds=True)
    for name, values in where.items():
        column = table[find_column(table.columns, name)]
        is_chosen = column.isin(several(values)) | column.isin([*map(str, several(values))])
        if not is_chosen.any():
            raise ValueError(
                f"where asks for {values!r} in column {name!r}, which holds "
                f"{listed(map(repr, column.dropna().unique().tolist()))}."
            )
        table = table[is_chosen]
    return table


def melted(table: pd.DataFrame, units: pd.Series) -> pd.DataFrame:
    """A wide table as a row for each cell, with its row's `position`. A blank one is unmeasured."""
    table = table.drop(columns=row_numbers(table))
    for name in among(list(table.columns), ["mean", "average", "median", "total"]):
        raise ValueError(f"Column {name!r} looks like no drug. Leave it out with ignore=.")
    values, sides = np.full((2, *table.shape), np.nan)
    for j, (name, column) in enumerate(table.items()):
        try:
            found = bounded_numbers(column.dropna(), f"Column {name!r}")
        except ValueError as error:
            raise ValueError(
                f"{str(error).partition(' Correct them')[0]} Each column was taken for a drug. If "
                "each row is one measurement, name its columns with drug= and outcome=. Otherwise "
                "correct this column, or leave it out with ignore=."
            ) from None
        values[column.notna(), j], sides[column.notna(), j] = found
    rows, columns = np.nonzero(~np.isnan(values))
    pairs = {"unit": units.array[rows], "drug": table.columns[columns]}
    pairs |= {"outcome": values[rows, columns], "side": sides[rows, columns], "position": rows}
    return pd.DataFrame(pairs, table.index[rows])

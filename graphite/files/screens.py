"""A screen from three files: outcomes (long or wide), covariates and SMILES."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphite.core.covariates import as_matrix, learn_schema
from graphite.core.inputs import check_size, listed, numbers
from graphite.datasets.screens import Screen
from graphite.files.limits import MAX_CELLS
from graphite.files.names import find_column, loose, several
from graphite.files.reading import blaming, read_table

_FILES = ("outcomes", "covariates", "smiles")


def read_screen(
    outcomes: str | Path,
    covariates: str | Path,
    smiles: str | Path,
    *,
    unit: str = "unit",
    drug: str = "drug",
    outcome: str = "outcome",
    structure: str = "smiles",
    ignore: str | Iterable[str] = (),
    average_repeats: bool = False,
    by_file: Mapping[str, Mapping[str, Any]] | None = None,
    **options: Any,
) -> Screen:
    """Every unit of `covariates` by every drug of `smiles`, with NaN where nothing was measured.

    `unit`, `drug`, `outcome` and `structure` are column names. `outcomes` is long if it has the
    `drug` column, and otherwise wide, with a column for each drug. `ignore` names columns to leave
    out of the covariates or of a wide table. `options` go to `read_table` for every file, and
    `by_file` for one, as in {"smiles": {"sheet": "Compounds"}}.
    """
    by_file = by_file or {}
    if not set(by_file) <= set(_FILES):
        raise ValueError(f"by_file's keys must be among {listed(_FILES)}, not {listed(by_file)}.")
    settings = {name: {**options, **by_file.get(name, {})} for name in _FILES}
    ignored = set(map(loose, several(ignore)))
    features, left_out = _read_covariates(covariates, unit, ignored, settings["covariates"])
    structures = _read_smiles(smiles, drug, structure, settings["smiles"])
    check_size(len(features) * len(structures), MAX_CELLS, "pairs of a unit and a drug")

    def labels(names: list[str]) -> list[str]:
        if not _has(names, drug):
            return [_id_column(names, unit, "unit"), *_among(names, ignored)]
        return [name for name in names if name != _named(names, outcome, "outcome")]

    table = _read(outcomes, labels, settings["outcomes"])
    if unknown := ignored - set(map(loose, [*left_out, *table.columns])):
        raise ValueError(f"ignore names columns that are in neither table: {listed(unknown)}.")
    with blaming(outcomes):
        names = list(table.columns)
        units = _ids(table[_id_column(names, unit, "unit")])
        if _has(names, drug):
            drugs = _ids(table[find_column(names, drug)])
            values = numbers(table[find_column(names, outcome)], f"Column {outcome!r}")
            hint = ""
        else:
            units, drugs, values = _melted(table.drop(columns=labels(names)), units)
            hint = f" With no column {drug!r}, each column is a drug (see drug= and ignore=)."
        pairs = pd.DataFrame(
            {
                "drug": _matched(drugs, structures.index, "drugs", smiles, hint),
                "unit": _matched(units, features.index, "units", covariates, ""),
                "outcome": values,
            },
            index=units.index,
        ).dropna()
        if pairs.empty:
            raise ValueError("It holds no outcomes.")
        if not average_repeats:
            _refuse_repeats(pairs)
    wide = pairs.groupby(["unit", "drug"])["outcome"].mean().unstack()
    return Screen(
        features, wide.reindex(index=features.index, columns=structures.index), structures
    )


def _read(
    path: str | Path, labels: Callable[[list[str]], list[str]], options: dict[str, Any]
) -> pd.DataFrame:
    more = several(options.get("text", ()))
    options = {**options, "text": lambda names: labels(names) + more, "numbered": True}
    return read_table(path, **options)


def _read_covariates(
    path: str | Path, unit: str, ignored: set[str], options: dict[str, Any]
) -> tuple[pd.DataFrame, list[str]]:
    """The covariates by unit, and the columns that were left out."""
    table = _read(path, lambda n: [_id_column(n, unit, "unit"), *_among(n, ignored)], options)
    with blaming(path):
        names = list(table.columns)
        left_out = _among(names, ignored)
        table = _indexed(table, _id_column(names, unit, "unit")).rename_axis("unit")
        table = table.drop(columns=left_out, errors="ignore")
        if table.columns.empty:
            raise ValueError("It needs at least one covariate beside the unit's id.")
        labels = _among(list(table.columns), set(map(loose, several(options.get("text", ())))))
        try:
            learn_schema(table.astype(dict.fromkeys(labels, "category")))
        except ValueError as error:
            raise ValueError(
                f"{error} Here, text= marks codes and ignore= drops a column."
            ) from None
        # As categories, every level is known even to a model that is fitted on some of the units.
        table = table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))
        as_matrix(table, learn_schema(table), allow_missing=True)
    return table, left_out


def _read_smiles(path: str | Path, drug: str, structure: str, options: dict[str, Any]) -> pd.Series:
    from graphite.molecules.graphs import NAME_ONLY, read_treatments  # trials need no RDKit

    table = _read(path, list, options)
    with blaming(path):
        names = list(table.columns)
        column = _named(names, structure, "structure")
        ids = _indexed(table, _id_column(names, drug, "drug")).index
        structures = table[column].set_axis(ids).astype("str")
        structures = structures.fillna(NAME_ONLY + ids.to_series())
        read_treatments(structures, f"Column {column!r}")
    return structures.rename("smiles").rename_axis("drug")


def _among(names: list[str], chosen: set[str]) -> list[str]:
    return [name for name in names if loose(name) in chosen]


def _has(names: list[str], wanted: str) -> bool:
    return loose(wanted) in map(loose, names)


def _named(names: list[str], wanted: str, option: str) -> str:
    try:
        return find_column(names, wanted)
    except ValueError as error:
        raise ValueError(f"{error} Give its name as {option}=.") from None


def _id_column(names: list[str], wanted: str, option: str) -> str:
    """The column of that name. Unless the user chose the name, the first column will do."""
    return (
        names[0] if wanted == option and not _has(names, wanted) else _named(names, wanted, option)
    )


def _ids(column: pd.Series) -> pd.Series:
    if column.isna().any():
        rows = listed(column.index[column.isna()])
        raise ValueError(f"Column {column.name!r} is blank in row {rows}. Give every row its id.")
    return column


def _indexed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    ids = _ids(table[name])
    repeated = ids[ids.duplicated(keep=False)]
    if len(repeated):
        rows = listed(f"{value!r} (row {row})" for row, value in repeated.sort_values().items())
        raise ValueError(f"Column {name!r} repeats ids: {rows}. Keep one row for each.")
    return table.set_index(name)


def _melted(table: pd.DataFrame, units: pd.Series) -> tuple[pd.Series, pd.Series, np.ndarray]:
    """A wide table as a unit, a drug and a value for each cell. A blank cell is unmeasured."""
    values = np.full(table.shape, np.nan)
    for j, (name, column) in enumerate(table.items()):
        what = f"Column {name!r}, taken for a drug's outcomes (see drug= and ignore=),"
        values[column.notna(), j] = numbers(column.dropna(), what)
    drugs = pd.Series(np.tile(table.columns, len(table)))
    return units.repeat(table.shape[1]), drugs, values.ravel()


def _matched(ids: pd.Series, known: pd.Index, what: str, source: str | Path, hint: str) -> Any:
    """Each id as `known` spells it. Letter case and spacing are forgiven where that leaves one."""
    counts = Counter(map(loose, known))
    by_loose = {loose(name): name for name in known if counts[loose(name)] == 1}
    spelling = {name: name if name in known else by_loose.get(loose(name)) for name in ids.unique()}
    absent = [name for name, match in spelling.items() if match is None]
    if absent:
        raise ValueError(
            f"{len(absent):,} of its {len(spelling):,} {what} are not in {Path(source).name}: "
            f"{listed(map(repr, absent))}. The ids there look like {listed(map(repr, known[:3]))}. "
            f"Correct them, add them there, or remove them here.{hint}"
        )
    return ids.map(spelling).to_numpy()


def _refuse_repeats(pairs: pd.DataFrame) -> None:
    repeated = pairs[pairs.duplicated(["unit", "drug"], keep=False)]
    if len(repeated):
        unit, drug = repeated.iloc[0][["unit", "drug"]]
        rows = repeated.index[(repeated["unit"] == unit) & (repeated["drug"] == drug)]
        raise ValueError(
            f"{len(repeated):,} outcomes share their unit and drug with another, such as {unit!r} "
            f"and {drug!r} in row {listed(rows.unique())}. Keep one of each, or pass "
            "average_repeats=True if they are replicates."
        )

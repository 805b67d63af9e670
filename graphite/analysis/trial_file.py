"""An analyst's two-arm study, read from a file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.core.covariates import as_matrix, learn_schema
from graphite.core.inputs import binary, cluster_codes, listed, numbers, ranks, weights
from graphite.files.names import loose, several
from graphite.files.reading import blaming, read_table


class OwnTrial(NamedTuple):
    """One row per patient. With an `event`, the outcome is a time that may be censored."""

    covariates: pd.DataFrame
    treatment: np.ndarray
    outcome: np.ndarray
    event: np.ndarray | None = None
    priorities: pd.DataFrame | None = None
    propensity: float | np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    clusters: np.ndarray | None = None


def read_trial(
    path: str | Path,
    *,
    treatment: str,
    outcome: str,
    covariates: Sequence[str],
    treated_value: Any = None,
    event: str | None = None,
    event_value: Any = None,
    priorities: Sequence[str] | None = (),
    propensity: Any = None,
    weight: str | None = None,
    cluster: str | None = None,
    patient: str | None = None,
    **read_options: Any,
) -> OwnTrial:
    """Read the named columns. Rows are labelled by `patient`, or by their number in the file.

    treated_value, event_value: the value that means treated, or that the event was seen. They may
        be None only for a column of 0/1 or False/True.
    propensity: the known chance of treatment, or the column that holds it; None to estimate it.
    read_options: as for `read_table`.
    """
    covariates, priorities = _names(covariates), _names(priorities)
    if not covariates:
        raise ValueError("covariates must name at least one column measured before treatment.")
    after = [name for name in (treatment, outcome, event) if name]
    before = [*covariates, *priorities]
    if leaked := [name for name in before if loose(name) in map(loose, after)]:
        raise ValueError(
            f"{listed(leaked)} is the treatment, outcome or event. Take it out of covariates and "
            "priorities, which must be known before treatment."
        )
    chance = propensity if isinstance(propensity, str) else None
    labels = [name for name in (patient, cluster) if name]
    columns = [name for name in (*after, *before, chance, weight) if name]
    text = [*labels, *_names(read_options.pop("text", None))]
    table = read_table(path, columns=columns, text=text, numbered=True, **read_options)

    with blaming(path):
        if event and event_value is None and re.search("cnsr|cens", event, re.IGNORECASE):
            raise ValueError(
                f"In a column named {event!r}, 1 may mean censored or may mean the event. Say "
                "which value means that the event was seen, with event_value."
            )
        if cluster and cluster != patient:  # NA may be somebody's id, but it is no site
            marks = several(read_options.get("missing", ()))
            table[cluster] = read_table(table[[cluster]], missing=marks, numbered=True)[cluster]
        as_matrix(table[covariates], learn_schema(table[covariates]), allow_missing=True)
        index = _patients(table[patient], cluster) if patient else table.index.rename("row")
        rules = {name: ranks(table[name], f"Column {name!r}") for name in priorities}
        return OwnTrial(
            table[covariates].set_axis(index),
            _indicator(table[treatment], treated_value, "treated_value"),
            numbers(table[outcome], f"Column {outcome!r}"),
            _indicator(table[event], event_value, "event_value") if event else None,
            pd.DataFrame(rules, index) if rules else None,
            numbers(table[chance], f"Column {chance!r}") if chance else propensity,
            weights(table[weight], len(table)) if weight else None,
            cluster_codes(table[cluster], len(table), f"Column {cluster!r}") if cluster else None,
        )


def _names(names: Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _patients(ids: pd.Series, cluster: str | None) -> pd.Index:
    repeated = ids[ids.notna() & ids.duplicated(keep=False)]
    if len(repeated) and not cluster:
        raise ValueError(
            f"Column {ids.name!r} repeats {listed(repeated.unique())} (rows "
            f"{listed(repeated.index)}). Keep one row per patient, or name it as the cluster too."
        )
    return pd.Index(ids)


def _indicator(column: pd.Series, value: Any, parameter: str) -> np.ndarray:
    """1 where the column holds `value`. A gap or a third value is never taken for a 0."""
    name = f"Column {column.name!r}"
    if column.isna().any():
        rows = listed(column.index[column.isna()])
        raise ValueError(f"{name} is empty in rows {rows}. Fill them in or remove those rows.")
    column = column.groupby(column.map(loose)).transform("first")  # One spelling for each value.
    levels = column.unique().tolist()
    holds = f"{name} holds {listed(map(repr, levels))}"
    if len(levels) > 2:
        raise ValueError(f"{holds}. It may hold two values only: recode or remove the others.")
    if value is None:
        if not set(levels) <= {0, 1}:
            raise ValueError(f"{holds}. Say which one counts as 1, with {parameter}.")
        return binary(column, name)
    matches = [level for level in levels if level == value or loose(level) == loose(value)]
    if len(matches) != 1:
        raise ValueError(f"{holds}, but {parameter} is {value!r}. Set it to one of those.")
    return binary(column == matches[0], name)

"""What a trial's columns mean: its arms, codes, dates and groups. None is guessed."""

import re
import warnings
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.analysis.wording import counted, in_full
from graphite.core.inputs import listed, numbers
from graphite.files.names import loose, several

MOST_ARMS, MOST_GROUPS = 10, 30
MOST_CODES = 6  # A subgroup's column with more numbers than this is a measurement.
PACKED_DATES = (19000101, 21001231)  # as in 19880421
MISSING_CODES = (-9, -99, -999, -9999, 99, 999, 9999, 99999)


class Coding(NamedTuple):
    """Which rows count as yes, and how many rows hold each value on either side."""

    is_yes: np.ndarray
    yes: dict[str, int]
    no: dict[str, int]


def labels(column: pd.Series) -> pd.Series:
    """A column of codes as text, with one spelling for each value. A blank is a gap."""
    spelled: dict[str, str] = {}
    values = column.astype(object)
    names = {value: _label(value) for value in values.dropna().unique()}
    names = {value: spelled.setdefault(_key(name), name) for value, name in names.items() if name}
    return values.map(names).astype("str")


def chosen(column: pd.Series, wanted: Any, parameter: str) -> list[str]:
    """The labels of `column` that a parameter's value, or list of values, stands for."""
    known = {_key(label): label for label in column.dropna().unique()}
    keys = [_key(_label(value)) for value in several(wanted)]
    if any(isinstance(value, bool) for value in several(wanted)):  # YAML reads Yes as True
        known = {
            key: known[word] for word, key in [("yes", "1"), ("no", "0")] if word in known
        } | known
    if not keys or not set(keys) <= set(known):
        raise ValueError(f"{holds(column)}, but {parameter} is {wanted!r}. Choose among those.")
    return list(dict.fromkeys(known[key] for key in keys))


def holds(column: pd.Series) -> str:
    values = listed(map(repr, column.value_counts().index), 12)
    return f"Column {column.name!r} holds {values or 'no value'}"


def is_zero_one(column: pd.Series) -> bool:
    return {_key(label) for label in column.dropna().unique()} <= {"0", "1"}


def choose_arms(column: pd.Series, treated_value: Any, control_value: Any) -> list[str]:
    """The labels of the control, and then of the arms to compare with it."""
    present = sorted(column.dropna().unique())
    if len(present) < 2:
        raise ValueError(f"{holds(column)}. treatment must name a column with two arms or more.")
    if treated_value is None and control_value is None and is_zero_one(column):
        treated_value = 1
    treated = [] if treated_value is None else chosen(column, treated_value, "treated_value")
    control = [] if control_value is None else chosen(column, control_value, "control_value")
    others = [label for label in present if label not in treated + control]
    if len(present) > MOST_ARMS and not (treated and control):
        raise ValueError(
            f"{holds(column)}, and {MOST_ARMS} arms are the limit. Choose the arms to compare, "
            "with control_value and a list as treated_value."
        )
    if not control and len(present) == 2 and not treated:
        raise ValueError(f"{holds(column)}. Say which one is treated, with treated_value.")
    if not control and len(others) != 1:
        raise ValueError(
            f"{holds(column)}. Say which one is the control, with control_value. It is compared "
            "with every other arm if treated_value is None, or else with the arms named there."
        )
    control, treated = (control, treated or others) if control else (others, treated)
    if len(control) > 1 or control[0] in treated or len(treated) >= MOST_ARMS:
        raise ValueError(
            f"control_value must be one arm, and treated_value up to {MOST_ARMS - 1} others."
        )
    return control + treated


def coding(column: pd.Series, value: Any, parameter: str, meaning: str) -> Coding:
    """Yes where the column holds `value`. A third value is a no only if `value` is a list."""
    column = labels(column)
    if value is None and not is_zero_one(column):
        raise ValueError(f"{holds(column)}. Say which means {meaning}, with {parameter}.")
    if value is None:
        yes = [label for label in column.unique() if _key(label) == "1"]
    else:
        yes = chosen(column, value, parameter)
    counts = column.value_counts()
    if len(counts) > 2 and not np.ndim(value) and not isinstance(value, set):
        raise ValueError(
            f"{holds(column)}. With more than two values, give {parameter} as a list of all that "
            f"mean {meaning}, such as [{value!r}]. Every other value then means the opposite. "
            "Name one that means no answer in read_options, as in {'missing': ['Unknown']}."
        )
    return Coding(column.isin(yes).to_numpy(), dict(counts[yes]), dict(counts.drop(yes)))


def event_coding(column: pd.Series, value: Any) -> Coding:
    if value is None and re.search("cnsr|cens|alive|survived", str(column.name), re.IGNORECASE):
        raise ValueError(
            f"In a column named {column.name!r}, 1 may mean censored or may mean the event. Say "
            "which value means that the event was seen, with event_value."
        )
    return coding(column, value, "event_value", "that the event was seen")


def holds_dates(column: pd.Series) -> bool:
    """Whether every value is a date, written with the year first."""
    values = column.dropna()
    if column.dtype.kind == "M":
        return True
    if column.dtype.kind in "biuf":
        return bool(len(values) and values.between(*PACKED_DATES).all())
    return bool(len(values) and values.astype("str").str.match(r"\s*\d{4}[-/]\d\d?[-/]\d").all())


def moments(column: pd.Series) -> pd.Series:
    """Dates as days since 1970, or plain numbers as they are. Gaps stay gaps."""
    values = column.dropna()
    if holds_dates(column):
        text = values if column.dtype.kind == "M" else values.map(_label)
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    else:
        days = pd.to_numeric(values, errors="coerce").astype(float)
    if len(bad := values[~np.isfinite(days)]):
        raise ValueError(
            f"Column {column.name!r} must hold dates with the year first, such as 2020-01-31, but "
            f"row {bad.index[0]} has {str(bad.iloc[0])!r}. Correct it, or convert the column with "
            "pandas.to_datetime and its format, and give the DataFrame as table."
        )
    return days.reindex(column.index)


def amounts(column: pd.Series, *, is_time: bool) -> np.ndarray:
    """An outcome that is a number. If it holds something else, the error says what to set."""
    name = f"Column {column.name!r}"
    if column.dtype.kind == "m":
        return (column / pd.Timedelta(days=1)).to_numpy(float)
    if holds_dates(column) and (is_time or column.dtype.kind not in "iuf"):
        raise ValueError(f"{name} holds dates. Name the column of first dates as start.")
    if not is_time and pd.to_numeric(column.astype(object), errors="coerce").isna().all():
        raise ValueError(
            f"{holds(labels(column))}. Say which of them counts as yes, with outcome_value."
        )
    return numbers(column.astype(object), name)


def warn_of_missing_code(column: pd.Series) -> None:
    """A value such as -999, further from the others than they are from each other."""
    if column.dtype.kind not in "iuf":
        return
    for code in set(MISSING_CODES) & {column.min(), column.max()}:
        rest = column[column != code].dropna()
        if (rest - code).abs().min() > rest.max() - rest.min() > 0:
            warnings.warn(
                f"Column {column.name!r} holds {code}, far from its other values, in "
                f"{counted(int((column == code).sum()), 'row')}. It was taken as a number. If it "
                f"means no value, set read_options to {{'missing': [{code}]}}.",
                stacklevel=2,
            )


def groups_of(column: pd.Series) -> pd.Series:
    """Ordered groups: a column's values, or its thirds if it is a measurement. Gaps are one too."""
    if column.dtype.kind in "iuf" and column.nunique() > MOST_CODES:
        cuts = np.unique(column.quantile([1 / 3, 2 / 3], interpolation="lower"))
        rounded = np.unique([float(f"{cut:.4g}") for cut in cuts])
        cuts = rounded if len(rounded) == len(cuts) else cuts
        shown, edges = [in_full(cut) for cut in cuts], [-np.inf, *cuts, np.inf]
        names = [f"up to {shown[0]}", *(f"over {a}, up to {b}" for a, b in pairwise(shown))]
        groups = pd.cut(column, edges, labels=[*names, f"over {shown[-1]}"])
    else:
        order = labels(column.dropna().drop_duplicates().sort_values()).dropna().unique()
        groups = labels(column).astype(pd.CategoricalDtype(order))
    if len(groups.cat.categories) > MOST_GROUPS:
        raise ValueError(
            f"Column {column.name!r} would make {len(groups.cat.categories):,} subgroups, and the "
            f"limit is {MOST_GROUPS}. Merge its values, or take it out of subgroups."
        )
    return groups.cat.add_categories("(missing)").fillna("(missing)").cat.remove_unused_categories()


def _label(value: Any) -> str:
    """The code 2.0 as 2: a gap in its column, or the file's format, made it a float."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole else value).strip()


def _key(label: str) -> str:
    key = re.sub(r"^(-?\d+)\.0+$", r"\1", loose(label))
    return {"true": "1", "false": "0"}.get(key, key)

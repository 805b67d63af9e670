"""A study's arms and their stated chances, as users give them: 0 and 1, or by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.core.inputs import as_pandas, binary, check_rows, check_size, labels, listed, numbers

MIN_CLUSTERS_PER_ARM, MIN_ROWS_PER_ARM = 3, 10
MAX_UNIT_ARMS = 50_000_000
ROUNDING = 1.5e-3  # by which stated chances may miss a sum of 1, as three times 0.333 does


class Arms(NamedTuple):
    """Which arm each unit got. The control comes first."""

    codes: np.ndarray  # each unit's place in `names`
    names: list[Any]
    control: Any  # None for a 0/1 treatment

    @property
    def indicators(self) -> np.ndarray:
        """(units, arms)."""
        return self.codes[:, None] == np.arange(len(self.names))

    def completed(self, chances: np.ndarray) -> np.ndarray:
        """(units, arms), from every arm's chance or, of two arms, from just the second's."""
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances

    def by_name(self, values: np.ndarray, rows: pd.Index) -> Any:
        """(units, other arms) as users get it: a table or, for a 0/1 treatment, a vector."""
        if self.control is None:
            return values[:, 0].copy()
        table = pd.DataFrame(values, rows, self.names[1:])
        table.attrs["control"] = self.control  # so that a policy knows of an arm with no column
        return table

    def spoken(self, arm: int) -> str:
        name = self.names[arm]
        return f"the {name} arm" if self.control is None else f"arm {name!r}"

    def place(self, name: Any, argument: str) -> int:
        if self.control is None:
            raise ValueError(f"{argument} needs named arms. Give fit a control, as in control=0.")
        return _place(name, self.names, argument)


def read_arms(treatment: Any, control: Any, weights: np.ndarray, clusters: np.ndarray) -> Arms:
    """The arms of a 0/1 treatment or, given `control`, of one that holds their names."""
    if control is None:
        arms = Arms(binary(treatment, "treatment").astype(np.int64), ["control", "treated"], None)
    else:
        codes, found = labels(treatment, "treatment")
        names = found.to_list()
        first = _place(control, names, "control")
        codes = np.where(codes == first, 0, codes + (codes < first)).astype(np.int64)
        names.insert(0, names.pop(first))
        arms = Arms(codes, names, names[0])
    if len(np.unique(arms.codes[weights > 0])) < 2:
        raise ValueError(
            "treatment puts everyone in one arm. Effects need treated and control units, "
            "both with positive sample_weight."
        )
    if control is not None:
        _check_named(arms, clusters, weights > 0)
    return arms


def chances_by_row(propensity: Any, control: Any, X: Any) -> Any:
    """The part of a stated propensity that has a row per unit, to check against other arguments."""
    if control is not None and isinstance(propensity, Mapping):
        varying = {f"propensity[{arm!r}]": v for arm, v in propensity.items() if np.ndim(v)}
        check_rows(X=X, **varying)
        return None
    is_by_arm = control is not None and np.ndim(propensity) == 1 and len(propensity) != len(X)
    return propensity if np.ndim(propensity) and not is_by_arm else None


def read_chances(propensity: Any, arms: Arms, weights: np.ndarray) -> np.ndarray:
    """(units, arms): every unit's stated chance of every arm."""
    propensity, n = as_pandas(propensity), len(weights)
    is_short = isinstance(propensity, pd.Series) and len(propensity) != n
    is_table = isinstance(propensity, pd.DataFrame) and propensity.shape[1] > 1

    def column(values: Any, name: str) -> np.ndarray:
        return numbers(values if np.ndim(values) else np.full(n, values), name)

    if isinstance(propensity, Mapping) or is_short or is_table:
        _match_names([name for name, _ in propensity.items()], arms)
        given = dict(propensity.items())
        chances = np.column_stack([column(given[a], f"propensity[{a!r}]") for a in arms.names])
    elif len(arms.names) == 2 and np.shape(propensity)[:1] in [(), (n,)]:
        chances = arms.completed(column(propensity, "propensity")[:, None])
    else:
        example = listed(f"{name!r}: 1 / {len(arms.names)}" for name in arms.names)
        raise ValueError(
            f"propensity must give every arm's chance by name, as in {{{example}}}, or as a "
            "DataFrame with a row per unit and a column per arm."
        )
    chances[(weights == 0) & (chances == 0).any(axis=1)] = 1 / len(arms.names)  # they take no part
    totals = chances.sum(axis=1)
    if (wrong := np.abs(totals - 1) > ROUNDING).any():
        where = "" if np.ptp(totals) == 0 else f" at position {wrong.argmax()}"
        raise ValueError(
            f"propensity's chances sum to {totals[wrong][0]:.4g}{where}, not to 1. Give the chance "
            "of every arm, the control included. If you left out an arm's rows, divide the other "
            "chances by their sum."
        )
    return chances / totals[:, None]


def _place(name: Any, names: list[Any], argument: str) -> int:
    if np.ndim(name) or name not in names:
        raise ValueError(
            f"{argument}={name!r} is not among the arms in treatment. Choose one of "
            f"{listed(map(repr, names), 20)}."
        )
    return names.index(name)


def _check_named(arms: Arms, clusters: np.ndarray, used: np.ndarray) -> None:
    names = pd.Series(arms.names, dtype=object)
    alike = names[names.astype(str).str.strip().duplicated(keep=False)]
    if len(alike):
        raise ValueError(
            f"treatment spells an arm in several ways: {listed(map(repr, alike))}. Give each arm "
            "one spelling, for example with .astype(str).str.strip()."
        )
    members = pd.DataFrame({"arm": arms.codes[used], "cluster": clusters[used]})
    rows, groups = (
        np.bincount(table["arm"], minlength=len(names))
        for table in (members, members.drop_duplicates())
    )
    small = np.flatnonzero((rows < MIN_ROWS_PER_ARM) | (groups < MIN_CLUSTERS_PER_ARM)).tolist()
    if small:
        sizes = listed(
            f"{arms.spoken(arm)} has {rows[arm]} rows"
            + (f" in {groups[arm]} clusters" if groups[arm] < rows[arm] else "")
            for arm in small
        )
        raise ValueError(
            f"An arm of treatment is absent or too small: {sizes}. Each needs {MIN_ROWS_PER_ARM} "
            f"rows of positive weight, in {MIN_CLUSTERS_PER_ARM} or more clusters. Leave out its "
            "rows, or merge it with another arm."
        )
    check_size(len(used) * len(names), MAX_UNIT_ARMS, "rows times arms")


def _match_names(given: list[Any], arms: Arms) -> None:
    if arms.control is None:
        raise ValueError(
            "propensity names arms, so say which is the control, as in control=0. Or give the "
            "chance of treatment: one number, or one per unit."
        )
    problems = {
        "has no chance for": [name for name in arms.names if name not in given],
        "names an arm that is absent from treatment:": [n for n in given if n not in arms.names],
        "repeats": [name for name in arms.names if given.count(name) > 1],
    }
    found = [f"{what} {listed(map(repr, names))}" for what, names in problems.items() if names]
    if found:
        raise ValueError(
            f"propensity {', and '.join(found)}. Arms are matched by name, so give one chance for "
            f"each of {listed(map(repr, arms.names), 20)}."
        )

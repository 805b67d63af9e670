"""A screen as the models see it: measured pairs, on the scale that suits their outcomes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from graphite.core.covariates import as_matrix, learn_schema, row_keys
from graphite.core.inputs import bounded_numbers, check_size
from graphite.datasets.screens import Screen
from graphite.models.base import MAX_ROWS
from graphite.models.graphgp.outcomes import learn_scale
from graphite.molecules.graphs import NAME_ONLY, read_treatments

MIN_UNITS = 20
FEW_PROFILES = 5


class ScreenTask(NamedTuple):
    """If `is_log`, the models see each outcome's logarithm."""

    screen: Screen
    x: pd.DataFrame  # the covariates as numbers
    units: pd.DataFrame  # profile: shared by identical units; group: what stays in one fold
    drugs: pd.DataFrame  # smiles; molecule: shared by ids of one; floor and ceiling, as recorded
    pairs: pd.DataFrame  # unit, drug, outcome, side, measured (as recorded), and those ids
    higher_is_better: bool
    is_log: bool

    @property
    def has_structures(self) -> bool:
        return not self.drugs["smiles"][self.pairs["drug"].unique()].str.startswith(NAME_ONLY).all()

    def limits(self, drugs: pd.Series) -> np.ndarray:
        """(2, rows): the least and the most that the assay can report for these drugs."""
        return self.drugs.loc[drugs, ["floor", "ceiling"]].to_numpy().T

    def clipped(self, values: Any, drugs: pd.Series) -> np.ndarray:
        """A model's values, within the limits."""
        with np.errstate(divide="ignore"):
            limits = np.log(self.limits(drugs)) if self.is_log else self.limits(drugs)
        return np.clip(np.asarray(values), *limits)

    def recorded(self, values: Any) -> Any:
        """Values on the user's scale."""
        return np.exp(values) if self.is_log else values


def make_task(
    screen: Screen, higher_is_better: bool, scale: str = "auto", groups: pd.Series | None = None
) -> ScreenTask:
    """`groups` has a label for each unit. Units with one label stay in one fold."""
    check_size(int(screen.outcomes.count().sum()), MAX_ROWS, "measured pairs")
    pairs = screen.pairs().drop(columns="smiles")
    pairs["outcome"], pairs["side"] = bounded_numbers(pairs["outcome"], "outcomes")
    pairs["measured"] = pairs["outcome"]
    X = screen.covariates
    x = pd.DataFrame(as_matrix(X, learn_schema(X), allow_missing=True), X.index, copy=False)
    profile = _profiles(x.to_numpy())
    is_measured = X.index.isin(pairs["unit"])
    group = profile if groups is None else _joined(profile, groups, is_measured)
    units = pd.DataFrame({"profile": profile, "group": group}, X.index)
    drugs = screen.smiles.to_frame("smiles")
    drugs["molecule"] = read_treatments(screen.smiles, "smiles")[1]
    pairs = pairs.join(units, on="unit").join(drugs["molecule"], on="drug")
    _check_enough(pairs)
    is_log, limits = _scale(pairs, drugs.index, scale)
    if is_log:
        pairs["outcome"] = np.log(pairs["outcome"])
    return ScreenTask(screen, x, units, drugs.join(limits), pairs, higher_is_better, is_log)


def _profiles(x: np.ndarray) -> np.ndarray:
    """A number for each unit, shared by ids with the same covariates, which no model can part.

    A handful of profiles with no measurements in them are kinds of unit, such as tissues, and then
    each id is its own.
    """
    keys = pd.factorize(row_keys(x, rounded=True))[0]
    count = keys.max() + 1
    if count < FEW_PROFILES or (count < MIN_UNITS and (x % 1 > 0).any(axis=0).sum() < 2):
        return np.arange(len(x))
    return keys


def _joined(profile: np.ndarray, groups: pd.Series, is_measured: np.ndarray) -> np.ndarray:
    """The user's groups, merged where measured units of one profile lie in several."""
    label = pd.factorize(groups, use_na_sentinel=False)[0]
    links = (np.ones(is_measured.sum()), (label[is_measured], profile[is_measured]))
    members = sparse.csr_array(links, (label.max() + 1, profile.max() + 1))
    return connected_components(members @ members.T)[1][label]


def _check_enough(pairs: pd.DataFrame) -> None:
    units, molecules, values = pairs[["unit", "molecule", "outcome"]].nunique()
    if units < MIN_UNITS or molecules < 2 or values < 2:
        raise ValueError(
            f"Comparing models needs outcomes that vary, for at least {MIN_UNITS} units and 2 "
            f"molecules. This screen has {values} different outcomes, {units} units and "
            f"{molecules} molecules."
        )


def _scale(pairs: pd.DataFrame, drugs: pd.Index, scale: str) -> tuple[bool, pd.DataFrame]:
    """Whether to take logarithms, and the least and the most that each drug's outcome can be."""
    y, side = pairs["outcome"].to_numpy(), pairs["side"].to_numpy()
    if scale == "log" and y.min() <= 0:
        raise ValueError(f"scale='log' needs outcomes above 0, but one is {y.min():g}.")
    code, measured = pd.factorize(pairs["drug"])
    found = learn_scale(y, side, code, scale if y.min() > 0 else "linear")
    low, high = found.caps[:, measured.get_indexer(drugs)]  # -1 is the entry for a new drug
    limits = pd.DataFrame({"floor": low, "ceiling": high}, drugs)
    for name, sign in [("floor", -1), ("ceiling", 1)]:
        # A typed bound is the assay's limit if nothing was recorded beyond it.
        furthest = pd.Series(sign * y).groupby(code).transform("max").to_numpy()
        is_limit = (side == sign) & (sign * y == furthest)
        typed = pairs[is_limit].groupby("drug")["outcome"].first().reindex(drugs)
        if len(y[is_limit]) and (sign * y[is_limit]).max() == furthest.max():
            typed[~drugs.isin(measured)] = sign * furthest.max()
        limits[name] = typed.fillna(limits[name])
    if y.min() >= 0:
        limits = limits.clip(0, 1 if y.max() <= 1 else None)
    return found.log_sign > 0, limits

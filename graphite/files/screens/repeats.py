"""Pairs that were measured more than once: replicates may be averaged, but doses not in silence."""

import re

import numpy as np
import pandas as pd

from graphite.core.inputs import listed
from graphite.files.names import loose, several
from graphite.files.screens.sources import ScreenOptions

_DOSE = (
    r"(?i)^(?!.*[a-z]\d0).*(dos[ea]|conc|molar|(\b|_)([uµμnm]m|[mnuµ]g|time|hours?|days?)(\b|_))"
)


def averaged(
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

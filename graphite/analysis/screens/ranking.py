"""Each unit's drugs in order, with intervals drawn from the held-out errors."""

from typing import Any

import numpy as np
import pandas as pd

from graphite.analysis.screens.folds import predict_pairs
from graphite.analysis.screens.task import ScreenTask

MIN_ERRORS = 30  # the fewest held-out errors that an interval is drawn from
_PRIOR_ERRORS = 4  # the weight of the common scale in the scale of one molecule
_SITUATION = ["new_unit", "new_molecule"]


def rank_drugs(
    task: ScreenTask, model: Any, held_out: pd.DataFrame, level: float, for_new: Any = None
) -> pd.DataFrame:
    """Fit `model` to everything and rank each unit's drugs. `for_new` predicts untested molecules.

    `held_out` holds the errors that those models made, each in its own situations.
    """
    train, ids = task.pairs, [task.units.index, task.drugs.index]
    table = pd.MultiIndex.from_product(ids, names=["unit", "drug"]).to_frame(index=False)
    table = table.join(task.drugs["molecule"], on="drug")
    table["new_unit"] = ~table["unit"].isin(train["unit"].unique())
    table["new_molecule"] = ~table["molecule"].isin(train["molecule"].unique())
    unclipped = pd.Series(predict_pairs(model, task, train, table))
    if for_new not in (None, model) and (is_new := table["new_molecule"]).any():
        unclipped[is_new] = predict_pairs(for_new, task, train, table[is_new])
    # Ranks come from beyond the assay's limits too, where they would otherwise tie.
    ranks = unclipped.groupby(table["unit"]).rank("min", ascending=not task.higher_is_better)
    table["rank"] = ranks.astype(int)
    centre, margin = task.clipped(unclipped, table["drug"]), margins(held_out, table, level)
    limits = task.limits(table["drug"])
    columns = {"predicted": unclipped, "low": centre - margin, "high": centre + margin}
    for name, values in columns.items():
        table[name] = np.clip(task.recorded(values), *limits)
    measured = train.assign(bound=train["side"].map({1: ">", -1: "<"}))
    shown = ["measured", "bound"] if train["side"].any() else ["measured"]
    table = table.merge(measured[["unit", "drug", *shown]], how="left")
    table = table.iloc[np.lexsort([table["rank"], pd.factorize(table["unit"])[0]])]
    order = ["unit", "rank", "drug", "predicted", "low", "high", *shown, *_SITUATION]
    return table[order].reset_index(drop=True)


def margins(held_out: pd.DataFrame, pairs: pd.DataFrame, level: float) -> np.ndarray:
    """Each pair's half-width: a quantile of the held-out errors made in the same situation.

    A situation with too few errors borrows those of new units, or failing that, all of them.
    """
    result = np.empty(len(pairs))
    for (new_unit, new_molecule), rows in pairs.groupby(_SITUATION).indices.items():
        alike = held_out["new_molecule"] == new_molecule
        choices = [alike & (held_out["new_unit"] == is_new) for is_new in (new_unit, True)]
        enough = [chosen for chosen in [*choices, alike] if chosen.sum() >= MIN_ERRORS]
        errors = held_out[enough[0]] if enough else held_out
        result[rows] = _margin(errors, pairs["molecule"].iloc[rows], new_molecule, level)
    return result


def coverage(held_out: pd.DataFrame, level: float = 0.9) -> pd.DataFrame:
    """How often one model's held-out outcomes fall in intervals drawn from the other folds."""
    parts = []
    for fold, rows in held_out.groupby("fold"):
        margin = margins(held_out[held_out["fold"] != fold], rows, level)
        inside = (rows["outcome"] - rows["predicted"]).abs() <= margin
        parts.append(rows.assign(inside=inside, margin=margin))
    return (
        pd.concat(parts)
        .groupby(_SITUATION)
        .agg(pairs=("inside", "size"), coverage=("inside", "mean"), margin=("margin", "mean"))
    )


def _margin(errors: pd.DataFrame, molecules: pd.Series, is_new: bool, level: float) -> Any:
    """Every molecule counts once, as it does in a ranking. A known one has its own error scale."""
    squares = (errors["outcome"] - errors["predicted"]) ** 2
    by_molecule = squares.groupby(errors["molecule"])
    weight = 1 / by_molecule.transform("size")
    if is_new or not squares.any():
        scores, scale, independent = squares, 1.0, by_molecule.ngroups
    else:
        prior = _PRIOR_ERRORS * squares.mean()
        total, count = by_molecule.sum() + prior, by_molecule.size() + _PRIOR_ERRORS
        # An error is measured against the scale of the others, as a future one will be.
        own = errors["molecule"]
        scores = squares * (own.map(count) - 1) / (own.map(total) - squares)
        scale = molecules.map(total / count).fillna(squares.mean())
        independent = min(errors["unit"].nunique(), weight.sum() ** 2 / (weight**2).sum())
    share = min(1.0, level * (1 + 1 / independent))  # the conformal allowance for a small sample
    return np.sqrt(scale * np.quantile(scores, share, weights=weight, method="inverted_cdf"))

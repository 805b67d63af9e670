"""An analyst's own screen: which model to trust, and each unit's drugs in order, with intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from graphite.core.covariates import as_matrix, learn_schema, row_keys
from graphite.core.inputs import check_size
from graphite.core.progress import progress_bar
from graphite.core.seeding import seeded
from graphite.datasets.screens import Screen
from graphite.models.base import MAX_ROWS
from graphite.models.baselines.simple import DrugMean
from graphite.models.lookup import build_model
from graphite.molecules.graphs import read_treatments

BASELINE = "Drug mean"
MIN_UNITS = 20
MIN_ERRORS = 30  # the fewest held-out errors that an interval is drawn from
_PRIOR_ERRORS = 4  # the weight of the common scale in the scale of one molecule
_SITUATION = ["new_unit", "new_molecule"]


def make_models(settings: Mapping[str, Mapping[str, Any]], seed: int) -> dict[str, Any]:
    """The per-drug mean, and graphite's models of these names with these settings."""
    if not (isinstance(settings, Mapping) and settings):
        raise TypeError('models must give each name its settings, as in {"GraphGP": {}}.')
    models: dict[str, Any] = {BASELINE: DrugMean()}
    for name, chosen in settings.items():
        models[name] = seeded(build_model(name), seed).set_params(**(chosen or {}))
    return models


def molecule_codes(screen: Screen) -> pd.Series:
    """A number for each drug, shared by the ids of one molecule."""
    return pd.Series(read_treatments(screen.smiles, "smiles")[1], screen.smiles.index)


def profile_codes(screen: Screen) -> pd.Series:
    """A number for each unit, shared by ids with the same covariates, which no model can part.

    A handful of profiles are kinds of unit, such as tissues, and then each id is its own.
    """
    X = screen.covariates
    keys = pd.factorize(row_keys(as_matrix(X, learn_schema(X), allow_missing=True)))[0]
    return pd.Series(keys if keys.max() + 1 >= MIN_UNITS else np.arange(len(X)), X.index)


def measured_pairs(screen: Screen) -> pd.DataFrame:
    """The screen's pairs with their molecules, if they are enough to compare models on."""
    check_size(int(screen.outcomes.count().sum()), MAX_ROWS, "measured pairs")
    pairs = screen.pairs()
    pairs["molecule"] = pairs["drug"].map(molecule_codes(screen))
    pairs["profile"] = pairs["unit"].map(profile_codes(screen))
    units, molecules, values = pairs[["unit", "molecule", "outcome"]].nunique()
    if units < MIN_UNITS or molecules < 2 or values < 2:
        raise ValueError(
            f"Comparing models needs outcomes that vary, for at least {MIN_UNITS} units and 2 "
            f"molecules. This screen has {values} different outcomes, {units} units and "
            f"{molecules} molecules."
        )
    return pairs


def held_out_rows(pairs: pd.DataFrame, n_folds: int, seed: int) -> list[np.ndarray]:
    """For each fold, the rows of its units and of its molecules, and a few rows of other units."""
    if not 2 <= n_folds <= MIN_UNITS:
        raise ValueError(f"n_folds must be from 2 to {MIN_UNITS}, not {n_folds}.")
    rng = np.random.default_rng(seed)

    def folds_of(column: str) -> np.ndarray:
        codes, values = pd.factorize(pairs[column], sort=True)
        return rng.permutation(len(values))[codes] % n_folds

    unit, molecule = folds_of("profile"), folds_of("molecule")
    # These show how well the gaps of a measured unit are filled, so they come from such units only.
    gap = np.where(
        pairs.duplicated("profile", keep=False), rng.integers(3 * n_folds, size=len(unit)), -1
    )
    return [(unit == k) | (molecule == k) | (gap == k) for k in range(n_folds)]


def cross_validate(
    screen: Screen,
    models: Mapping[str, Any],
    higher_is_better: bool,
    n_folds: int = 5,
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """A row for each model and held-out pair: its prediction, and what was new to the model."""
    pairs = measured_pairs(screen)
    folds = held_out_rows(pairs, n_folds, seed)
    if min((~held).sum() for held in folds) < MIN_UNITS // 4:
        raise ValueError("Nearly all outcomes are of one molecule, so it cannot be held out.")
    models = {BASELINE: DrugMean(), **models}
    jobs = [(k, *named) for k in range(n_folds) for named in models.items()]
    parts = []
    for fold, name, model in progress_bar(jobs, "Comparing models", progress):
        train, test = pairs[~folds[fold]], pairs[folds[fold]]
        predicted = _predict_pairs(model, screen, train, test, higher_is_better)
        parts.append(
            _with_situation(test, train).assign(fold=fold, model=name, predicted=predicted)
        )
    return pd.concat(parts, ignore_index=True).drop(columns="smiles")


def rank_drugs(
    screen: Screen,
    model: Any,
    held_out: pd.DataFrame,
    higher_is_better: bool,
    level: float = 0.9,
) -> pd.DataFrame:
    """Fit `model` to everything and rank each unit's drugs. `held_out` is that model's rows."""
    if held_out["model"].nunique() != 1:
        raise ValueError("held_out must be the rows of one model: the one being fitted.")
    train = measured_pairs(screen)
    table = screen.outcomes.rename_axis(index="unit", columns="drug").stack().rename("measured")
    table = table.reset_index()
    table["molecule"] = table["drug"].map(molecule_codes(screen))
    table["profile"] = table["unit"].map(profile_codes(screen))
    table = _with_situation(table, train)
    table["predicted"] = _predict_pairs(model, screen, train, table, higher_is_better)
    margin = margins(held_out, table, level)
    table["low"], table["high"] = table["predicted"] - margin, table["predicted"] + margin
    ranks = table.groupby("unit")["predicted"].rank(method="min", ascending=not higher_is_better)
    table["rank"] = ranks.astype(int)
    table = table.iloc[np.lexsort([table["rank"], pd.factorize(table["unit"])[0]])]
    columns = ["unit", "rank", "drug", "predicted", "low", "high", "measured", *_SITUATION]
    return table[columns].reset_index(drop=True)


def margins(held_out: pd.DataFrame, pairs: pd.DataFrame, level: float) -> np.ndarray:
    """Each pair's half-width: a quantile of the held-out errors made in the same situation.

    A situation with too few errors borrows those of new units, or failing that, all of them.
    """
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.9, not {level}.")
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
        parts.append(rows.assign(inside=inside, width=2 * margin))
    return (
        pd.concat(parts)
        .groupby(_SITUATION)
        .agg(pairs=("inside", "size"), coverage=("inside", "mean"), width=("width", "mean"))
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


def _with_situation(pairs: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    return pairs.assign(
        new_unit=~pairs["profile"].isin(train["profile"].unique()),
        new_molecule=~pairs["molecule"].isin(train["molecule"]),
    )


def _predict_pairs(
    model: Any, screen: Screen, train: pd.DataFrame, test: pd.DataFrame, higher_is_better: bool
) -> np.ndarray:
    """Fit a copy of `model` to `train`, and predict `test` on the user's scale."""
    if not isinstance(higher_is_better, bool | np.bool_):
        raise TypeError(f"higher_is_better must be True or False, not {higher_is_better!r}.")
    sign = 1 if higher_is_better else -1  # the models take a higher outcome for a better one
    (unit, units), (drug, drugs) = pd.factorize(test["unit"]), pd.factorize(test["drug"])
    X = screen.covariates if model.allows_missing else _without_gaps(screen.covariates)
    fitted = clone(model).fit(
        X,
        train["smiles"].to_numpy(),
        sign * train["outcome"].to_numpy(),
        units=train["unit"].to_numpy(),
        groups=train["profile"].to_numpy(),
        catalogue=() if model.predicts_unseen else screen.smiles[drugs],
    )
    predicted = fitted.predict(X.loc[units], screen.smiles[drugs])
    return sign * predicted.to_numpy()[unit, drug]


def _without_gaps(X: pd.DataFrame) -> pd.DataFrame:
    """Each gap as its column's mean, for the models that take none."""
    if not X.isna().any(axis=None):
        return X
    table = pd.DataFrame(as_matrix(X, learn_schema(X), allow_missing=True), X.index)
    return table.fillna(table.mean()).fillna(0)

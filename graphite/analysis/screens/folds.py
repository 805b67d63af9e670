"""Each model's predictions for units, molecules and single pairs that it has not seen."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from graphite.analysis.screens.task import MIN_UNITS, ScreenTask
from graphite.core.inputs import listed
from graphite.core.progress import progress_bar
from graphite.core.seeding import seeded
from graphite.models.baselines.simple import DrugMean
from graphite.models.lookup import build_model

BASELINE = "Drug mean"


def make_models(settings: Mapping[str, Mapping[str, Any]], seed: int) -> dict[str, Any]:
    """The per-drug mean, and graphite's models of these names with these settings."""
    if not (isinstance(settings, Mapping) and settings):
        raise TypeError('models must give each name its settings, as in {"GraphGP": {}}.')
    models: dict[str, Any] = {BASELINE: DrugMean()}
    for name, chosen in settings.items():
        try:
            model = seeded(build_model(name), seed)
            known = model.get_params()
            if unknown := [key for key in chosen or {} if key not in known]:
                raise ValueError(f"{name} has no setting {unknown[0]!r}, but {listed(known, 30)}.")
        except ValueError as error:
            raise ValueError(f"In models, {error}") from None
        quiet = {"progress": False} if "progress" in known else {}
        models[name] = model.set_params(**{**quiet, **(chosen or {})})
    return models


def held_out_rows(task: ScreenTask, n_folds: int, seed: int) -> list[np.ndarray]:
    """For each fold, the rows of its units and of its molecules, and a few rows of other units."""
    pairs, rng = task.pairs, np.random.default_rng(seed)
    if (groups := pairs["group"].nunique()) < n_folds:
        raise ValueError(
            f"n_folds is {n_folds}, but the units that must stay together (identical ones, and "
            f"those with one value of folds_by) form only {groups} groups. Use fewer folds, or "
            "another folds_by."
        )
    unit = _balanced(pairs["group"], pairs["unit"], n_folds, rng)
    molecule = _balanced(pairs["molecule"], pairs["molecule"], n_folds, rng)
    if not task.has_structures:  # nothing could tell a model about a hidden one
        molecule[:] = -1
    # These show how well the gaps of a measured unit are filled, so they come from such units only.
    gap = np.where(
        pairs.duplicated("profile", keep=False), rng.integers(3 * n_folds, size=len(unit)), -1
    )
    folds = [(unit == k) | (molecule == k) | (gap == k) for k in range(n_folds)]
    if min((~held).sum() for held in folds) < MIN_UNITS // 4:
        raise ValueError(
            "Nearly all outcomes are of one molecule or of one group of units, so too few are "
            "left to learn from when it is held out."
        )
    return folds


def _balanced(
    group: pd.Series, member: pd.Series, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold. Groups go, largest first, to the fold that has the fewest members."""
    sizes = member.groupby(group).nunique().sample(frac=1, random_state=rng)
    filled, fold = np.zeros(n_folds), {}
    for name, size in sizes.sort_values(ascending=False, kind="stable").items():
        fold[name] = filled.argmin()
        filled[fold[name]] += size
    return group.map(fold).to_numpy(copy=True)


def cross_validate(
    task: ScreenTask,
    models: Mapping[str, Any],
    n_folds: int = 5,
    seed: int = 0,
    progress: bool = False,
) -> pd.DataFrame:
    """A row for each model and held-out pair: its prediction, and what was new to the model."""
    pairs, folds = task.pairs, held_out_rows(task, n_folds, seed)
    models = {BASELINE: DrugMean(), **models}
    jobs = [(k, *named) for k in range(n_folds) for named in models.items()]
    parts = []
    for fold, name, model in progress_bar(jobs, "Comparing models", progress):
        train, test = pairs[~folds[fold]], pairs[folds[fold]]
        unclipped = predict_pairs(model, task, train, test)
        parts.append(
            test.assign(
                new_unit=~test["profile"].isin(train["profile"].unique()),
                new_molecule=~test["molecule"].isin(train["molecule"].unique()),
                fold=fold,
                model=name,
                predicted=task.clipped(unclipped, test["drug"]),
                merit=unclipped if task.higher_is_better else -unclipped,
            )
        )
    return pd.concat(parts).rename_axis("pair").reset_index()


def predict_pairs(
    model: Any, task: ScreenTask, train: pd.DataFrame, test: pd.DataFrame
) -> np.ndarray:
    """Fit a copy of `model` to `train`, and predict `test`."""
    sign = 1 if task.higher_is_better else -1  # the models take a higher outcome for a better one
    (unit, units), (drug, drugs) = pd.factorize(test["unit"]), pd.factorize(test["drug"])
    X, smiles = _covariates(task, model, train), task.drugs["smiles"]
    y, side = sign * train["outcome"].to_numpy(), sign * train["side"].to_numpy()
    if model.reads_raw_outcomes and side.any():
        y = np.char.add(np.select([side > 0, side < 0], [">", "<"], ""), y.astype(str))
    try:
        fitted = clone(model).fit(
            X,
            smiles[train["drug"]].to_numpy(),
            y,
            units=train["unit"].to_numpy(),
            groups=train["profile"].to_numpy(),
            catalogue=() if model.predicts_unseen else smiles[drugs],
        )
        predicted = fitted.predict(X.loc[units], smiles[drugs])
    except ValueError as error:
        raise ValueError(
            f"{type(model).__name__} cannot be fitted to this screen: {error} Change it in models, "
            "or leave it out."
        ) from None
    return sign * predicted.to_numpy()[unit, drug]


def _covariates(task: ScreenTask, model: Any, train: pd.DataFrame) -> pd.DataFrame:
    """For the models that take no gaps, each is its column's mean among the training units."""
    x = task.x
    if isinstance(model, DrugMean):
        return pd.DataFrame({"unused": 0.0}, x.index)
    if model.allows_missing or not (is_gap := np.isnan(x.to_numpy())).any():
        return x
    means = x.loc[train["unit"].unique()].mean().fillna(0).to_numpy()
    return pd.DataFrame(np.where(is_gap, means, x), x.index)

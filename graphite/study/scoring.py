"""One method on one trial: the unit of work behind every table and figure of the drug screens."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone

from graphite.datasets.screens import Screen
from graphite.evaluation.metrics import concordance, regret, rmse
from graphite.study.protocol import Trial, draw_trial

FIFTHS = ["0-20%", "20-40%", "40-60%", "60-80%", "80-100%"]


def score_method(
    screen: Screen, method: str, model: Any, seed: int, **setting: Any
) -> list[dict[str, Any]]:
    """`method` only labels the rows; `setting` goes to `draw_trial`."""
    return score_trial(draw_trial(screen, seed, **setting), model, seed)


def fit_seeded(trial: Trial, model: Any, seed: int) -> Any:
    """A fresh copy of `model`, fitted quietly, whose result depends on the seed alone."""
    model = clone(model)
    wanted = {"random_state": seed, "progress": False}
    model.set_params(**{name: wanted[name] for name in wanted.keys() & model.get_params().keys()})
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # sums over several threads round differently
    try:
        return trial.fit(model)
    finally:
        torch.set_num_threads(threads)


def score_trial(trial: Trial, model: Any, seed: int) -> list[dict[str, Any]]:
    """Test scores on all drugs, on each fifth of them by popularity, and at each λ not chosen."""
    model = fit_seeded(trial, model, seed)
    truth, predicted = trial.test.outcomes, trial.predict(model)
    chosen = {"lambda": getattr(model, "lambda_", np.nan), "chosen": True}
    rows = [chosen | {"drugs": "all"} | scores(truth, predicted)]
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(trial.test.covariates, trial.test.smiles, level=0.9)
        rows[0]["coverage"] = ((low <= truth) & (truth <= high)).sum().sum() / truth.count().sum()
    for fifth, drugs in popularity_fifths(trial, seed).items():
        rows.append(chosen | {"drugs": fifth} | scores(truth[drugs], predicted[drugs]))
    if hasattr(model, "predict_by_lambda"):
        tables = model.predict_by_lambda(trial.test.covariates, trial.test.smiles)
        del tables[model.lambda_]
        for strength, table in tables.items():
            rows.append(
                {"lambda": strength, "chosen": False, "drugs": "all"} | scores(truth, table)
            )
    return rows


def scores(truth: pd.DataFrame, predicted: pd.DataFrame) -> dict[str, Any]:
    metrics = {"rmse": rmse, "ci": concordance, "regret": regret}
    return {name: metric(truth, predicted) for name, metric in metrics.items()}


def popularity_fifths(trial: Trial, seed: int) -> dict[str, pd.Index]:
    """The test drugs, from the fifth that training drew most; ties are broken at random."""
    smiles = trial.test.smiles.sample(frac=1, random_state=seed)
    draws = smiles.map(trial.train.treatments.value_counts()).fillna(0)
    ranked = draws.sort_values(ascending=False, kind="stable").index
    parts = np.array_split(np.arange(len(ranked)), len(FIFTHS))
    return {fifth: ranked[part] for fifth, part in zip(FIFTHS, parts, strict=True) if len(part)}

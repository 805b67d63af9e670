"""One method on one trial: the unit of work behind every table and figure of the drug screens."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from graphite.core.seeding import seeded
from graphite.datasets.screens import Screen
from graphite.evaluation.metrics import concordance, regret, rmse
from graphite.study.protocol import Split, draw_trial

FIFTHS = ["0-20%", "20-40%", "40-60%", "60-80%", "80-100%"]


def score_method(
    screen: Screen, method: str, model: Any, seed: int, **setting: Any
) -> list[dict[str, Any]]:
    """`method` only labels the rows; `setting` goes to `draw_trial`."""
    return score_split(draw_trial(screen, seed, **setting), model, seed)


def fit_on_one_thread(split: Split, model: Any, seed: int) -> Any:
    """A fresh copy of `model`, fitted quietly, whose result depends on the seed alone."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # sums over several threads round differently
    try:
        return split.fit(seeded(model, seed))
    finally:
        torch.set_num_threads(threads)


def score_split(split: Split, model: Any, seed: int) -> list[dict[str, Any]]:
    """Test scores on all drugs, on each fifth of them by popularity, and at each λ not chosen."""
    model = fit_on_one_thread(split, model, seed)
    truth, predicted = split.test.outcomes, split.predict(model)
    chosen = {"lambda": getattr(model, "lambda_", np.nan), "chosen": True}
    rows = [chosen | {"drugs": "all"} | scores(truth, predicted)]
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(split.test.covariates, split.test.smiles, level=0.9)
        rows[0]["coverage"] = ((low <= truth) & (truth <= high)).sum().sum() / truth.count().sum()
    for fifth, drugs in popularity_fifths(split, seed).items():
        rows.append(chosen | {"drugs": fifth} | scores(truth[drugs], predicted[drugs]))
    if hasattr(model, "predict_by_lambda"):
        tables = model.predict_by_lambda(split.test.covariates, split.test.smiles)
        del tables[model.lambda_]
        for strength, table in tables.items():
            rows.append(
                {"lambda": strength, "chosen": False, "drugs": "all"} | scores(truth, table)
            )
    return rows


def scores(truth: pd.DataFrame, predicted: pd.DataFrame) -> dict[str, Any]:
    metrics = {"rmse": rmse, "ci": concordance, "regret": regret}
    return {name: metric(truth, predicted) for name, metric in metrics.items()}


def popularity_fifths(split: Split, seed: int) -> dict[str, pd.Index]:
    """The test drugs, from the fifth that training drew most; ties are broken at random."""
    smiles = split.test.smiles.sample(frac=1, random_state=seed)
    draws = smiles.map(split.train.treatments.value_counts()).fillna(0)
    ranked = draws.sort_values(ascending=False, kind="stable").index
    parts = np.array_split(np.arange(len(ranked)), len(FIFTHS))
    return {fifth: ranked[part] for fifth, part in zip(FIFTHS, parts, strict=True) if len(part)}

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
    """Test scores on all drugs at each λ, the chosen first; then on each fifth by popularity."""
    model = fit_on_one_thread(split, model, seed)
    X, truth, smiles = split.test
    if hasattr(model, "predict_by_lambda"):
        tables, validation = model.predict_by_lambda(X, smiles), model.history_.min()
        fits = [
            ({"lambda": key, "chosen": key == model.lambda_, "validation": validation[key]}, table)
            for key, table in sorted(tables.items(), key=lambda item: item[0] != model.lambda_)
        ]
    else:
        fits = [({"lambda": np.nan, "chosen": True}, split.predict(model))]
    rows = [labels | {"drugs": "all"} | scores(truth, table) for labels, table in fits]
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(X, smiles, level=0.9)
        rows[0]["coverage"] = ((low <= truth) & (truth <= high)).sum().sum() / truth.count().sum()
    labels, table = fits[0]
    for fifth, drugs in popularity_fifths(split, seed).items():
        rows.append(labels | {"drugs": fifth} | scores(truth[drugs], table[drugs]))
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

"""How far each model beats the per-drug mean on held-out pairs, and which one to use."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.stats import t as student

from graphite.analysis.screens.folds import BASELINE
from graphite.analysis.screens.task import ScreenTask
from graphite.evaluation.metrics import normalised_scores

QUESTIONS = ["new units", "new molecules"]
CONFIDENCE = 0.95


def compare(held_out: pd.DataFrame) -> pd.DataFrame:
    """Each model's RMSE, and its gain: the share of the per-drug mean's squared error it removes.

    The target "outcomes" is the values themselves. "differences" first takes out each unit's mean
    error, and so keeps only what matters to a ranking; it needs units with several drugs. The
    intervals hold jointly for all the models (Bonferroni).
    """
    rows = _with_questions(held_out)
    rows["error"] = rows["outcome"] - rows["predicted"]
    together = rows.groupby(["question", "model", "fold", "unit"])
    centred = rows.assign(error=rows["error"] - together["error"].transform("mean"))
    targets = {
        "outcomes": rows,
        "differences": centred[together["molecule"].transform("nunique") > 1],
    }
    tail = _tail(held_out)
    records = []
    for target, table in targets.items():
        for name in QUESTIONS:
            by_model = dict(list(table[table["question"] == name].groupby("model", sort=False)))
            # A claim about new units is about these drugs; one about new molecules is about others.
            clusters = ["group"] if name == QUESTIONS[0] else ["group", "molecule"]
            for model, errors in by_model.items():
                scores = _gain(errors, by_model[BASELINE], clusters, tail)
                records.append({"question": name, "target": target, "model": model, **scores})
    return pd.DataFrame(records)


def best_models(comparison: pd.DataFrame, structural: Iterable[str]) -> tuple[str, str]:
    """The model for tested drugs, and the one for untested molecules.

    The first is the most accurate on new units of those that beat the mean somewhere and are not
    clearly worse there, or else the mean itself. The second is the same, unless one of the
    `structural` models beats both it and the mean on new molecules.
    """
    scores = comparison[comparison["target"] == "outcomes"].sort_values("rmse", kind="stable")
    units, molecules = (scores[scores["question"] == question] for question in QUESTIONS)
    by_structure = molecules[molecules["model"].isin(structural) & (molecules["low"] > 0)]["model"]
    is_eligible = (units["low"] > 0) | (units["model"].isin(by_structure) & (units["high"] >= 0))
    if not is_eligible.any():
        return BASELINE, BASELINE
    best = units.loc[is_eligible, "model"].iloc[0]
    return best, next(name for name in [*molecules["model"], best] if name in {best, *by_structure})


def normalised(task: ScreenTask, held_out: pd.DataFrame) -> pd.DataFrame:
    """Each model's `normalised_scores` for each question: the folds' mean, weighted by pairs."""

    def wide(rows: pd.DataFrame, values: str) -> np.ndarray:
        table = np.full((len(units), len(drugs)), np.nan)
        table[unit[rows["pair"]], drug[rows["pair"]]] = rows[values]
        return table

    pairs, records = task.pairs.reset_index(names="pair"), []
    (unit, units), (drug, drugs) = pd.factorize(pairs["unit"]), pd.factorize(pairs["drug"])
    for _, hidden in held_out.groupby("fold"):
        train = wide(pairs[~pairs["pair"].isin(hidden["pair"])], "outcome")
        for key, rows in _with_questions(hidden).groupby(["question", "model"], sort=False):
            if rows["outcome"].nunique() > 1 and len(rows) > 2:
                scores = normalised_scores(wide(rows, "outcome"), wide(rows, "predicted"), train)
                records.append([*key, len(rows), *(len(rows) * s for s in scores.values())])
    names = ["question", "model", "pairs", "normalised_r2", "normalised_r"]
    sums = pd.DataFrame(records, columns=names).groupby(names[:2]).sum()
    return sums[names[3:]].div(sums["pairs"], axis=0).reset_index().assign(target="outcomes")


def first_choice(held_out: pd.DataFrame, model: str) -> tuple[float, float, float, int] | None:
    """The outcome of a new unit's first drug under `model`, less that under the per-drug mean.

    Both choose among the tested drugs that the unit took. Returns the mean difference, the ends of
    its interval and the number of units, or None if too few units had a choice.
    """
    rows = held_out[held_out["new_unit"] & ~held_out["new_molecule"]]
    rows = rows[rows.groupby(["model", "fold", "unit"])["molecule"].transform("nunique") > 1]
    best = rows[rows["merit"] == rows.groupby(["model", "fold", "unit"])["merit"].transform("max")]
    if best["group"].nunique() < 2:
        return None
    taken = best.groupby(["group", "unit", "model"])["outcome"].mean().unstack()
    difference = taken[model] - taken[BASELINE]
    sums = (difference - difference.mean()).groupby("group").sum()
    error = np.sqrt(len(sums) * sums.var()) / len(difference)
    margin = error * student.isf(_tail(held_out), len(sums) - 1)
    return difference.mean(), difference.mean() - margin, difference.mean() + margin, len(taken)


def _with_questions(held_out: pd.DataFrame) -> pd.DataFrame:
    rows = held_out[held_out["new_unit"] | held_out["new_molecule"]]
    return rows.assign(question=np.where(rows["new_molecule"], QUESTIONS[1], QUESTIONS[0]))


def _tail(held_out: pd.DataFrame) -> float:
    return (1 - CONFIDENCE) / 2 / max(1, held_out["model"].nunique() - 1)


def _gain(
    errors: pd.DataFrame, baseline: pd.DataFrame, clusters: list[str], tail: float
) -> dict[str, float]:
    """1 - MSE / the baseline's MSE, with a t interval that allows for errors shared in clusters."""
    squares, reference = errors["error"] ** 2, baseline["error"].to_numpy() ** 2
    total = reference.sum() or np.nan
    ratio = squares.sum() / total
    influence = (squares - ratio * reference) / total

    def variance(columns: list[str]) -> float:
        sums = influence.groupby([errors[column] for column in columns]).sum()
        return len(sums) * sums.var()

    # Cameron, Gelbach and Miller's two-way variance, never below that of either way alone.
    each = [variance([column]) for column in clusters]
    error = np.sqrt(np.max([*each, sum(each) - variance(clusters)]))
    margin = error * student.isf(tail, errors[clusters].nunique().min() - 1)
    gain, margin = round(1 - ratio, 9), round(margin, 9)  # or rounding noise could be a clear gain
    return {
        "rmse": np.sqrt(squares.mean()),
        "gain": gain,
        "low": gain - margin,
        "high": gain + margin,
    }

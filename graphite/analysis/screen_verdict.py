"""An analyst's screen in words: what was read, and whether any model beats the per-drug mean."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import t as student

from graphite.analysis.screen import (
    BASELINE,
    measured_pairs,
    molecule_codes,
)
from graphite.core.inputs import listed
from graphite.datasets.screens import Screen
from graphite.molecules.graphs import NAME_ONLY

QUESTIONS = ["new units", "new molecules"]
CONFIDENCE = 0.95


def description(screen: Screen) -> str:
    """What was read, in Markdown, so that a misreading shows before any model is fitted."""
    pairs, molecule = measured_pairs(screen), molecule_codes(screen)
    units, drugs = pairs["unit"].nunique(), pairs["drug"].nunique()
    outcome = pairs["outcome"]
    labels = screen.covariates.select_dtypes(exclude=["number", "bool"])
    candidates = molecule.index[~molecule.isin(pairs["molecule"])]
    ids = molecule.groupby(molecule).groups.values()
    twins = [" = ".join(map(quoted, names)) for names in ids if len(names) > 1]
    lines = [
        f"**{len(pairs):,} outcomes** for {units:,} units and {drugs:,} drugs "
        f"({len(pairs) / (units * drugs):.0%} of their pairs), from {outcome.min():.3g} to "
        f"{outcome.max():.3g}, with a median of {outcome.median():.3g}.",
        f"**Covariates:** {listed(map(quoted, screen.covariates), 12)}. "
        f"Read as labels: {listed(map(quoted, labels)) or 'none'}.",
        f"**Units with no outcomes,** to be ranked as well: {len(screen.outcomes) - units:,}.",
        f"**New candidates:** {listed(map(quoted, candidates)) or 'none'}.",
        f"**Ids of one molecule,** which are modelled as one drug: {listed(twins) or 'none'}.",
    ]
    if gaps := int(screen.covariates.isna().sum(axis=None)):
        lines.append(f"**Gaps in the covariates,** which are modelled: {gaps:,}.")
    if len(nameless := screen.smiles.index[screen.smiles.str.startswith(NAME_ONLY)]):
        lines.append(
            f"**Drugs with no structure,** which are modelled by name: {len(nameless):,} "
            f"({listed(map(quoted, nameless))})."
        )
    if outcome.min() > 0 and outcome.max() > 100 * outcome.median():
        lines.append("**A few huge outcomes will dominate the scores.** Consider logarithms.")
    return "\n".join(f"- {line}" for line in lines)


def compare(held_out: pd.DataFrame) -> pd.DataFrame:
    """Each model's RMSE, and its gain: the share of the per-drug mean's squared error it removes.

    The target "outcomes" is the values themselves. "differences" first takes out each unit's mean
    error, and so keeps only what matters to a ranking; it needs units with several drugs. The
    intervals hold jointly for all the models (Bonferroni).
    """
    rows = held_out[held_out["new_unit"] | held_out["new_molecule"]]
    question = np.where(rows["new_molecule"], QUESTIONS[1], QUESTIONS[0])
    rows = rows.assign(question=question, error=rows["outcome"] - rows["predicted"])
    together = rows.groupby(["question", "model", "fold", "unit"])
    centred = rows.assign(error=rows["error"] - together["error"].transform("mean"))
    targets = {
        "outcomes": rows,
        "differences": centred[together["molecule"].transform("nunique") > 1],
    }
    tail = (1 - CONFIDENCE) / 2 / max(1, rows["model"].nunique() - 1)
    records = []
    for target, table in targets.items():
        for name in QUESTIONS:
            by_model = dict(list(table[table["question"] == name].groupby("model", sort=False)))
            # A claim about new units is about these drugs; one about new molecules is about others.
            clusters = ["profile"] if name == QUESTIONS[0] else ["profile", "molecule"]
            for model, errors in by_model.items():
                scores = _gain(errors, by_model[BASELINE], clusters, tail)
                records.append({"question": name, "target": target, "model": model, **scores})
    return pd.DataFrame(records)


def best_model(comparison: pd.DataFrame) -> str:
    """The most accurate of the models that beat the mean somewhere, or else the mean itself.

    New units come first: a model that is clearly worse than the mean there is never chosen.
    """
    scores = comparison[comparison["target"] == "outcomes"]
    first = scores[scores["question"] == scores["question"].iloc[0]]
    winners = scores.loc[scores["low"] > 0, "model"]
    eligible = first[first["model"].isin(winners) & (first["high"] >= 0)]
    return eligible.sort_values("rmse")["model"].iloc[0] if len(eligible) else BASELINE


def verdict(comparison: pd.DataFrame) -> str:
    """The comparison in plain Markdown."""
    best = best_model(comparison)
    if best == BASELINE:
        return (
            "**Nothing beats the per-drug mean** clearly enough to rely on. The ranking therefore "
            "uses that mean: every unit gets the same order, and every new candidate is predicted "
            "to be an average drug. These data do not support choosing drugs unit by unit."
        )
    scores = comparison[comparison["model"] == best].dropna().set_index(["question", "target"])
    lines = [f"**{best} is the best model**, and the ranking uses it.", ""]
    for question in QUESTIONS:
        outcomes, differences = (_finding(scores, question, t) for t in ("outcomes", "differences"))
        lines.append(
            f"- **On {question}** it {outcomes}. On the differences between one unit's drugs, "
            f"which decide their order, it {differences}."
        )
    return "\n".join(lines)


def quoted(text: Any) -> str:
    """A user's text as a Markdown code span, where it is neither markup nor mathematics."""
    text = " ".join(str(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _finding(scores: pd.DataFrame, question: str, target: str) -> str:
    if (question, target) not in scores.index:
        return "cannot be checked with these data"
    gain, low, high = scores.loc[[(question, target)], ["gain", "low", "high"]].iloc[0]
    relation = (
        "beats" if low > 0 else "is **worse** than" if high < 0 else "does **not** clearly beat"
    )
    return f"{relation} the mean (gain {gain:z.0%}, interval {low:z.0%} to {high:z.0%})"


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

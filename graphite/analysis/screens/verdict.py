"""A screen's findings in plain sentences."""

import numpy as np
import pandas as pd

from graphite.analysis.page import strong
from graphite.analysis.screens.findings import ScreenFindings
from graphite.analysis.screens.folds import BASELINE
from graphite.analysis.screens.scores import QUESTIONS
from graphite.analysis.wording import counted, in_words, interval, number, percent
from graphite.files.screens.matching import LEFT_OUT

KINDS = {
    "GraphGP": "a Gaussian process",
    "DrugRidge": "a ridge regression for each drug",
    "DrugForest": "a random forest",
    "GraphITE": "a graph neural network",
}


def screen_verdict(found: ScreenFindings) -> list[str]:
    paragraphs = [_personal(found), _leaders(found), _new_molecules(found), _data(found)]
    return [paragraph for paragraph in paragraphs if paragraph]


def named(model: str) -> str:
    return f"{model} ({KINDS[model]})" if model in KINDS else model


def _personal(found: ScreenFindings) -> str:
    """Whether the covariates help to choose among one unit's drugs."""
    outcome, group = found.outcome, found.settings["folds_by"]
    whom = f"units from a held-out {group}" if group else "held-out units"
    if found.best == BASELINE:
        rivals = in_words(found.comparison["model"].unique()[1:], "or")
        return strong(
            "These data do not support choosing drugs unit by unit.",
            f"No model ({rivals}) predicts {outcome} clearly better than each drug's mean does, "
            f"for {whom}. The ranking therefore uses those means, and is the same for every unit.",
        )
    outcomes, differences = (found.score(QUESTIONS[0], t) for t in ("outcomes", "differences"))
    if differences is not None and differences["low"] > 0:
        lead = "The covariates help to tell which drug suits which unit"
        lead += (
            "." if found.choice_gain[0] > 0 else ", but not clearly to pick a better first drug."
        )
    elif outcomes is None or outcomes["low"] <= 0:
        lead = "The covariates are not shown to help for a new unit."
    elif differences is None:
        lead = f"The covariates help to predict {outcome}, but the order of drugs is unchecked."
    else:
        lead = f"The covariates help to predict {outcome}, but not clearly to choose among drugs."
    return strong(
        lead,
        f"The best model is {named(found.best)}, and the ranking uses it. For {whom}, its squared "
        f"error in {found.scored} is {_against_means(outcomes)}. In the differences between one "
        f"unit's drugs, which decide their order, it is {_against_means(differences)}.",
    )


def _against_means(score: pd.Series | None) -> str:
    if score is None:
        return "not known, since too few units have the outcomes that would show it"
    gain, low, high = 100 * score
    size, ends = interval(abs(gain), *((low, high) if gain >= 0 else (-high, -low)))
    ends = ends.replace(" to ", "% to ")
    text = f"{size}% {'less' if gain >= 0 else 'more'} than that of the drugs' means"
    return f"{text} (95% interval {ends}%){', which may be chance' if low <= 0 <= high else ''}"


def _leaders(found: ScreenFindings) -> str:
    drugs, outcome = found.drugs[found.drugs["share_first"] > 0], found.reading.outcome
    names = drugs["drug"].str.replace(r"^(\d+)$", r"drug \1", regex=True)
    names += np.where(drugs["new_molecule"], " (untested)", "")
    if found.best == BASELINE:
        verb = "come" if len(names) > 1 else "comes"
        median = number(drugs["median_measured"].iloc[0])
        return strong(f"{in_words(names)} {verb} first,", f"with a median {outcome} of {median}.")
    shares = [
        f"{name} for {percent(s)}" for name, s in zip(names, drugs["share_first"], strict=True)
    ]
    rest = f", and {counted(len(shares) - 3, 'other drug')} for the rest" if len(shares) > 3 else ""
    lead = f"First place goes to {in_words(shares[:3])} of the units{rest}."
    return strong(lead, _choice(found))


def _choice(found: ScreenFindings) -> str:
    if found.choice is None:
        return ""
    mean, low, high, units = found.choice
    start = (
        f"For {counted(units, 'held-out unit')}, the model's first choice among the tested drugs"
    )
    if low == high == 0:
        return f"{start} did exactly as well as the drug with the best mean."
    gains = found.choice_gain
    judged = "better" if gains[0] > 0 else "worse" if gains[1] < 0 else "no clear gain"
    values = found.task.recorded(np.array([mean, low, high]))
    is_lower = mean < 0 and not found.task.is_log
    size, ends = interval(*(-values[[0, 2, 1]] if is_lower else values))
    side = "below" if is_lower else "above"
    change = f"was {size} times that of" if found.task.is_log else f"was {size} {side} that of"
    return (
        f"{start} had a measured {found.reading.outcome} that {change} the drug with "
        f"the best mean (95% interval {ends}), which is {judged}."
    )


def _new_molecules(found: ScreenFindings) -> str:
    count = int(found.drugs["new_molecule"].sum())
    candidates = counted(count, "untested candidate")
    score, where = (
        found.score(QUESTIONS[1], "differences"),
        "the differences between a unit's drugs",
    )
    if score is None:
        score, where = found.score(QUESTIONS[1], "outcomes"), found.scored
    if not found.for_new:
        text = (
            f"{found.best} does not use structure, so it ranks the {candidates} as average drugs."
        )
        return text if count else ""
    if score is None:
        return ""
    verb = "beat" if score["low"] > 0 else "do not clearly beat"
    advice = f" For the {candidates}, a high rank is a reason to measure, and no more."
    return strong(
        f"{found.for_new}'s predictions for untested molecules {verb} an average drug's.",
        f"With whole molecules hidden, its squared error in {where} is {_against_means(score)}."
        + advice * bool(count),
    )


def _data(found: ScreenFindings) -> str:
    pairs, reading = found.task.pairs, found.reading
    direction = "higher" if found.task.higher_is_better else "lower"
    matching = reading.matching
    lost = matching[matching["result"] == LEFT_OUT]["kind"].value_counts()
    lost_ids = in_words(counted(count, str(kind)) for kind, count in lost.items())
    left_out = f" Left out for want of a match: {lost_ids}." if lost_ids else ""
    return (
        f"This rests on {len(pairs):,} values of {found.outcome}, where {direction} is better, "
        f"for {counted(pairs['unit'].nunique(), 'unit')} and "
        f"{counted(pairs['drug'].nunique(), 'drug')}. The covariates are "
        f"{in_words(reading.screen.covariates.columns)}.{left_out}"
    )

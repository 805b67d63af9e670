"""The sections of a screen's report. They name drugs, but no unit."""

import numpy as np
import pandas as pd

from graphite.analysis.page import Section, picture
from graphite.analysis.screens.findings import ScreenFindings
from graphite.analysis.screens.verdict import named
from graphite.analysis.wording import counted, in_words, interval, number, percent
from graphite.files.screens.matching import BY_NAME, RESPELT
from graphite.molecules.graphs import NAME_ONLY
from graphite.plots.own_screen import plot_comparison, plot_outcomes

SHOWN_DRUGS = 15
LIMITS = [
    "Only measured pairs can be checked. If drugs went to the units expected to respond, or the "
    "candidates are unlike the tested drugs, other pairs can fall outside their intervals.",
    "Each model was tested after learning from part of the data, so the final fit tends to be a "
    "little better than its scores.",
    "This is for research, and is no clinical advice.",
]


def screen_sections(found: ScreenFindings) -> list[Section]:
    task = found.task
    measured = task.pairs.pivot(index="unit", columns="drug", values="measured")
    boxes = picture(
        "Half of a drug's outcomes lie in its box, and 90% between its whiskers; the best mean is "
        "on top. The distance between boxes is what the drugs' means already know. A model adds "
        "only by explaining the spread within them.",
        plot_outcomes,
        measured,
        task.higher_is_better,
        found.reading.outcome,
        task.is_log,
    )
    return [
        Section(
            "Checks of the data", [[*_outcomes(found), *_tables(found), *_drugs(found)], boxes]
        ),
        _comparison(found),
        _intervals(found),
        _ranking(found),
        Section("Limits", [[*found.cautions, *LIMITS]]),
    ]


def _outcomes(found: ScreenFindings) -> list[str]:
    task, reading = found.task, found.reading
    pairs, y = task.pairs, task.pairs["measured"]
    share = len(pairs) / pairs["unit"].nunique() / pairs["drug"].nunique()
    lines = [
        f"The values of {found.outcome} run from {number(y.min())} to {number(y.max())}, with a "
        f"median of {number(y.median())}. They cover {percent(share)} of the pairs of a measured "
        "unit and a tested drug."
    ]
    if task.is_log:
        lines.append("They are modelled and scored as logarithms. Predictions are on your scale.")
    elif y.min() >= 0 and y.max() > 100 * y.median() > 0:
        lines.append("A few huge outcomes will dominate the scores. Consider logarithms.")
    at_limit = (y.to_numpy() == task.limits(pairs["drug"])).any(axis=0) & (y.nunique() > 2)
    if (bounds := int((at_limit | (pairs["side"] != 0)).sum())) > 1 or pairs["side"].any():
        lines.append(
            f"Bounds, or values at the assay's limit: {bounds:,} ({percent(bounds / len(y))}). "
            "GraphGP allows for a true value beyond them; other models, and all scores, take them "
            "as recorded. No prediction passes a limit."
        )
    if reading.repeats:
        differing = in_words(reading.repeats_differ_in)
        lines.append(
            f"Pairs measured more than once, and averaged: {reading.repeats:,}."
            + f" Their rows differ in {differing}." * bool(differing)
        )
    return lines


def _tables(found: ScreenFindings) -> list[str]:
    reading, task = found.reading, found.task
    lines = [
        f"Rows of the {role} left out for a blank: {count:,}."
        for role, count in reading.blanks.items()
        if count
    ]
    changed = reading.matching[reading.matching["result"] != BY_NAME]
    for (kind, result), rows in changed.groupby(["kind", "result"]):
        names = rows["id"] + (" as " + rows["matched_to"] if result == RESPELT else "")
        which = (
            f": {in_words(names, most=30)}."
            if kind == "drug"
            else '. They are in the table "matching".'
        )
        outcomes = counted(rows["outcomes"].sum(), "outcome")
        lines.append(f"{counted(len(rows), kind)}, with {outcomes}, {result}{which}")
    X = reading.screen.covariates
    measured = task.units.loc[task.pairs["unit"].unique()]
    facts = {
        "Covariates read as labels or dates": in_words(X.select_dtypes(exclude=["number", "bool"])),
        "Not used as covariates, since every unit has a label of its own": in_words(
            reading.second_ids
        ),
        "Gaps in the covariates, whose units are kept": int(X.isna().to_numpy().sum()),
        "Units with the same covariates as another, and so kept in one fold with it": int(
            measured.duplicated("profile", keep=False).sum()
        ),
        "Units with no outcomes, which are ranked as well": len(X) - len(measured),
    }
    return lines + _stated(facts)


def _drugs(found: ScreenFindings) -> list[str]:
    drugs = found.task.drugs
    ids = drugs.groupby("molecule").groups.values()
    nameless = drugs.index[drugs["smiles"].str.startswith(NAME_ONLY)]
    twins = [" = ".join(names) for names in ids if len(names) > 1]
    candidates = found.drugs.loc[found.drugs["new_molecule"], "drug"]
    return _stated(
        {
            f"Untested candidates ({len(candidates):,})": in_words(candidates),
            "Ids of one molecule, which are modelled as one drug": in_words(twins),
            f"Drugs with no structure, modelled by name ({len(nameless):,})": in_words(
                nameless, most=30
            ),
        }
    )


def _stated(facts: dict[str, object]) -> list[str]:
    return [
        f"{what}: {f'{value:,}' if isinstance(value, int) else value}."
        for what, value in facts.items()
        if value
    ]


def _comparison(found: ScreenFindings) -> Section:
    settings, scores = found.settings, found.comparison
    hidden = (
        f"the units of some values of {settings['folds_by']}"
        if settings["folds_by"]
        else "some units"
    )
    molecules = ", and some molecules," * found.task.has_structures
    rivals = in_words(map(named, scores["model"].unique()[1:]))
    blocks: list = [
        f"Each of {settings['n_folds']} folds hid {hidden}{molecules} from {rivals}. A gain "
        f"is the share of the drugs' means' squared error in {found.scored} that a model removes. "
        "A model can gain just by knowing that a unit responds well to everything, which changes "
        "no ranking, so the differences between one unit's drugs are scored too.",
        picture(
            "A model beats the drugs' means only where its whole 95% interval lies right of zero. "
            "The intervals allow for shared units and molecules, and for trying several models.",
            plot_comparison,
            scores,
        ),
    ]
    blocks += [_scores(str(name), rows) for name, rows in scores.groupby("question", sort=False)]
    blocks.append(
        "The normalised scores judge what is left once the drug's mean and the unit's mean in the "
        "training data are taken out. A model that knows only those means scores about 0."
    )
    return Section("Does any model beat the drugs' means?", blocks)


def _scores(question: str, rows: pd.DataFrame) -> pd.DataFrame:
    def gain(row: pd.Series) -> str:
        size, ends = interval(*(100 * row[["gain", "low", "high"]].astype(float)))
        return "0" if row["low"] == row["high"] == 0 else f"{size} ({ends})"

    by_target = {target: part.set_index("model") for target, part in rows.groupby("target")}
    outcomes = by_target["outcomes"]
    table = outcomes[["rmse"]].set_axis(["RMSE"], axis=1)
    for target, name in {"outcomes": "Gain, %", "differences": "Gain on differences, %"}.items():
        if target in by_target:
            table[name] = by_target[target].apply(gain, axis=1)
    for column, name in {"normalised_r2": "Normalised R²", "normalised_r": "Normalised r"}.items():
        table[name] = [number(value, 2) for value in outcomes[column]]
    return table.rename_axis(question.capitalize())


def _intervals(found: ScreenFindings) -> Section:
    rows, level = found.coverage, found.settings["level"]
    units = np.where(rows["new_unit"], "New unit", "Measured unit")
    drugs = np.where(rows["new_molecule"], "untested molecule", "tested drug")
    sign = "× or ÷" if found.task.is_log else "±"
    table = pd.DataFrame(
        {
            "Held-out pairs": rows["pairs"].to_numpy(),
            "Inside": rows["coverage"].map(percent).to_numpy(),
            "Typical interval": [
                f"{sign} {number(m)}" for m in found.task.recorded(rows["margin"])
            ],
        },
        pd.Index([f"{u}, {d}" for u, d in zip(units, drugs, strict=True)], name="Situation"),
    )
    text = (
        f"Each prediction has an interval that should hold {number(100 * level)}% of single "
        "measurements. To check, each fold's intervals were drawn from the other folds' errors. "
        "They err on the wide side where molecules are few."
    )
    return Section("How wrong might a prediction be?", [text, table])


def _ranking(found: ScreenFindings) -> Section:
    is_ranked = ~found.drugs["new_molecule"] | bool(found.for_new)
    drugs = found.drugs[is_ranked].head(SHOWN_DRUGS).set_index("drug").rename_axis("Drug")
    table = pd.DataFrame(
        {
            "First for": drugs["share_first"].map(percent),
            "Mean rank": [number(rank, 1) for rank in drugs["mean_rank"]],
            "Outcomes": drugs["outcomes"],
            "Median measured": drugs["median_measured"].map(number),
            "Median predicted": drugs["median_predicted"].map(number),
        }
    )
    text = (
        f"The leading {len(drugs)} of {counted(len(found.drugs), 'drug')}, over all "
        f"{counted(len(found.task.units), 'unit')}. Each unit's own order, with intervals, is in "
        'the table "ranking", beside this page.'
    )
    return Section("Which drugs come first?", [text, table])

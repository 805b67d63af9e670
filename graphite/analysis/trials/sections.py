"""A trial's page: the verdict, the checks, the averages, who benefits more, and the decision."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from graphite.analysis.page import Page, Section, picture, strong
from graphite.analysis.trials import verdict as words
from graphite.analysis.trials.averages import TERMS, as_benefit
from graphite.analysis.trials.findings import TrialFindings
from graphite.analysis.wording import (
    as_text,
    counted,
    estimates,
    in_words,
    number,
    p_value,
    percent,
)
from graphite.evaluation.sequential import LEARNED
from graphite.files.names import several
from graphite.inference.overlap import poor_chance
from graphite.plots.own_trial import (
    plot_benefit,
    plot_overlap,
    plot_rules,
    plot_spending,
    plot_spread,
    plot_survival,
)
from graphite.plots.toc import plot_intervals

MOST_COVARIATES = 12
ONLY_WITH_EVENT = ("event_value", "horizon", "target")
HEADINGS = {
    "arm": "Arm",
    "term": "For",
    "versus": "Against",
    "reason": "Left out for",
    "rows": "Rows",
    "patients": "Patients",
    "events": "Event by the horizon",
    "censored_early": "Censored before it",
    "reached_horizon": "Reached it",
    "subgroup": "Column",
    "group": "Group",
    "rule": "Rule",
    "covariate": "Covariate",
    "versus_everyone_on": "Against giving everyone",
    "note": "Note",
}
POPULATIONS = {term: term.removeprefix("benefit for ") for term in TERMS.values()}
POPULATIONS[TERMS["all"]] = "everyone"
type Blocks = Iterator[Any]


def trial_page(found: TrialFindings, cautions: list[str], source: str) -> Page:
    plan, (control, *others) = found.plan, found.trial.arms
    parts = {
        "Checks": _checks(found, cautions),
        "The average effect": _average(found),
        "Subgroups": _subgroups(found),
        "Who benefits more?": _ranking(found),
        "Which covariates matter?": _covariates(found),
        "What a budget buys": _spending(found),
        "Whom to give what": _decision(found),
    }
    sections = [Section(title, list(blocks)) for title, blocks in parts.items()]
    settings = {
        name: value
        for name, value in plan._asdict().items()
        if value is not None and several(value) and (plan.event or name not in ONLY_WITH_EVENT)
    }
    subject = "the time to the event" if plan.event else plan.outcome
    return Page(
        f"The effect of {in_words(others)} on {subject}, against {control}",
        words.verdict(found, cautions),
        [section for section in sections if section.blocks],
        {"table": source},
        settings,
    )


def _checks(found: TrialFindings, cautions: list[str]) -> Blocks:
    plan, trial, codes = found.plan, found.trial, found.reading.coding
    yield from (strong("Caution.", caution) for caution in cautions)
    arms = found.arms.drop(columns="role")
    if codes and not plan.event:
        arms["Share with yes"] = arms.pop("mean_outcome").map(percent)
    yield _headed(arms.rename(columns={"mean_outcome": f"Mean {plan.outcome}"}))
    if codes:
        yes, no = (
            in_words(f"{value} ({counted(n, 'patient')})" for value, n in side.items())
            for side in codes[1:]
        )
        meanings = ("The event", "Censoring") if plan.event else ("Yes", "No")
        column = plan.event or plan.outcome
        yield f"{meanings[0]} is {column} = {yes}. {meanings[1]} is {column} = {no}."
    yield from _left_out(found)
    yield from _overlap(found)
    if trial.event is not None:
        unit = words.measure(found).time_unit
        caption = (
            "Follow-up with no adjustment. All results assume that censoring is unrelated to the "
            "risk of the event, given the arm and the covariates."
        )
        label = f"Time ({unit or plan.outcome})"
        yield picture(caption, plot_survival, *trial.outcomes, trial.arm, plan.horizon, label)
    elif not codes:
        caption = "Outcomes with no adjustment: the median, the middle half, and the middle 90%."
        yield picture(caption, plot_spread, trial.outcome, trial.arm, plan.outcome)


def _left_out(found: TrialFindings) -> Blocks:
    left_out = found.reading.left_out
    if left_out.empty:
        yield "No row of the table was left out."
        return
    yield _headed(left_out)
    if found.reading.incomplete:
        yield (
            "The results are for the patients with complete values. They are biased if a value's "
            "absence depends on the outcome. Unequal losses between the arms are a sign of that."
        )


def _overlap(found: TrialFindings) -> Blocks:
    chances, known = found.chances, found.plan.propensity is not None
    least = poor_chance(chances.to_numpy())
    poor = (chances.min(axis=1) < least).mean()
    spans = []
    for arm, chance in list(chances.items())[1:]:
        low, high = percent(chance.min()), percent(chance.max())
        spans.append(f"of {arm} is {low}" if low == high else f"of {arm} runs from {low} to {high}")
    text = f"The {'given' if known else 'estimated'} chance {'; that '.join(spans)}."
    if poor:
        text += f" For {percent(poor)} of patients, some arm's chance is under {percent(least)}."
    if not found.comparable.all():
        text += (
            f" Subgroups, rules and the decision are about the other {found.comparable.sum():,} "
            "patients only."
        )
    state = "fails" if not found.comparable.all() else "is thin in places" if poor else "is good"
    yield strong(f"Overlap {state}.", text)
    if found.covariates is not None and (gaps := found.covariates["imbalance"].abs().dropna()).size:
        yield (
            f"Before adjustment{words.among(found)}, the arms differ most in "
            f"{gaps.index[gaps.argmax()][1]}, by {number(gaps.max(), 2)} standard deviations."
        )
    if chances.nunique().max() > 1:
        caption = "Arms can be compared only where both groups are present."
        yield picture(caption, plot_overlap, chances, found.trial.arm)


def _average(found: TrialFindings) -> Blocks:
    what, control = words.measure(found), found.trial.arms[0]
    yield (
        f"From here on, a benefit is a {'rise' if found.plan.higher_is_better else 'fall'} in "
        f"{what.name} against {control}: above zero, the arm is better. Averages come from a "
        "causal forest's doubly robust scores, which adjust for the covariates."
    )
    table = _estimates(found, found.average, "Benefit")
    yield _headed(table.rename(index=POPULATIONS, level="term"))
    if found.contrasts is not None and len(found.contrasts):
        yield _headed(_estimates(found, found.contrasts, "Benefit"))
    if found.arm_means is not None:
        yield f"If every patient got one arm, {what.name} would be:"
        label = "Chance (%)" if what.scale > 1 else what.label("Mean")
        yield _headed(estimates(what.scaled(found.arm_means), label))


def _subgroups(found: TrialFindings) -> Blocks:
    if found.subgroups is None or found.subgroups.empty:
        return
    yield (
        "Groups need not differ just because one interval excludes zero and another does not. "
        "Read the p-value of the difference, which allows for a column's number of groups, but "
        "not for the number of columns or arms."
    )
    what = words.measure(found)
    for arm, rows in _each_arm(found.subgroups):
        yield from _arm_heading(found, arm)
        first = ~rows.index.get_level_values("subgroup").duplicated()
        table = _estimates(found, rows.drop(columns="p_value"), "Benefit")
        table.insert(0, "patients", rows["patients"])
        table.insert(3, "p of a difference", _p_values(rows["p_difference"]).where(first, ""))
        if len(shown := what.scaled(rows.dropna(subset="estimate"))):
            shown.index = [f"{name}: {group}" for name, group in shown.index]
            caption = f"The benefit of {arm} in each subgroup, with 95% intervals."
            yield picture(caption, plot_intervals, shown, what.label("Benefit"))
        yield _headed(table)


def _ranking(found: TrialFindings) -> Blocks:
    if found.ranking is None:
        return
    what, names = words.measure(found), [LEARNED, *found.plan.priorities]
    yield words.variation(found)
    yield (
        f"The patients were split at random into {found.plan.n_folds} folds. A Gaussian process, "
        "CausalGP, learned a rule from the earlier folds and ranked the next one. A curve above "
        "zero means that a rule's first choices gain more than the average patient, and its area "
        "(AUTOC) sums that up. The verdict's p-value comes from a test that takes the folds in "
        "turn, so it differs from the table's, which pools them."
        + " To compare two rules, read the row of their difference."
        * (len(names) > 1)
    )
    for arm, toc in found.ranking.toc.groupby("arm", sort=False):
        caption = (
            f"The benefit of {arm} among those whom a rule treats first, less its average benefit. "
            "The dark band holds at any one share, and the light band along the whole curve."
        )
        yield picture(caption, plot_rules, what.scaled(toc), names, what.label("Extra benefit"))
    yield _headed(_without_lone_arm(_estimates(found, found.ranking.rules, "AUTOC")))


def _covariates(found: TrialFindings) -> Blocks:
    if found.covariates is None:
        return
    yield (
        "A slope is the change in benefit per standard deviation of a covariate or, if it has two "
        "values, from the lower to the higher. The adjusted p allows for having tried them all. A "
        "slope marks who benefits, and does not say that changing the covariate would help."
    )
    for arm, rows in _each_arm(found.covariates):
        shown = rows.head(MOST_COVARIATES)
        table = _estimates(found, shown, "Slope")
        table.insert(0, "Gaps", shown["missing"])
        yield from _arm_heading(found, arm)
        yield _headed(table)
        if len(rows) > len(shown):
            yield f"These are the {len(shown)} of {len(rows):,} that the model relies on most."
        if found.learned and arm in found.varying:
            column, what = shown["column"].iloc[0], words.measure(found)
            along = found.learned.model.effect_along(
                found.trial.covariates[found.comparable], column
            )
            curve = what.scaled(as_benefit(along.loc[arm], found.plan))
            caption = (
                f"The benefit of {arm} along {column} according to CausalGP, with 95% intervals."
            )
            yield picture(caption, plot_benefit, curve, what.label("Benefit"))


def _spending(found: TrialFindings) -> Blocks:
    cost = found.reading.cost
    if cost is None:
        return
    extra = in_words(f"{arm} costs {number(amount)}" for arm, amount in cost.iloc[1:].items())
    yield f"Per patient, and beyond the cost of {cost.index[0]}, {extra}."
    if found.spending is None:
        yield "A curve of benefit by spend needs a learned rule, and arms dearer than the control."
        return
    yield (
        "The learned rule spends first where it expects most benefit for the money. Its rival "
        "spends the same with no regard to covariates. Both are graded on held-out patients. The "
        "table has 95% intervals in brackets."
    )
    what, caption = words.measure(found), "The mean benefit that a mean spend buys."
    curve = what.scaled(found.spending.curve)
    yield picture(caption, plot_spending, curve, found.spending.rules, what.label("Benefit"))
    cells = estimates(what.scaled(found.spending.summary))
    cells = cells["Estimate"] + " (" + cells["95% interval"] + ")"
    spends = as_text(cells.index.unique("spend").to_series())
    columns = [what.label("Targeted"), "Untargeted", "Difference"]
    yield pd.DataFrame(
        cells.to_numpy().reshape(len(columns), -1).T, pd.Index(spends, name="Spend"), columns
    )


def _decision(found: TrialFindings) -> Blocks:
    choice = found.decision
    if choice is not None:
        net = ", net of costs" if found.plan.worth else ""
        yield f"If all are treated alike, the best estimate is that of {choice.contenders[0]}{net}."
        yield _headed(_estimates(found, choice.lead, "Its lead"))
    if choice is not None and found.learned and choice.has_tree:
        yield strong(
            f"This tree is {'recommended' if choice.targets else 'not recommended'}.",
            "It has seen every patient, so it cannot be graded on them. In the table below, trees "
            "that were learned in the same way on earlier folds chose the arms of "
            f"{found.learned.scored.sum():,} patients in later ones. Every interval must be above "
            "zero for the tree to be recommended.",
        )
        caption = "The best small tree for the benefits that CausalGP predicts."
        yield picture(caption, found.learned.tree.plot)
        yield _headed(_estimates(found, choice.value, "The tree's gain"))
    yield words.decision(found)
    yield "These results are for research, and are not clinical advice."


def _estimates(found: TrialFindings, table: pd.DataFrame, name: str) -> pd.DataFrame:
    what = words.measure(found)
    text = estimates(what.scaled(table), what.label(name))
    if "p_adjusted" in table and not table["p_adjusted"].equals(table["p_value"]):
        text["Adjusted p"] = _p_values(table["p_adjusted"])
    if "note" in table and table["note"].any():
        text["note"] = table["note"]
    return text


def _p_values(column: pd.Series) -> pd.Series:
    return column.map(lambda p: p_value(p, prefix=False))


def _each_arm(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for arm, rows in table.groupby("arm", sort=False):
        yield str(arm), rows.droplevel("arm")


def _arm_heading(found: TrialFindings, arm: str) -> Blocks:
    if len(found.trial.arms) > 2:
        yield strong(f"The benefit of {arm}")


def _without_lone_arm(table: pd.DataFrame) -> pd.DataFrame:
    return table.droplevel("arm") if len(table.index.unique("arm")) == 1 else table


def _headed(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=HEADINGS).rename_axis(
        [HEADINGS.get(n, n) for n in table.index.names]
    )

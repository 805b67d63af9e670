"""What a trial found, in plain sentences that name its arms, its outcome and its covariates."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.analysis.page import strong
from graphite.analysis.trials.averages import TERMS, adjusted
from graphite.analysis.trials.decision import LEVEL, Decision
from graphite.analysis.trials.findings import TrialFindings
from graphite.analysis.wording import counted, in_full, in_words, interval, number, p_value
from graphite.files.names import several

TIME_UNITS = ("hours", "days", "weeks", "months", "years")


class Measure(NamedTuple):
    """What an effect is an effect on."""

    name: str
    unit: str  # "" if it is not known
    scale: int  # 100 turns a chance into percentage points
    time_unit: str

    def amount(self, estimate: float, low: float, high: float) -> str:
        size, span = interval(*(self.scale * value for value in (estimate, low, high)))
        return f"{size} {self.unit}".strip() + f" (95% interval {span})"

    def of(self, row: Any) -> str:
        return self.amount(row["estimate"], row["ci_low"], row["ci_high"])

    def label(self, what: str) -> str:
        return f"{what} ({self.unit})" if self.unit else what

    def scaled(self, table: pd.DataFrame) -> pd.DataFrame:
        names = table.columns.intersection(
            ["estimate", "ci_low", "ci_high", "band_low", "band_high"]
        )
        return table.assign(**{name: self.scale * table[name] for name in names})


def measure(found: TrialFindings) -> Measure:
    plan, codes = found.plan, found.reading.coding
    implied = plan.outcome.lower() if plan.outcome.lower() in TIME_UNITS else ""
    unit = "days" if found.reading.in_days else plan.outcome_unit or implied
    if plan.event:
        horizon = in_full(plan.horizon)
        until = f"{horizon} {unit}" if unit else f"{plan.outcome} = {horizon}"
        if plan.target == "rmst":
            return Measure(f"the mean time without the event, up to {until},", unit, 1, unit)
        name = f"the chance of passing {until} without the event"
    elif codes:
        name = f"the chance that {plan.outcome} is {in_words(codes.yes, 'or')}"
    else:
        what = f"time from {plan.start} to {plan.outcome}" if plan.start else f"of {plan.outcome}"
        return Measure(f"the mean {what}", unit, 1, unit)
    return Measure(name, "percentage points", 100, unit)


def verdict(found: TrialFindings, cautions: list[str]) -> list[str]:
    paragraphs = [*on_average(found), variation(found), decision(found), basis(found)]
    if cautions:
        paragraphs.append(f"The checks below raise {counted(len(cautions), 'caution')}.")
    return paragraphs


def whom(term: str, arm: str, control: str) -> str:
    return {
        TERMS["all"]: "On average",
        TERMS["treated"]: f"For the treated (patients like those who got {arm})",
        TERMS["control"]: f"For the controls (patients like those who got {control})",
        TERMS["overlap"]: "For the overlap (patients count more, the more even their chances)",
    }[term]


def on_average(found: TrialFindings) -> list[str]:
    control, paragraphs = found.trial.arms[0], []
    asked = TERMS[found.plan.population]
    if asked not in found.average.index.get_level_values("term"):
        who = "everyone" if found.plan.population == "all" else asked.removeprefix("benefit for ")
        lead = f"These data cannot say which arm is better for {who}."
        paragraphs.append(strong(lead, "Some kinds of patient are almost never found in some arm."))
    for (arm, term), row in zip(found.average.index, found.average.to_dict("records"), strict=True):
        relation = "better than" if row["estimate"] > 0 else "worse than"
        if not row["p_adjusted"] < LEVEL:
            relation = "not clearly better or worse than"
        lead = f"{whom(term, arm, control)}, {arm} is {relation} {control}."
        paragraphs.append(strong(lead, _change(found, row)))
    return paragraphs


def _change(found: TrialFindings, row: dict[Any, float]) -> str:
    """On the outcome's own scale, where a benefit may be a fall."""
    what, estimate = measure(found), found.plan.sign * row["estimate"]
    limits = found.plan.sign * np.array([row["ci_low"], row["ci_high"]])
    if row["p_adjusted"] < LEVEL:
        size = what.amount(abs(estimate), *sorted(abs(limits)))
        return f"It {'raises' if estimate > 0 else 'lowers'} {what.name} by {size}."
    text = f"It changes {what.name} by an estimated {what.amount(estimate, *sorted(limits))}."
    if row["p_value"] < LEVEL:
        text += f" With several arms, that may be chance (adjusted {p_value(row['p_adjusted'])})."
    return text


def variation(found: TrialFindings) -> str:
    if found.ranking is None or found.covariates is None:
        return strong("Who benefits more could not be studied.", found.why_not)
    tests = found.ranking.heterogeneity
    if not found.varying:
        rising = tests.loc[tests["statistic"] > 0, "p_adjusted"]
        result = f" ({p_value(rising.min())})" if len(rising) else ""
        rest = _own_rules(found) or " The benefit may still vary, by less than it can detect."
        return strong(
            f"A model finds no clear sign of who benefits more{among(found)}.",
            f"Its ranking of patients that it had not seen did not beat chance{result}.{rest}",
        )
    p = p_value(tests.loc[found.varying, "p_adjusted"].max())
    text = f"A model's ranking of patients that it had not seen beat chance ({p})."
    for arm in found.varying:
        slopes = found.covariates.loc[[arm]].droplevel("arm")
        slopes = slopes[slopes["p_adjusted"] < LEVEL].nsmallest(4, "p_value")
        signs = [_with(str(name), row) for name, row in slopes.iterrows()]
        subject = "The benefit" if len(tests) == 1 else f"The benefit of {arm}"
        text += f" {subject} is larger with {in_words(signs)}." if signs else ""
    scope = among(found) or " between patients"
    lead = f"The benefit of {in_words(found.varying)} varies{scope}."
    return strong(lead, text + _own_rules(found))


def _own_rules(found: TrialFindings) -> str:
    """The analyst's rules that beat chance, allowing for their number."""
    if found.ranking is None or not found.plan.priorities:
        return ""
    rules = found.ranking.rules
    rules = adjusted(rules[rules.index.isin(found.plan.priorities, level="rule")])
    clear = rules.index[(rules["estimate"] > 0) & (rules["p_adjusted"] < LEVEL)]
    names = [rule if len(found.trial.arms) == 2 else f"{rule} (for {arm})" for arm, rule in clear]
    return f" Of the rules fixed beforehand, {in_words(names)} beat chance." if names else ""


def among(found: TrialFindings) -> str:
    if found.comparable.all():
        return ""
    return f" among the {found.comparable.sum():,} patients who could have had any arm"


def _with(name: str, row: pd.Series) -> str:
    if name == row["column"]:
        return f"{'higher' if row['estimate'] > 0 else 'lower'} {name}"
    level = name.removeprefix(f"{row['column']}=")
    return f"{row['column']} {'=' if row['estimate'] > 0 else 'other than'} {level}"


def decision(found: TrialFindings) -> str:
    choice, what = found.decision, measure(found)
    if choice is None:
        return strong("Decision: none can be made from these data.")
    scope = among(found)
    heading = f"Decision{scope}, on this outcome {'net of costs' if found.plan.worth else 'alone'}"
    if choice.targets:
        rival = str(choice.value["estimate"].idxmin())
        return strong(
            f"{heading}: choose the arm for each patient.",
            f"Give {_rules(choice.leaves)}. On held-out patients, trees learned in this way gained "
            f"{what.of(choice.value.loc[rival])} per patient over the best single arm, {rival}."
            + _costs(found),
        )
    best, *close = choice.contenders
    lead = f"give {best}" if scope else f"give everyone {best}"
    if close:
        lead = f"these data do not settle the choice between {in_words(choice.contenders)}"
    elif choice.doubts_everyone:
        lead = f"{best} is the best single arm, but may not be best for everyone"
    text = f"The best estimate is that of {best}. " if close else ""
    if choice.doubts_everyone:
        others = _rules(choice.leaves[choice.leaves["arm"] != best])
        text += f"A tree, which more patients would have to confirm, suggests {others}. "
    return strong(f"{heading}: {lead}.", text + _against_targeting(choice, what) + _costs(found))


def _rules(leaves: pd.DataFrame) -> str:
    return "; ".join(f"{arm} if {rule}" for rule, arm in leaves[["rule", "arm"]].to_numpy())


def _against_targeting(choice: Decision, what: Measure) -> str:
    if choice.value.empty:
        return "No rule for single patients could be tested."
    if not choice.has_tree:
        return "No small tree picks out a group that is expected to do better on another arm."
    lows, best = choice.value["ci_low"], choice.contenders[0]
    rival = str(lows.idxmin()) if lows[best] > 0 else best
    if not choice.value[["estimate", "std_err"]].loc[rival].any():
        return f"Trees that were learned from a part of the patients gave everyone {rival}."
    return (
        f"Choosing for each patient did not clearly beat giving everyone {rival}: on held-out "
        f"patients, the difference was {what.of(choice.value.loc[rival])}."
    )


def _costs(found: TrialFindings) -> str:
    if found.reading.cost is None:
        return ""
    if found.plan.worth is None:
        return " This ignores costs, since the worth of a benefit was not given."
    what = measure(found)
    unit = what.unit.removesuffix("s") if what.unit in TIME_UNITS or what.scale > 1 else "unit"
    worth = number(found.plan.worth / what.scale)
    return f" Each {unit} of benefit is taken to be worth {worth}."


def basis(found: TrialFindings) -> str:
    plan, reading = found.plan, found.reading
    sizes = in_words(f"{count:,} on {arm}" for arm, count in found.arms["patients"].items())
    kept = [f"{name} is {in_words(several(values), 'or')}" for name, values in plan.where.items()]
    where = f", from the rows where {in_words(kept)}" if kept else ""
    sentences = [f"This rests on {counted(len(found.trial.arm), 'patient')} ({sizes}){where}."]
    if reading.incomplete:
        sentences.append(
            f"Another {reading.incomplete:,} lacked a needed value, and were left out."
        )
    if others := reading.in_other_arms:
        sentences.append(
            f"Other values of {plan.treatment} ({counted(others, 'row')}) are left out."
        )
    if plan.event and reading.coding:
        time = f"from {plan.start}" if plan.start else f"(column {plan.outcome})"
        sentences.append(
            f"The outcome is the time {time} to an event ({plan.event} = "
            f"{in_words(reading.coding.yes, 'or')}), and "
            f"{'a later' if plan.higher_is_better else 'an earlier'} event counts as better."
        )
    else:
        what = "chance" if reading.coding else plan.outcome
        side = "higher" if plan.higher_is_better else "lower"
        sentences.append(f"A {side} {what} counts as better.")
    sentences.append(f"The covariates are {in_words(plan.covariates, most=20)}.")
    if plan.propensity is None:
        sentences.append(
            "Unless the arms were randomised, all this assumes that the covariates hold everything "
            "that drove both the choice of arm and the outcome."
        )
    else:
        sentences.append("The arms are taken to have been assigned with the given chances.")
    return " ".join(sentences)

"""An analyst's trial, from its table to a report that can be sent."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from graphite.analysis.page import describe_input
from graphite.analysis.reports import Report
from graphite.analysis.trials.findings import TrialFindings, find, patients
from graphite.analysis.trials.messages import in_plan_terms
from graphite.analysis.trials.plan import TrialPlan
from graphite.analysis.trials.sections import trial_page
from graphite.analysis.trials.table import read_trial
from graphite.evaluation.policy_tree import PolicyTree
from graphite.files.names import several
from graphite.files.reading import Source


@dataclass(frozen=True, repr=False, eq=False)
class TrialReport(Report):
    """Tables in which an effect is a benefit: above 0, the arm is better than the control.

    With more than two arms, tables have an outer level, `arm`. A table is None if it was not asked
    for, or if the data cannot give it. If overlap fails, `average` has a row for each population
    that has one, and the later tables are about the patients who could have had any arm.
    """

    arms: pd.DataFrame  # sizes and raw outcomes
    left_out: pd.DataFrame | None  # rows, by arm and reason
    average: pd.DataFrame
    contrasts: pd.DataFrame | None  # between the arms that are not the control
    subgroups: pd.DataFrame | None
    heterogeneity: pd.DataFrame | None  # the sequential test
    rules: pd.DataFrame | None  # each rule's AUTOC on held-out patients, and paired differences
    toc: pd.DataFrame | None
    covariates: pd.DataFrame | None  # balance, importance, and the slope of the benefit
    spending: pd.DataFrame | None  # what a budget buys
    leaves: pd.DataFrame | None  # of the tree
    value: pd.DataFrame | None  # of the tree over each single arm, on held-out patients
    patients: pd.DataFrame  # the only table with a row per patient
    tree: PolicyTree | None  # only if the report recommends it


def analyse_trial(
    table: Source,
    *,
    treatment: str,
    outcome: str,
    covariates: Sequence[str],
    higher_is_better: bool,
    treated_value: Any = None,
    control_value: Any = None,
    outcome_value: Any = None,
    outcome_unit: str | None = None,
    event: str | None = None,
    event_value: Any = None,
    start: str | None = None,
    horizon: float | None = None,
    target: str = "rmst",
    priorities: Sequence[str] | None = None,
    subgroups: Sequence[str] | None = None,
    population: str = "all",
    cost: float | Mapping[Any, float] | None = None,
    worth: float | None = None,
    where: Mapping[str, Any] | None = None,
    drop_missing: bool = False,
    patient: str | None = None,
    propensity: float | str | Mapping[Any, float | str] | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    read_options: Mapping[str, Any] | None = None,
    trees: int | None = None,
    n_folds: int = 5,
    seed: int = 0,
    n_jobs: int = -1,
) -> TrialReport:
    """Does the treatment help, whom does it help most, and who should get what?

    table: a path or a DataFrame, with a row per patient.
    treatment, treated_value, control_value: the column of arms. With two arms, name either, or
        neither if they are 0 and 1. With more, name the control and, to compare only some, those.
    outcome, outcome_value, outcome_unit: a number; or a column with the value, or list of values,
        that means yes; or a time. The unit is only for the report's sentences.
    higher_is_better: True if a higher outcome, a yes, or a later event is better.
    event, event_value: the column that tells an event from censoring, and the value or list of
        values that means the event. With `start`, it may hold the event's date, or a blank.
    start: a column of first dates. `outcome` then holds the last dates, and times are days.
    horizon, target: with an event, benefit is the time gained up to `horizon` ("rmst"), or the
        gain in the chance of passing it with no event ("survival_probability").
    covariates: columns known before treatment. They may have gaps and text.
    priorities: columns with your own rules, fixed beforehand. The highest is treated first.
    subgroups: columns whose groups each get an average. A measurement is cut into thirds.
    population: whom the average is for: "all", the "treated", the "control" or the "overlap".
    cost, worth: each arm's cost per patient, and the most that one unit of benefit may cost.
        Without `worth`, the report shows what a budget buys, and its decision ignores costs.
    where: the rows to use, as {column: a value or a list of values}.
    drop_missing: leave out, and count by arm, the rows that lack an arm, an outcome or another
        value that is needed. Otherwise they are an error.
    patient, weight, cluster: columns of ids, of sampling weights, and of sites or families.
    propensity: the known chance of each treated arm, as a number or a column, or a dict of those
        by arm. None estimates it.
    read_options: keywords for `read_table`.
    trees: of the forest behind the averages. By default 2,000, and fewer past 10,000 patients.
    n_folds, seed: the folds for held-out rules, and the random seed.
    n_jobs: threads, -1 for all cores.
    """
    given = {name: value for name, value in locals().items() if name in TrialPlan._fields}
    for name in ("covariates", "priorities", "subgroups"):
        given[name] = [] if given[name] is None else list(dict.fromkeys(several(given[name])))
    plan = TrialPlan(**given)._replace(where=where or {}, read_options=read_options or {})
    plan.check()
    with in_plan_terms() as cautions:
        found = find(*read_trial(table, plan), plan, n_jobs)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    page = trial_page(found, cautions, describe_input(table))
    is_advised = found.decision and found.decision.targets
    tree = found.learned.tree if found.learned and is_advised else None
    return TrialReport(page, **_tables(found), tree=tree)


def _tables(found: TrialFindings) -> dict[str, Any]:
    ranking, decision = found.ranking, found.decision
    by_arm = {
        "average": found.average,
        "subgroups": found.subgroups,
        "covariates": found.covariates,
    } | {name: getattr(ranking, name, None) for name in ("heterogeneity", "rules", "toc")}
    if len(found.trial.arms) == 2:
        by_arm = {name: _only_arm(table) for name, table in by_arm.items()}
    tables = by_arm | {
        "arms": found.arms,
        "left_out": found.reading.left_out,
        "contrasts": found.contrasts,
        "spending": found.spending.summary if found.spending else None,
        "leaves": decision.leaves if decision else None,
        "value": decision.value if decision else None,
        "patients": patients(found),
    }
    return {name: None if t is None or t.empty else t for name, t in tables.items()}


def _only_arm(table: pd.DataFrame | None) -> pd.DataFrame | None:
    if table is None or table.empty:
        return None
    return table.droplevel("arm") if table.index.nlevels > 1 else table.reset_index(drop=True)

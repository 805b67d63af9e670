"""A trial's averages, from a forest's doubly robust scores: overall, by subgroup, by covariate.

In every table an effect is a benefit: above 0, the arm is better than the control.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.analysis.trials.plan import TrialPlan
from graphite.analysis.trials.table import OwnTrial
from graphite.core.covariates import as_matrix, learn_schema
from graphite.forests.causal import CausalForest
from graphite.forests.survival import CausalSurvivalForest
from graphite.inference.intervals import Estimate
from graphite.inference.overlap import NoOverlap, poor_chance

TERMS = {
    "all": "average benefit",
    "treated": "benefit for the treated",
    "control": "benefit for the controls",
    "overlap": "benefit for the overlap",
}
ESTIMATE = list(Estimate._fields)
TOO_FEW = "too few patients, events or clusters"
MIN_COMPARABLE = 100
RARE = 30  # A slope needs this many patients away from a covariate's commonest value.


class Study(NamedTuple):
    """Patients, and the forest that was fitted to them."""

    trial: OwnTrial
    forest: Any


def fit_forest(trial: OwnTrial, plan: TrialPlan, n_jobs: int) -> Study:
    forest: Any = CausalForest()
    if trial.event is not None:
        forest = CausalSurvivalForest(plan.horizon, plan.target)
    forest.set_params(
        n_estimators=plan.trees, random_state=plan.seed, n_jobs=n_jobs, progress=False
    )
    return Study(trial, trial.fit(forest))


def comparable_patients(forest: Any) -> np.ndarray:
    """Everyone or, if overlap fails, those who had a fair chance of every arm."""
    chances = forest.propensity_.to_numpy()
    with suppress(NoOverlap):
        forest.check_overlap(forest.sample_weight_)
        return np.full(len(chances), True)
    return chances.min(axis=1) >= poor_chance(chances)


def averages(forest: Any, plan: TrialPlan) -> pd.DataFrame:
    """A row per arm for `plan.population` or, if overlap fails there, for each that it allows."""
    try:
        found = {plan.population: forest.ate(plan.population)}
    except NoOverlap:
        found = {}
        for population in ("treated", "control"):
            with suppress(NoOverlap):
                found[population] = forest.ate(population)
        found["overlap"] = forest.ate("overlap")
    tables = {TERMS[name]: adjusted(as_benefit(table, plan)) for name, table in found.items()}
    return pd.concat(tables, names=["term"]).swaplevel()


def contrasts(forest: Any, plan: TrialPlan) -> pd.DataFrame:
    """Each arm but the control against each one before it."""
    tables = {}
    for place, arm in enumerate(forest.arms_[1:-1], start=2):
        with suppress(ValueError):  # too few events in some pair
            tables[arm] = as_benefit(forest.ate(versus=arm).loc[forest.arms_[place:]], plan)
    return pd.concat(tables, names=["versus"]).swaplevel() if tables else pd.DataFrame()


def as_benefit(table: pd.DataFrame, plan: TrialPlan) -> pd.DataFrame:
    if plan.higher_is_better:
        return table
    mirrored = {"estimate": "estimate", "ci_low": "ci_high", "ci_high": "ci_low"}
    return table.assign(**{name: -table[source] for name, source in mirrored.items()})


def adjusted(table: pd.DataFrame) -> pd.DataFrame:
    """With Bonferroni's p-value, for the number of rows that have one."""
    return table.assign(p_adjusted=(table["p_value"] * table["p_value"].count()).clip(upper=1))


def arm_sizes(trial: OwnTrial, plan: TrialPlan) -> pd.DataFrame:
    """Counts and raw means, with no weights and no adjustment."""
    table = pd.DataFrame({"patients": 1}, pd.Index(trial.arm.astype("str"), name="arm"))
    if trial.event is None:
        table["mean_outcome"] = trial.outcome
        table = table.groupby("arm").agg({"patients": "sum", "mean_outcome": "mean"})
    else:
        table["events"] = (trial.event == 1) & (trial.outcome <= plan.horizon)
        table["censored_early"] = (trial.event == 0) & (trial.outcome < plan.horizon)
        table["reached_horizon"] = ~table["events"] & ~table["censored_early"]
        table = table.groupby("arm").sum()
    return table.loc[trial.arms].assign(role=["control"] + ["treated"] * (len(table) - 1))


def subgroups(study: Study, plan: TrialPlan) -> pd.DataFrame:
    """The benefit in each group. `p_difference` tests that a column's groups share one benefit."""
    trial, forest = study
    tables = {}
    for name, column in trial.subgroups.items():
        groups = column.cat.remove_unused_categories()
        found = {
            g: _subgroup(forest, (groups == g).to_numpy(), plan) for g in groups.cat.categories
        }
        table = pd.concat(found, names=["group"])
        known = table["estimate"].notna().groupby("group").all()
        p = _p_of_difference(forest, groups.cat.set_categories(known.index[known]))
        tables[name] = table.assign(p_difference=p.reindex(table.index, level="arm"))
    if not tables:
        return pd.DataFrame()
    table = pd.concat(tables, names=["subgroup"]).reorder_levels(["arm", "subgroup", "group"])
    return by_arm(table, trial.arms)[["patients", *ESTIMATE, "p_difference", "note"]]


def _subgroup(forest: Any, members: np.ndarray, plan: TrialPlan) -> pd.DataFrame:
    try:
        table = as_benefit(forest.ate(subset=members), plan).assign(note="")
    except ValueError as problem:
        table = pd.DataFrame(np.nan, pd.Index(forest.arms_[1:], name="arm"), ESTIMATE)
        table["note"] = "no overlap" if isinstance(problem, NoOverlap) else TOO_FEW
    return table.assign(patients=members.sum())


def _p_of_difference(forest: Any, groups: pd.Series) -> pd.Series:
    """For each arm, the least p-value of one group against the rest, times the number of those."""
    levels, subset = groups.cat.categories, groups.notna().to_numpy()
    if len(levels) < 2:
        return pd.Series(np.nan, forest.arms_[1:])
    tests = [
        _slope(forest, (groups == level).to_numpy(float), subset)["p_value"]
        for level in levels[int(len(levels) == 2) :]
    ]
    return (pd.concat(tests, axis=1).min(axis=1) * len(tests)).clip(upper=1)


def covariate_slopes(study: Study, plan: TrialPlan) -> pd.DataFrame:
    """Each covariate on its own, with gaps at its median.

    A slope is the change in benefit per standard deviation or, for a column of two values, from
    the lower to the higher. `imbalance` is the arm's mean less the control's, in deviations.
    """
    trial, forest = study
    schema = learn_schema(trial.covariates)
    values = pd.DataFrame(as_matrix(trial.covariates, schema, True), columns=schema.names)
    tables, arm = {}, trial.arm.astype("str").to_numpy()
    for (name, column), source in zip(values.items(), schema.sources, strict=True):
        levels = schema.levels.get(source, [])
        if len(levels) == 2 and name == f"{source}={levels[0]}":
            continue  # It mirrors the other level.
        counted = column[forest.sample_weight_ > 0]
        if counted.count() - counted.value_counts().max() >= RARE:
            scale = column.max() - column.min() if column.nunique() == 2 else column.std()
            table = _slope(forest, ((column - column.median()).fillna(0) / scale).to_numpy())
        else:
            note = f"fewer than {RARE} patients differ from the rest"
            table = pd.DataFrame({"note": note}, pd.Index(trial.arms[1:], name="arm"))
        means = column.groupby(arm).mean()
        imbalance = (means - means[trial.arms[0]]) / (column.std() or 1)
        tables[name] = table.assign(column=source, missing=column.isna().sum(), imbalance=imbalance)
    table = pd.concat(tables, names=["covariate"]).swaplevel()
    table = table.reindex(columns=["column", "missing", "imbalance", *ESTIMATE, "note"])
    table = adjusted(as_benefit(table, plan))
    return by_arm(table.assign(note=table.pop("note").astype("str").fillna("")), trial.arms)


def _slope(forest: Any, term: np.ndarray, subset: np.ndarray | None = None) -> pd.DataFrame:
    return forest.best_linear_projection(term[:, None], subset).iloc[1::2].droplevel("term")


def by_arm(table: pd.DataFrame, arms: list[str]) -> pd.DataFrame:
    places = pd.Index(arms).get_indexer(table.index.get_level_values("arm"))
    return table.iloc[np.argsort(places, kind="stable")]

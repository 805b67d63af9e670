"""An analyst's study, from a table to arrays. Every row that is left out is counted."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.analysis.trials.columns import (
    Coding,
    choose_arms,
    chosen,
    groups_of,
    holds_dates,
    labels,
    warn_of_missing_code,
)
from graphite.analysis.trials.design import arm_chances, arm_costs
from graphite.analysis.trials.outcomes import has_event_dates, read_outcome
from graphite.analysis.trials.plan import TrialPlan
from graphite.core.covariates import as_matrix, learn_schema
from graphite.core.inputs import cluster_codes, listed, ranks, weights
from graphite.evaluation.folds import take
from graphite.files.labels import refuse_other_dates
from graphite.files.names import find_columns, loose, several
from graphite.files.reading import TABLE_OPTIONS, Source, blaming, read_table

NO_ARM, FILTERED, OTHER_ARM = "(no arm)", "not chosen by where", "another arm"


class OwnTrial(NamedTuple):
    """One row per patient. With an `event`, the outcome is a time that may be censored."""

    covariates: pd.DataFrame
    arm: pd.Series  # a category, whose first level is the control
    outcome: np.ndarray
    event: np.ndarray | None
    priorities: pd.DataFrame
    subgroups: pd.DataFrame  # categories
    propensity: pd.DataFrame | None  # the known chance of each arm
    weight: np.ndarray | None
    cluster: np.ndarray | None

    @property
    def arms(self) -> list[str]:
        return self.arm.cat.categories.tolist()

    @property
    def outcomes(self) -> list[np.ndarray]:
        """As `fit` takes them."""
        return [self.outcome] if self.event is None else [self.outcome, self.event]

    def fit(self, model: Any) -> Any:
        """Fit a forest or a CausalGP to these patients."""
        return model.fit(
            self.covariates,
            self.arm,
            *self.outcomes,
            control=self.arms[0],
            propensity=self.propensity,
            sample_weight=self.weight,
            clusters=self.cluster,
        )

    def rows(self, mask: np.ndarray) -> OwnTrial:
        return OwnTrial(*(take(values, mask) for values in self))


class TrialReading(NamedTuple):
    """How the table became the trial."""

    left_out: pd.DataFrame  # rows, for each value of the treatment and each reason
    coding: Coding | None  # of the event, or of a yes-or-no outcome
    in_days: bool  # whether the outcome was worked out from dates
    cost: pd.Series | None  # of each arm, beyond the control's

    @property
    def incomplete(self) -> int:
        """The rows that were left out for a gap."""
        reasons = self.left_out.index.get_level_values("reason")
        return int(self.left_out["rows"][~reasons.isin([FILTERED, OTHER_ARM])].sum())

    @property
    def in_other_arms(self) -> int:
        return int(self.left_out["rows"][self.left_out.index.isin([OTHER_ARM], "reason")].sum())


def read_trial(source: Source, plan: TrialPlan) -> tuple[OwnTrial, TrialReading]:
    """Rows are labelled by `plan.patient`, or else by their number in the file."""
    table = _read(source, plan)
    with blaming(source):
        given = labels(table[plan.treatment])
        reason = pd.Series(np.where(_filter(table, plan.where), "", FILTERED), table.index)
        arms = choose_arms(given[reason == ""], plan.treated_value, plan.control_value)
        reason[(reason == "") & given.notna() & ~given.isin(arms)] = OTHER_ARM
        reason[reason == ""] = _gaps(table[reason == ""], given[reason == ""], plan)
        kept = (reason == "").to_numpy()
        names = _arm_names(given.dropna().unique(), plan.treatment)
        by = [given[~kept].map(names).fillna(NO_ARM).rename("arm"), reason[~kept].rename("reason")]
        left_out = reason[~kept].groupby(by).size().rename("rows").to_frame()

        table, given = table[kept], given[kept]
        if empty := [names[arm] for arm in arms if not (given == arm).any()]:
            raise ValueError(f"No patient of {listed(empty)} has every value that is needed.")
        outcome, event, codes = read_outcome(table, plan)
        index = _patients(table, plan)
        chances = arm_chances(table, given, arms, plan.propensity)
        rules = {name: ranks(table[name], f"Column {name!r}") for name in plan.priorities}
        cluster = plan.cluster
        trial = OwnTrial(
            _covariates(table, plan).set_axis(index),
            pd.Series(pd.Categorical(given, arms).rename_categories(names), index),
            outcome,
            event,
            pd.DataFrame(rules, index),
            pd.DataFrame({name: groups_of(table[name]).array for name in plan.subgroups}, index),
            None if chances is None else chances.rename(columns=names).set_axis(index),
            weights(table[plan.weight], len(table)) if plan.weight else None,
            cluster_codes(table[cluster], len(table), f"Column {cluster!r}") if cluster else None,
        )
        cost = None if plan.cost is None else arm_costs(given, arms, plan.cost).rename(names)
        in_days = bool(plan.start and holds_dates(table[plan.start]))
        return trial, TrialReading(left_out, codes, in_days, cost)


def _read(source: Source, plan: TrialPlan) -> pd.DataFrame:
    """The table, with row numbers or a DataFrame's own labels. Only named columns are judged."""
    options, named = dict(plan.read_options), plan.columns
    values = [name for parameter in named if parameter != "where" for name in named[parameter]]
    ids = [name for name in (plan.patient, plan.cluster) if name]
    filters = [name for name in plan.where if loose(name) not in map(loose, values)]
    text, wanted = [*ids, *filters, *several(options.pop("text", ()))], [*values, *plan.where]
    try:
        table = read_table(source, columns=values, text=text, numbered=True, **options)
    except ValueError as error:
        blamed = [p for p in named if any(f"no column {n!r}" in str(error) for n in named[p])]
        hint = f" That name is the value of {listed(blamed)}." if blamed else ""
        if offered := re.search(rf"\b({'|'.join(TABLE_OPTIONS)})=", str(error)):
            hint += f" Such keywords go in read_options, as in {{{offered[1]!r}: ...}}."
        raise ValueError(f"{error}{hint}") from None
    for name, known in zip(wanted, find_columns(table.columns, wanted), strict=True):
        if name != known:  # a second spelling of one column's name
            table[name] = table[known]
    if plan.cluster and plan.cluster != plan.patient:  # NA may be somebody's id, but it is no site
        sites = read_table(table[[plan.cluster]], missing=options.get("missing", ()))
        table[plan.cluster] = sites[plan.cluster].array
    is_plain = table.index.is_unique and table.index.nlevels == 1
    return table if is_plain else table.reset_index(drop=True)


def _filter(table: pd.DataFrame, where: Mapping[str, Any]) -> np.ndarray:
    kept = np.full(len(table), True)
    for name, wanted in where.items():
        column = labels(table[name])
        kept &= column.isin(chosen(column, wanted, f"where[{name!r}]")).to_numpy()
    if not kept.any():
        raise ValueError(f"No row meets all of where={dict(where)!r}. Ask for less.")
    return kept


def _gaps(table: pd.DataFrame, arm: pd.Series, plan: TrialPlan) -> pd.Series:
    """Why each row cannot be analysed, or "". Unless `drop_missing`, any such row is an error."""
    parameters = ["outcome", "event", "start", "weight", "cluster", "propensity", "priorities"]
    needed = [name for parameter in parameters for name in plan.columns.get(parameter, [])]
    gaps = pd.DataFrame({plan.treatment: arm.isna()} | {n: table[n].isna() for n in needed})
    if has_event_dates(table, plan):  # A blank is no event, and an event needs no last visit.
        gaps[plan.outcome] &= gaps.pop(str(plan.event))
    if gaps.any(axis=None) and not plan.drop_missing:
        name = gaps.any().idxmax()
        by_arm = arm[gaps[name]].fillna(NO_ARM).value_counts()
        raise ValueError(
            f"Column {name!r} is empty in rows {listed(table.index[gaps[name]])}. By arm: "
            f"{listed(f'{count:,} in {label}' for label, count in by_arm.items())}. Fill them in, "
            "or set drop_missing to True to leave them out and have them counted."
        )
    return ("no " + gaps.idxmax(axis=1)).where(gaps.any(axis=1), "")


def _arm_names(values: Any, column: str) -> dict[str, str]:
    """A code, or a yes or a no, means nothing to a reader without its column."""
    codes = pd.to_numeric(pd.Series(values), errors="coerce").notna()
    codes |= pd.Series(values).str.lower().isin(["true", "false", "yes", "no", "y", "n"])
    return {value: f"{column} = {value}" if codes.all() else value for value in values}


def _patients(table: pd.DataFrame, plan: TrialPlan) -> pd.Index:
    if not plan.patient:
        return table.index.rename("row")
    ids = table[plan.patient]
    repeated = ids[ids.notna() & ids.duplicated(keep=False)]
    if len(repeated) and not plan.cluster:
        raise ValueError(
            f"Column {ids.name!r} repeats {listed(repeated.unique())} (rows "
            f"{listed(repeated.index)}). Choose one row per patient with where, such as one kind "
            "of endpoint, or name the column as cluster too."
        )
    return pd.Index(ids)


def _covariates(table: pd.DataFrame, plan: TrialPlan) -> pd.DataFrame:
    """Text becomes categories, so that a fit on some rows knows every level."""
    X = table[plan.covariates]
    if empty := X.columns[X.isna().all()].tolist():
        raise ValueError(f"Column {listed(empty)} is empty. Take it out of covariates.")
    if plan.cluster in X:
        X = X.astype({plan.cluster: "category"})
    for name in X.select_dtypes("category"):
        X[name] = X[name].cat.remove_unused_categories()
    for name in X.columns.difference(several(plan.read_options.get("text"))):
        refuse_other_dates(X[name], "take it out of covariates")
        warn_of_missing_code(X[name])
    schema = learn_schema(X)
    as_matrix(X, schema, allow_missing=True)
    return X.astype(dict.fromkeys(schema.levels, "category"))

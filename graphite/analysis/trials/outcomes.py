"""A trial's outcome from its columns: a number, a yes or a no, or a time that may be censored."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from graphite.analysis.trials.columns import (
    Coding,
    amounts,
    coding,
    event_coding,
    holds_dates,
    moments,
    warn_of_missing_code,
)
from graphite.analysis.trials.plan import TrialPlan
from graphite.core.inputs import listed


def read_outcome(table: pd.DataFrame, plan: TrialPlan) -> tuple[np.ndarray, Any, Coding | None]:
    """The outcome, the event if there is one, and the codes of whichever is a yes or a no."""
    column, codes = table[plan.outcome], None
    if plan.outcome_value is not None:
        codes = coding(column, plan.outcome_value, "outcome_value", "yes")
        return codes.is_yes.astype(float), None, codes
    if has_event_dates(table, plan):
        seen, day = table[plan.event].notna(), moments(table[plan.event])
        codes = Coding(seen.to_numpy(), {"a date": seen.sum()}, {"blank": (~seen).sum()})
        outcome = _elapsed(table, plan, day.fillna(moments(column)))
    else:
        if plan.event and holds_dates(table[plan.event]):
            raise ValueError(
                f"Column {plan.event!r} holds dates. Name the column of first dates as start."
            )
        codes = event_coding(table[plan.event], plan.event_value) if plan.event else None
        if plan.start:
            outcome = _elapsed(table, plan, moments(column))
        else:
            outcome = amounts(column, is_time=bool(plan.event))
    if (plan.event or plan.start) and (outcome < 0).any():
        problem = f"is before {plan.start!r}" if plan.start else "is negative"
        rows = listed(table.index[outcome < 0])
        raise ValueError(f"The time in {plan.outcome!r} {problem} in rows {rows}. Correct them.")
    warn_of_missing_code(column)
    if codes:
        return outcome, codes.is_yes.astype(float), codes
    if np.ptp(outcome) == 0:
        raise ValueError(f"Column {plan.outcome!r} is the same for everyone. Check outcome.")
    if isinstance(plan.horizon, Real) and 0 <= outcome.min() < plan.horizon < outcome.max():
        warnings.warn(
            f"horizon is not used, since there is no event: no value of {plan.outcome!r} counts as "
            "censored. If some are, name the column that says which as event. If none is, set "
            "horizon to None.",
            stacklevel=2,
        )
    is_yes_or_no = np.isin(outcome, [0, 1]).all() and not plan.start
    return outcome, None, coding(column, None, "outcome_value", "yes") if is_yes_or_no else None


def has_event_dates(table: pd.DataFrame, plan: TrialPlan) -> bool:
    return bool(plan.event and plan.start and holds_dates(table[plan.event]))


def _elapsed(table: pd.DataFrame, plan: TrialPlan, end: pd.Series) -> np.ndarray:
    first, last = moments(table[plan.start]), table[plan.outcome]
    if last.notna().any() and holds_dates(table[plan.start]) != holds_dates(last):
        raise ValueError(
            f"Only one of {plan.start!r} and {plan.outcome!r} holds dates. With start, outcome "
            "must be the last date of each patient. If it is a time already, set start to None."
        )
    return (end - first).to_numpy()

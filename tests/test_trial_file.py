"""From an analyst's table to a trial: codes, dates, filters and gaps, with nothing guessed."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from graphite.analysis.trials.analyse import analyse_trial
from graphite.analysis.trials.columns import groups_of
from graphite.analysis.trials.plan import TrialPlan
from graphite.analysis.trials.table import read_trial
from graphite.files import write_table

EXAMPLE = Path(__file__).parents[1] / "notebooks/examples/trial.csv"
TABLE = pd.read_csv(EXAMPLE, dtype={"patient": str}, nrows=42)
TREATED, EVENT = (TABLE["arm"] == "intensive").to_numpy(), (TABLE["status"] == "event").to_numpy()
THREE = np.tile(["placebo", "low", "high"], 14)
ENTRY = pd.Series(pd.date_range("2019-12-20", periods=42, freq="3D"))
EXIT = ENTRY + pd.to_timedelta(TABLE["days"], "D")
DEFAULTS = {name: p.default for name, p in inspect.signature(analyse_trial).parameters.items()}
PLAN = TrialPlan(*map(DEFAULTS.get, TrialPlan._fields))._replace(
    patient="patient",
    treatment="arm",
    treated_value="intensive",
    outcome="days",
    higher_is_better=True,
    event="status",
    event_value="event",
    horizon=1000,
    covariates=["age", "sex", "creatinine", "bmi"],
    priorities=["guideline"],
    subgroups=[],
    where={},
    read_options={},
)
MANY = {"treated_value": None, "control_value": "placebo"}


def read(cells=None, source=None, **changes):
    return read_trial(source or TABLE.assign(**cells or {}), PLAN._replace(**changes))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_every_format_gives_the_same_trial(tmp_path, suffix):
    trial, _ = read(source=write_table(TABLE, tmp_path / f"trial.{suffix}"))
    assert trial.covariates.index[6] == "0007"
    assert_allclose(trial.covariates["bmi"], TABLE["bmi"])
    assert_array_equal(trial.covariates["sex"], TABLE["sex"])
    assert_array_equal(trial.arm.cat.codes, TREATED)
    assert_array_equal(trial.outcomes, [TABLE["days"], EVENT])


@pytest.mark.parametrize(
    "treated, control, changes, name",
    [
        (1, 0, {}, "arm = 1"),
        (True, False, {}, "arm = True"),
        (1.0, 2.0, {"treated_value": 1}, "arm = 1"),
        (2, 1, {"treated_value": "2"}, "arm = 2"),
        (0, 1, {"treated_value": 0}, "arm = 0"),
        ("Drug", "none", {"treated_value": "drug"}, "Drug"),
        ("Drug", "none", {"control_value": "none"}, "Drug"),
        ("Yes", "No", {"treated_value": True}, "arm = Yes"),  # as YAML reads Yes
    ],
)
def test_codings_of_the_treatment(treated, control, changes, name):
    trial, _ = read(
        {"arm": np.where(TREATED, treated, control)}, **{"treated_value": None} | changes
    )
    assert_array_equal(trial.arm == name, TREATED)
    assert trial.arms[1] == name


def test_design_columns_are_read():
    cells = {"e": 0.3, "w": np.arange(42), "site": ["07", "7"] * 21}
    trial, _ = read(cells, propensity="e", weight="w", cluster="site", covariates=["age", "site"])
    assert_allclose(trial.propensity[["standard", "intensive"]], [[0.7, 0.3]] * 42)
    assert trial.weight[5] == 5 and trial.cluster[:3].tolist() == [0, 1, 0]


def test_a_column_may_be_named_in_two_spellings():
    ages = TABLE["age"][:10].tolist()
    trial, _ = read(covariates=["Age"], subgroups=["age"], where={"AGE": ages})
    assert set(trial.covariates["Age"]) == set(ages)


def test_a_yes_or_no_outcome_and_an_event_with_several_codes():
    cells = {"cured": np.where(EVENT, "Yes", "No"), "status": np.arange(42) % 3}
    trial, reading = read(cells, outcome="cured", outcome_value="yes", event=None)
    assert_array_equal(trial.outcome, EVENT)
    assert reading.coding.no == {"No": (~EVENT).sum()}
    assert_array_equal(read(cells, event_value=[1, 2])[0].event, cells["status"] > 0)
    assert_array_equal(read(cells, event_value=[2])[0].event, cells["status"] == 2)
    assert_array_equal(read({"CNSR": 1 - EVENT}, event="CNSR", event_value=0)[0].event, EVENT)


@pytest.mark.parametrize(
    "written",
    [
        lambda dates: dates,
        lambda dates: dates.dt.date,
        lambda dates: dates.dt.strftime("%Y-%m-%d"),
        lambda dates: dates.dt.strftime("%Y/%m/%d"),
        lambda dates: pd.to_numeric(dates.dt.strftime("%Y%m%d")),
        lambda dates: (dates - pd.Timestamp("1960-01-01")).dt.days,  # as SAS keeps them
    ],
)
def test_times_from_two_dates(written):
    trial, _ = read({"entry": written(ENTRY), "exit": written(EXIT)}, start="entry", outcome="exit")
    assert_array_equal(trial.outcomes, [TABLE["days"], EVENT])


def test_an_events_own_date_ends_the_time():
    cells = {"entry": ENTRY, "died": EXIT.where(EVENT), "seen": (EXIT + pd.Timedelta(days=9))}
    cells["seen"][EVENT.argmax()] = pd.NaT
    trial, _ = read(cells, start="entry", outcome="seen", event="died", event_value=None)
    assert_array_equal(trial.outcomes, [TABLE["days"] + 9 * ~EVENT, EVENT])


def test_two_arms_of_three_keep_their_odds_and_costs():
    chances, costs = (
        {"placebo": 0.25, "low": 0.25, "high": 0.5},
        {"placebo": 1, "low": 2, "high": 9},
    )
    changes = MANY | {"propensity": chances, "cost": costs}
    assert read({"arm": THREE}, **changes)[0].arms == ["placebo", "high", "low"]
    trial, reading = read({"arm": THREE}, **changes | {"treated_value": "high"})
    assert_allclose(trial.propensity, [[1 / 3, 2 / 3]] * 28)
    assert reading.cost.to_dict() == {"placebo": 0, "high": 8}
    assert reading.left_out["rows"].to_dict() == {("low", "another arm"): 14}
    assert (reading.in_other_arms, reading.incomplete) == (14, 0)


@given(*[st.sets(st.integers(6, 41), max_size=12)] * 3)
def test_every_row_is_analysed_or_counted_once(elsewhere, armless, lost):
    def rows(marked):
        return TABLE.index.isin(marked)

    cells = {"arm": pd.Series(THREE).mask(rows(armless)), "days": TABLE["days"].mask(rows(lost))}
    cells["site"] = np.where(rows(elsewhere), 3, np.arange(42) % 2)
    trial, reading = read(cells, **MANY, where={"site": [0, 1]}, drop_missing=True)
    kept = ~rows(elsewhere | armless | lost)
    assert_array_equal(trial.covariates.index, TABLE["patient"][kept])
    assert_array_equal(trial.outcome, TABLE["days"][kept])
    counts = reading.left_out["rows"]
    assert counts.sum() == (~kept).sum()
    for arm in trial.arms:
        expected = rows(lost - armless - elsewhere) & (arm == THREE)
        assert counts.get((arm, "no days"), 0) == expected.sum()


GAP = TABLE.index == 3
DATES = {"start": "entry", "outcome": "exit"}


@pytest.mark.parametrize(
    "cells, changes, message",
    [
        ({"arm": TREATED + 1}, {"treated_value": None}, "'arm' holds .* with treated_value"),
        ({"arm": "intensive"}, {}, "two arms or more"),
        ({"arm": THREE}, {"treated_value": "high"}, "which one is the control, with control_value"),
        ({}, {"control_value": "intensive"}, "control_value must be one arm"),
        ({}, {"treated_value": "drug"}, "treated_value is 'drug'"),
        ({}, {"treatment": "age", "covariates": ["sex"], "treated_value": None}, "10 arms"),
        ({}, {"event_value": None}, "'status' holds .* with event_value"),
        ({"status": TABLE["status"].mask(GAP, "evnt")}, {}, r"'evnt'.* such as \['event'\]"),
        ({"CNSR": 1 - EVENT}, {"event": "CNSR", "event_value": None}, "'CNSR'.*event_value"),
        ({}, {"outcome": "status", "event": None}, "counts as yes, with outcome_value"),
        ({"status": TABLE["status"].mask(GAP)}, {}, "'status' is empty in rows 5"),
        ({"days": TABLE["days"].mask(GAP)}, {}, f"1 in {TABLE['arm'][3]}.*drop_missing"),
        ({"days": TABLE["days"].mask(GAP, -1)}, {}, "'days' is negative in rows 5"),
        ({"site": ["NA", *"ab" * 20, "a"]}, {"cluster": "site"}, "'site' is empty in rows 2"),
        ({"entry": EXIT, "exit": ENTRY}, DATES, "'exit' is before 'entry'"),
        ({"entry": ENTRY, "exit": EXIT.dt.strftime("%d/%m/%Y")}, DATES, "year first"),
        ({"entry": ENTRY}, {"start": "entry"}, "set start to None"),
        ({"days": EXIT}, {}, "first dates as start"),
        ({"guideline": TABLE["sex"]}, {}, "'guideline'"),
        ({"patient": ["0002", *TABLE["patient"][1:]]}, {}, "repeats 0002.*where"),
        ({}, {"where": {"sex": "f"}}, r"'female'.*where\['sex'\] is 'f'"),
        ({}, {"covariates": ["age", "Days"]}, "Days is the treatment, outcome or event"),
        ({}, {"subgroups": ["status"]}, "out of subgroups"),
        ({}, {"covariates": []}, "at least one column"),
        ({}, {"event": "dead"}, "no column 'dead'.*value of event"),
        ({"arm": THREE}, MANY | {"cost": {"low": 1, "hihg": 2}}, "nothing for the arm 'high'"),
        ({"arm": THREE}, MANY | {"propensity": 0.6}, "leave some for the control"),
        ({}, {"propensity": {"intensive": 0.3, "standard": 0.3}}, "add up to 0.6"),
        ({}, {"worth": 5}, "cost must be given"),
        ({}, {"horizon": None}, "horizon must be"),
        ({}, {"target": "treated"}, "see also population"),
        ({}, {"higher_is_better": "no"}, "True or False"),
    ],
)
def test_doubts_stop_the_analysis_in_its_own_terms(tmp_path, cells, changes, message):
    path = write_table(TABLE.assign(**cells), tmp_path / "trial.csv")
    with pytest.raises(ValueError, match=message):
        analyse_trial(path, **PLAN._asdict() | changes)


def test_a_measurement_is_cut_where_its_groups_names_say():
    values = pd.Series([*np.arange(1, 10) * 11111.1, np.nan])
    groups = groups_of(values)
    assert list(groups.cat.categories) == [
        "up to 33,330",
        "over 33,330, up to 66,670",
        "over 66,670",
        "(missing)",
    ]
    assert groups.cat.codes.tolist() == [0, 0, 1, 1, 1, 1, 2, 2, 2, 3]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d.%m.%y", "%d%b%Y", "%m/%d/%y %H:%M"])
def test_dates_among_the_covariates_never_become_categories(form):
    with pytest.raises(ValueError, match="'age' holds dates.*out of covariates"):
        read({"age": ENTRY.dt.strftime(form)})


def test_a_code_for_no_value_and_an_idle_horizon_are_cautions():
    cells = {"age": TABLE["age"].mask(TABLE.index < 2, -999)}
    with pytest.warns(UserWarning, match="'age' holds -999.* in 2 rows"):
        read(cells)
    assert read(cells, read_options={"missing": [-999]})[0].covariates["age"].count() == 40
    with pytest.warns(UserWarning, match="no value of 'days' counts as censored"):
        read(event=None)
    with pytest.raises(ValueError, match="event must be the name of a column if target"):
        PLAN._replace(event=None, target="survival_probability").check()


def test_one_for_alive_is_not_taken_for_the_event():
    with pytest.raises(ValueError, match="event_value"):
        read({"alive": 1 - EVENT}, event="alive", event_value=None)


def test_the_readers_options_are_placed_among_these_parameters():
    with pytest.raises(ValueError, match="go in read_options, as in {'ignore_case'"):
        read({"sex": ["male", "Male", "female"] * 14})

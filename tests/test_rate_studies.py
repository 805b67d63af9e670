"""An analyst's trial from file to report, and the simulations behind the RATE notebooks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from graphite.analysis.trial import analyse_trial
from graphite.analysis.trial_file import OwnTrial, read_trial
from graphite.datasets import load_actg175
from graphite.datasets.screens import Screen
from graphite.files import write_table

EXAMPLE = Path(__file__).parents[1] / "notebooks/examples/trial.csv"
TABLE = pd.read_csv(EXAMPLE, dtype={"patient": str}, nrows=40)
COLUMNS = {
    "patient": "patient",
    "treatment": "arm",
    "treated_value": "intensive",
    "outcome": "days",
    "event": "status",
    "event_value": "event",
    "covariates": ["age", "sex", "creatinine", "bmi"],
    "priorities": ["guideline"],
}
TREATED = (TABLE["arm"] == "intensive").to_numpy()


def read(folder, table, suffix="csv", **changes):
    return read_trial(write_table(table, folder / f"trial.{suffix}"), **COLUMNS | changes)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_every_format_gives_the_same_trial(tmp_path, suffix):
    trial = read(tmp_path, TABLE, suffix)
    expected = TABLE.set_index("patient")[COLUMNS["covariates"]]
    pd.testing.assert_frame_equal(trial.covariates, expected, check_dtype=False)
    assert trial.covariates.index[6] == "0007"
    np.testing.assert_array_equal(trial.treatment, TREATED)
    np.testing.assert_array_equal(trial.event, TABLE["status"] == "event")
    np.testing.assert_array_equal(trial.outcome, TABLE["days"])


@pytest.mark.parametrize(
    "treated, control, value",
    [
        (1, 0, None),
        (True, False, None),
        (1, 2, 1),
        (2, 1, "2"),
        (0, 1, 0),
        ("Drug", "none", "drug"),
    ],
)
def test_codings_of_the_treatment(tmp_path, treated, control, value):
    table = TABLE.assign(arm=np.where(TREATED, treated, control))
    np.testing.assert_array_equal(read(tmp_path, table, treated_value=value).treatment, TREATED)


def test_design_columns_are_read(tmp_path):
    table = TABLE.assign(e=0.3, w=np.arange(40), site=["07", "7"] * 20)
    trial = read(tmp_path, table, propensity="e", weight="w", cluster="site")
    assert set(trial.propensity) == {0.3} and trial.sample_weight[5] == 5
    assert trial.clusters[:3].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "cells, changes, message",
    [
        ({"arm": TREATED + 1}, {"treated_value": None}, "'arm' holds .* with treated_value"),
        ({}, {"event_value": None}, "'status' holds .* with event_value"),
        ({}, {"treated_value": "drug"}, "treated_value is 'drug'"),
        ({"arm": ["placebo", *TABLE["arm"][1:]]}, {}, "two values only"),
        ({"status": TABLE["status"].mask(TABLE.index == 3)}, {}, "'status' is empty in rows 5"),
        ({"days": TABLE["days"].mask(TABLE.index == 3)}, {}, "'days' has missing.*row 5"),
        ({"guideline": TABLE["sex"]}, {}, "'guideline'"),
        ({"patient": ["0002", *TABLE["patient"][1:]]}, {}, "repeats 0002"),
        ({}, {"covariates": ["age", "Days"]}, "Days is the treatment, outcome or event"),
        ({}, {"covariates": []}, "at least one column"),
        ({}, {"covariates": ["height"]}, "no column 'height'"),
    ],
)
def test_doubts_stop_the_reading(tmp_path, cells, changes, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, TABLE.assign(**cells), **changes)


def test_a_bad_outcome_gives_the_report_of_its_negative():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["marker", "noise"]).assign(constant=1)
    treatment = rng.binomial(1, 0.3, 1000)
    pain = rng.normal(size=1000) - treatment * (1 + X["marker"].to_numpy())
    trial = OwnTrial(X, treatment, pain, priorities=X[["marker"]], propensity=0.3)
    report = analyse_trial(trial, higher_is_better=False, trees=100)
    mirror = analyse_trial(trial._replace(outcome=-pain), higher_is_better=True, trees=100)
    lines = [np.polyfit(X["marker"][treatment == arm], pain[treatment == arm], 1) for arm in (0, 1)]
    least_squares = np.polyval(lines[0] - lines[1], X["marker"].mean())
    for found in (report, mirror):
        assert found.average["estimate"].item() == pytest.approx(least_squares, abs=0.05)
        assert found.heterogeneity["statistic"].item() > 3
        assert found.rules.loc["marker", "ci_low"] > 0
        assert found.covariates.index[0] == "marker"
        assert found.covariates.loc["marker", "estimate"] == pytest.approx(1, abs=0.2)
        assert np.isnan(found.covariates.loc["constant", "estimate"])
        np.testing.assert_allclose(found.patients["propensity"], 0.3)
    assert report.arms.loc["treated", "patients"] == treatment.sum()
    with pytest.raises(ValueError, match="higher_is_better"):
        analyse_trial(trial, higher_is_better="no")


def test_an_earlier_event_can_be_the_better_one():
    trial = read_trial(EXAMPLE, **COLUMNS, propensity=0.5)
    later, earlier = (
        analyse_trial(trial, higher_is_better=better, horizon=1095, trees=48)
        for better in (True, False)
    )
    assert later.average["ci_low"].item() > 0 > earlier.average["ci_high"].item()
    assert later.arms.iloc[:, 1:].sum(axis=1).equals(later.arms["patients"])
    with pytest.raises(ValueError, match="horizon"):
        analyse_trial(trial, higher_is_better=True)


def test_actg175_gives_aggregates_only(downloads, stage):
    trial = OwnTrial(*load_actg175()[:4], propensity=0.5)
    tables = stage("actg175").aggregates(trial, seed=0, horizon=1000, trees=48)
    assert tables["arms"]["patients"].tolist() == [561, 522]
    assert max(map(len, tables.values())) < 200


@pytest.mark.parametrize("share", [0.05, 0.5, 1])
def test_ramps_differ_in_shape_alone(share, stage):
    effect = stage("rate_power").ramp(np.linspace(0, 1, 100_001), share, spread=0.3)
    assert effect.std() == pytest.approx(0.3, rel=1e-3)
    assert (effect > 0).mean() == pytest.approx(share, abs=1e-4)


def test_a_large_effect_is_always_found(stage):
    rows = stage("rate_power").power(0.5, n=500, spread=2, simulations=3)
    assert [row["power"] for row in rows] == [1, 1, 1]


@pytest.mark.parametrize("design", [{"confounding": 0.4}, {"censored": True}, {"clusters": 40}])
def test_calibration_has_a_true_null_and_errors_of_a_few_std_errs(design, stage):
    study = stage("calibration")
    assert np.ptp(study.simulate(design, 100, 0.0, seed=0).effect) < 1e-9
    rows = study.coverage({"": study.truth_of(design)}, "", design, seed=1000, n=4000, trees=48)
    assert rows["z"].abs().max() < 3


def test_a_large_simulated_drug_trial_approaches_the_known_curve(stage):
    rng = np.random.default_rng(0)
    outcomes = np.c_[np.zeros(4), [3, 1, 0, 0]]
    found, truth = stage("rate_for_drugs").simulate_rate(
        outcomes, pd.DataFrame({"rule": [4, 3, 2, 1]}), 20_000, rng
    )
    assert truth.toc.set_index("q").loc[[0.25, 0.5], "estimate"].tolist() == pytest.approx([2, 1])
    np.testing.assert_allclose(found.toc["estimate"], truth.toc["estimate"], atol=0.1)


def test_pairs_have_two_molecules_and_enough_lines(stage):
    outcomes = pd.DataFrame(1.0, range(40), list("abcd")).assign(d=[1.0] * 5 + [np.nan] * 35)
    screen = Screen(outcomes, outcomes, pd.Series(["C", "C", "CC", "CCC"], list("abcd")))
    pairs = stage("rate_for_drugs").draw_pairs(screen, 10, np.random.default_rng(0))
    assert sorted(pairs) == [("a", "c"), ("b", "c"), ("c", "a"), ("c", "b")]

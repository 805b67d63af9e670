"""The forests against stored outputs of grf, and the vignette's analysis around them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from graphite.datasets.trials import HORIZON, simulate_trial
from graphite.pipeline.stages import load_stage
from graphite.report import power_table
from graphite.study import cross_trial as study

STAGES = Path(__file__).parents[1] / "notebooks" / "stages"
grf, vignette = (load_stage(STAGES / f"{n}.ipynb") for n in ["grf_agreement", "sprint_accord"])
REFERENCE = grf.read_reference(STAGES / "grf")


def failures(checks):
    return [check for check in checks if not check["passed"]]


def test_error_and_coverage_on_the_designs_of_cui_et_al():
    cases = REFERENCE["simulations"][["design", "target"]].to_dict("records")
    errors = [
        c | grf.simulation_errors(REFERENCE, **c, seed=0, n_estimators=2000)[0] for c in cases
    ]
    checks = grf.simulation_checks(pd.DataFrame(errors))
    assert len(checks) == 10 and not failures(checks)


def test_each_patient_of_the_vignette(downloads):
    rows = grf.patient_correlations((study.two_trials("vignette"), REFERENCE), 0, 2000)
    checks = grf.patient_checks(pd.DataFrame(rows))
    assert len(checks) == 6 and not failures(checks)


def test_the_rates_and_ates_of_the_vignette(downloads):
    """Six seeds here; the pipeline holds thirty to the same tolerance."""
    trials = study.two_trials("vignette")
    ours = pd.concat(
        vignette.cross_trial_rates(trials, s, HORIZON, 2000)["areas"] for s in range(6)
    )
    checks = grf.seed_checks(ours, grf.grf_by_seed(REFERENCE))
    assert len(checks) == 8 and not failures(checks)


def test_a_result_one_standard_error_off_fails_its_check():
    theirs = grf.grf_by_seed(REFERENCE)
    off = theirs.assign(rule="forest", estimate=theirs["estimate"] + theirs["std_err"])
    failed = [check["check"] for check in failures(grf.seed_checks(off, theirs))]
    assert failed == ["ACCORD, mean AUTOC", "SPRINT, mean AUTOC"]


def test_priorities_ignore_the_outcomes_that_they_are_scored_on():
    trials = study.two_trials("simulated")
    flipped = trials["sprint"]._replace(time=trials["sprint"].time[::-1])
    (_, forest, rules), (_, changed, same) = (
        next(study.crossed(pair, HORIZON, 20, 0)) for pair in (trials, trials | {"sprint": flipped})
    )
    assert not np.array_equal(forest.scores_, changed.scores_)
    np.testing.assert_equal(rules, same)


def test_a_large_trial_finds_the_heterogeneity(stage):
    areas = stage("trial_size").simulated_rates(0, 4000, 2.0, 100)
    assert (abs(areas["estimate"] - areas["true_autoc"]) < 3 * areas["std_err"]).all()
    assert (areas.query("rule != 'risk'")["p_value"] < 0.01).all()
    true = areas.groupby("rule")["true_autoc"].mean()
    assert 0 < true["risk"] < true["forest"] < true["oracle"]


def test_the_risk_score_rises_with_age():
    trial = simulate_trial(3000, random_state=0)
    assert (
        np.corrcoef(study.risk_score(trial, trial.covariates), trial.covariates["Age"])[0, 1] > 0.4
    )


def test_the_histogram_counts_everyone_once():
    trials = study.two_trials("simulated")
    counts = vignette.follow_up_counts(trials).groupby("trial").sum().loc["sprint"]
    events = trials["sprint"].event.sum()
    assert (counts["events"], counts["censored"]) == (events, 1000 - events)
    with pytest.raises(ValueError, match="vignette"):
        study.two_trials("real")


def test_power_counts_only_significantly_positive_areas():
    areas = pd.DataFrame({"estimate": [3, 3, -3, 1], "p_value": [0.01, 0.04, 0.01, 0.3]})
    power = power_table(areas.assign(heterogeneity=1, rule="forest", n=500)).iloc[0]
    assert power.tolist() == pytest.approx([0.5, *binomtest(2, 4).proportion_ci()])

"""The simulations behind the RATE notebooks."""

import numpy as np
import pandas as pd
import pytest

from graphite.datasets.screens import Screen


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

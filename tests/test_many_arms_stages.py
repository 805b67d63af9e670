"""The experiments behind notebook 19, at a small size."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import graphite as gi


def test_no_household_lies_on_both_sides_and_unadjusted_scores_find_the_effects(stage):
    study, steps = gi.datasets.simulate_mailing(100_000, 1000), stage("social_pressure")
    half = steps.halve(study.household, 1000)
    assert not set(study.household[half]) & set(study.household[~half])
    truth = study.turnout.mean()
    assert_allclose(
        steps.unadjusted_scores(study, half).mean(), truth[1:] - truth["Control"], atol=0.03
    )


def test_a_simulated_drug_trial_covers_the_true_value_of_a_rule(stage):
    steps, rng = stage("drug_trial"), np.random.default_rng(1000)
    outcomes = gi.datasets.load_screen("gdsc17").outcomes.iloc[:300, :4].dropna()
    chosen = pd.Series(rng.choice(outcomes.columns, len(outcomes)))
    truth = np.mean(
        outcomes.to_numpy()[pd.get_dummies(chosen)[outcomes.columns]] - outcomes.iloc[:, 0]
    )
    covered = []
    for _ in range(300):
        lines, scores = steps.simulate_scores(outcomes, 1000, rng)
        value = gi.policy_value(scores, chosen[lines].to_numpy(), control=outcomes.columns[0])
        low, high = value.summary.loc["policy", ["ci_low", "ci_high"]]
        covered.append(low <= truth <= high)
    assert 0.91 <= np.mean(covered) <= 0.985

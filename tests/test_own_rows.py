"""A forest asked about the rows that it was trained on, and about a rare kind of row."""

import numpy as np
import pandas as pd
import pytest

import graphite as gi
from graphite.pipeline.digest import Digester


def null_trial(seed, discrete=False, n=500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(3, size=(n, 4)) if discrete else rng.normal(size=(n, 4)))
    treated = rng.random(n) < 0.5
    forest = gi.CausalForest(100, random_state=seed)
    return X, forest.fit(X, treated, treated + rng.normal(size=n), propensity=0.5)


@pytest.mark.parametrize("discrete", [False, True])
def test_its_own_predictions_find_no_benefit_where_there_is_none(discrete):
    found = []
    for seed in range(1000, 1060):
        X, forest = null_trial(seed, discrete)
        rule = np.exp(forest.predict(X.to_numpy())).tolist()
        result = gi.rate(forest, rule, q=[1], allow_own_rule=True)
        found.append(result.summary["ci_low"].item() > 0)
    assert np.mean(found) <= 0.07


def test_training_rows_are_known_in_any_order_company_or_precision():
    X, forest = null_trial(0)
    rows, new = np.random.default_rng(0).permutation(500)[:100], X.to_numpy()[:5] + 1
    effects, errors = forest.predict(np.vstack([X.to_numpy("float32")[rows], new]), True)
    assert np.array_equal(effects[:100], forest.oob_effects_[rows])
    assert np.array_equal(errors[:100], forest.oob_std_errs_[rows])
    assert np.array_equal(effects[100:], forest.predict(new))


def test_rows_that_share_their_covariates_are_known_by_their_labels():
    X, forest = null_trial(0, discrete=True)
    some = X.sample(50, random_state=0)
    assert np.array_equal(forest.predict(some), forest.oob_effects_[some.index])
    strangers = X[X.duplicated(keep=False)].sample(frac=1, random_state=0).reset_index(drop=True)
    alike = pd.Series(forest.predict(strangers)).groupby([strangers[c] for c in strangers])
    assert (alike.nunique() == 1).all()


def test_a_forest_refuses_to_grade_its_own_rule_however_it_is_scaled():
    X, forest = null_trial(0)
    for rule in [forest.predict(X), -forest.oob_effects_, np.exp(forest.oob_effects_)]:
        with pytest.raises(ValueError, match="own predictions.*sequential_test"):
            gi.rate(forest, {"fixed": X[0], "own": rule})
    assert gi.rate(forest, np.ones(500)).summary["p_value"].item() == 1


def test_bare_scores_refuse_their_forests_rule_as_well(tmp_path):
    X, forest = null_trial(0)
    forest.save(tmp_path / "forest")
    forest, some = gi.load(tmp_path / "forest"), np.arange(400, 100, -1)
    scores, own = forest.scores_, forest.predict(X)
    for call in [
        lambda: gi.rate(scores, own),
        lambda: gi.rate(scores.tolist(), np.exp(own)),
        lambda: gi.rate(pd.Series(scores[some]), forest.predict(X.iloc[some])),
        lambda: gi.qini_curve(scores, own, 1),
        lambda: gi.policy_value(scores, own > 1, cost=1),
    ]:
        with pytest.raises(ValueError, match="own predictions"):
            call()


def test_another_models_scores_of_the_same_outcomes_refuse_it_but_other_outcomes_do_not():
    rng = np.random.default_rng(0)
    X, treated, noises = rng.normal(size=(500, 3)), rng.random(500) < 0.5, rng.normal(size=(2, 500))
    y, again = treated * X[:, 0] + noises
    own = gi.CausalForest(100, random_state=0).fit(X, treated, y, propensity=0.5)
    same, other = (4 * (treated - 0.5) * outcome for outcome in (y, again))
    with pytest.raises(ValueError, match="own predictions"):
        gi.qini_curve(same, own.predict(X), 1)
    for scores in [other, X[:, 0]]:  # The second is the truth.
        assert gi.rate(scores, own.predict(X)).summary["ci_low"].item() > 0


def test_a_living_forest_changes_no_digest():
    users = [gi.CausalForest, gi.rate, gi.qini_curve, gi.PolicyTree, gi.policy_value]
    before = Digester()(users)
    X, forest = null_trial(0)
    gi.rate(forest, X[0])
    assert Digester()(users) == before


def test_a_marker_fixed_in_advance_is_graded_although_the_forest_found_it_too():
    X, null = null_trial(0, discrete=True)
    y, marker = null.centred_ + 3 * null.treatment_ * (X[0] > 0), X[0] > 0
    forest = gi.CausalForest(200, random_state=0).fit(X, null.treatment_, y, propensity=0.5)
    assert gi.rate(forest, marker).summary["ci_low"].item() > 0
    assert np.array_equal(forest.oob_effects_ > 1.5, marker)
    assert gi.policy_value(forest, marker, cost=1.5).summary.loc["policy", "ci_low"] > 0


def test_out_of_bag_errors_match_those_of_new_units_and_the_spread_over_studies():
    effects, errors, of_new = [], [], []
    for seed in range(1000, 1020):
        X, forest = null_trial(seed)
        forest.set_params(n_estimators=1000).fit(
            X, forest.treatment_, forest.centred_, propensity=0.5
        )
        effects.append(forest.oob_effects_)
        errors.append(forest.oob_std_errs_)
        of_new.append(forest.predict(X + 1e-3, return_std=True)[1])
    assert np.mean(errors) == pytest.approx(np.mean(of_new), rel=0.2)
    assert np.mean(errors) == pytest.approx(np.std(effects), rel=0.35)


@pytest.mark.parametrize("kind", ["yes or no", "a high value", "a gap", "censored"])
def test_a_rare_marker_with_a_large_effect_is_found(kind):
    rng = np.random.default_rng(1000)
    X, treated, level = rng.normal(size=(5000, 4)), rng.random(5000) < 0.5, rng.random(5000)
    carrier = level > 0.97
    X[:, 0] = {"a high value": level, "a gap": np.where(carrier, np.nan, level)}.get(kind, carrier)
    y = 10 + 5 * treated * carrier + rng.normal(size=5000)
    if kind == "censored":
        dropout, forest = rng.exponential(80, 5000), gi.CausalSurvivalForest(16, n_estimators=200)
        outcome = np.minimum(y, dropout), y < dropout
    else:
        forest, outcome = gi.CausalForest(200), [y]
    forest.set_params(random_state=0).fit(X, treated, *outcome, propensity=0.5)
    assert forest.oob_effects_[carrier].mean() > 4
    assert abs(forest.oob_effects_[~carrier].mean()) < 0.12

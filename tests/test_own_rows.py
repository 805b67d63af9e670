"""A forest asked about the rows that it was trained on, and about a rare kind of row."""

import gc

import numpy as np
import pandas as pd
import pytest

import graphite as gi
from graphite.evaluation import relearning
from graphite.pipeline.digest import Digester


def null_trial(seed, discrete=False, n=500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(3, size=(n, 4)) if discrete else rng.normal(size=(n, 4)))
    treated = rng.random(n) < 0.5
    forest = gi.CausalForest(100, random_state=seed)
    return X, forest.fit(X, treated, treated + rng.normal(size=n), propensity=0.5)


@pytest.mark.parametrize("discrete", [False, True])
def test_its_own_predictions_find_neither_benefit_nor_harm_where_there_is_none(discrete):
    z = []
    for seed in range(1000, 1025):
        X, forest = null_trial(seed, discrete)
        found = gi.rate(forest.scores_, forest.predict(X), q=[1]).summary.iloc[0]
        z.append(found.estimate / found.std_err)
    assert abs(np.mean(z)) < 0.5 and np.sum(np.abs(z) > 1.96) <= 3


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


def test_its_own_rule_is_replaced_however_it_is_scaled_and_whichever_rows_are_graded():
    X, forest = null_trial(0)
    own, some = forest.predict(X), np.arange(400, 100, -1)
    result = gi.rate(forest, {"fixed": X[0], "own": own, "exp": np.exp(own), "minus": -own}, "qini")
    assert "on 400 units" in result.title and "('own', 'exp', 'minus') were" in result.title
    estimate = result.summary["estimate"]
    assert estimate["own"] == estimate["exp"] == pytest.approx(-estimate["minus"], abs=0.005)
    assert (
        gi.rate(forest.scores_.tolist(), own, "qini").summary["estimate"].item() == estimate["own"]
    )
    assert "replaced" in gi.rate(forest.scores_[some], forest.predict(X.iloc[some])).title
    assert "replaced" not in gi.rate(forest, own, allow_own_rule=True).title
    assert gi.rate(forest, np.ones(500)).summary["p_value"].item() == 1


@pytest.mark.parametrize("model", [gi.CausalForest(100), gi.CausalGP()], ids=["forest", "GP"])
def test_the_replacement_finds_real_heterogeneity_in_a_named_arm_of_a_clustered_trial(model):
    rng = np.random.default_rng(1000)
    X, arm, site = rng.normal(size=(600, 2)), rng.choice(list("abc"), 600), np.arange(600) // 10
    y, chances = 2 * (arm == "a") * X[:, 0] + rng.normal(size=600), pd.Series(1 / 3, list("abc"))
    model.set_params(random_state=0).fit(X, arm, y, control="b", propensity=chances, clusters=site)
    own = model.predict(X)["a"]
    X[:] = 0  # The model does not depend on the user's array.
    whole, bare = gi.rate(model, own, arm="a"), gi.rate(model.scores_["a"], own)
    pd.testing.assert_frame_equal(whole.summary, bare.summary)
    assert "on 480 units" in bare.title and bare.summary["ci_low"].item() > 0.5


def test_its_own_rule_is_refused_where_it_cannot_be_replaced(tmp_path):
    X, forest = null_trial(1)
    forest.save(tmp_path / "forest")
    for call in [
        lambda: gi.qini_curve(forest.scores_, forest.predict(X), 1),
        lambda: gi.policy_value(forest.scores_, forest.predict(X) > 1, cost=1),
    ]:
        with pytest.raises(ValueError, match="own predictions"):
            call()
    forest = gi.load(tmp_path / "forest")
    gc.collect()
    with pytest.raises(ValueError, match="no data to fit again.*sequential_test"):
        gi.rate(forest.scores_, forest.predict(X))
    forest.fit(X, forest.treatment_, forest.outcome_, propensity=0.5, clusters=X.index % 10)
    with pytest.raises(ValueError, match="too small to fit it again"):
        gi.rate(forest, forest.predict(X))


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


def test_grading_some_rows_keeps_whole_clusters_in_one_fold():
    fitted, rows = np.array([0, 0, 1, 1, 2, 2, 3]), np.array([0, 2, 4])
    assert relearning._joined(fitted, rows, np.array([0, 1, 1])).tolist() == [0, 0, 1, 1, 1, 1, 2]

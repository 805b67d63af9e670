"""CausalGP on simulations with known effects, beside the forest, and on awkward inputs."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import graphite as gi
from graphite.datasets.trials import HORIZON, simulate_trial

QUIET = {"random_state": 0, "n_jobs": 1, "progress": False}


def study(effect, n=1500, seed=1000, chance=lambda X: 0.5):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    treated = rng.random(n) < chance(X)
    return X, treated, X["a"] + np.abs(X["c"]) + treated * effect(X) + rng.normal(size=n)


NEW = study(lambda X: 0, 1000, seed=1)[0]


def smooth(X):
    return 1 + 0.6 * X["a"] + np.tanh(X["b"])


@pytest.fixture(scope="module")
def data():
    return study(smooth)


@pytest.fixture(scope="module")
def gp(data):
    return gi.CausalGP(**QUIET).fit(*data, propensity=0.5)


def error_and_coverage(model, X, truth):
    effect, std_err = model.predict(X, return_std=True)
    return np.mean((effect - truth) ** 2), np.mean(np.abs(effect - truth) < 1.96 * std_err)


@pytest.mark.parametrize(
    "effect",
    [smooth, lambda X: 2.0 * (X["b"] > 0.4), lambda X: X["d"] * X["e"]],
    ids=["smooth", "step", "interaction without main effects"],
)
def test_it_beats_the_forest_under_confounding_and_its_intervals_cover(effect):
    data = study(effect, chance=lambda X: 0.2 + 0.6 * expit(2 * X["a"]))
    error, coverage = error_and_coverage(gi.CausalGP(**QUIET).fit(*data), NEW, effect(NEW))
    forest = gi.CausalForest(400, **QUIET).fit(*data)
    assert error < 0.7 * error_and_coverage(forest, NEW, effect(NEW))[0]
    assert coverage > 0.85


@pytest.mark.parametrize("seed", range(1000, 1003))
def test_a_constant_effect_stays_constant(seed):
    model = gi.CausalGP(**QUIET).fit(*study(lambda X: 1, seed=seed), propensity=0.5)
    assert model.predict(NEW).std() < 0.1
    assert not model.effect_importance(NEW)["is_clear"].any()


def test_a_rare_marker_is_found():
    X, treated, y = study(lambda X: 5.0 * (X["e"] > 1.88), n=3000)
    X["e"] = np.where(X["e"] > 1.88, "carrier", "not")
    found = gi.CausalGP(**QUIET).fit(X, treated, y, propensity=0.5).effect_along(X, "e")
    assert found["estimate"].to_dict() == pytest.approx({"carrier": 5, "not": 0}, abs=0.6)


def test_it_names_the_modifiers_and_draws_their_shape(gp):
    table = gp.effect_importance(NEW)
    assert set(table.index[table["is_clear"]]) == {"a", "b"}
    assert table.loc["a", "importance"] == pytest.approx(0.6, abs=0.15)
    curve = gp.effect_along(NEW, "b")
    truth = 1 + 0.6 * NEW["a"].mean() + np.tanh(curve.index.to_series())
    assert truth.between(curve["ci_low"], curve["ci_high"]).mean() > 0.8
    assert gp.plot_effect(NEW, "b").lines[0].get_ydata() == pytest.approx(curve["estimate"])
    with pytest.raises(ValueError, match="column='B' was not in X"):
        gp.effect_along(NEW, "B")


def test_a_training_unit_does_not_see_its_own_outcome(data, gp):
    X, treated, y = data
    assert np.array_equal(gp.predict(X), gp.oob_effects_)
    residuals = gp.centred_ - (treated - 0.5) * gp.oob_effects_
    assert residuals.std() > np.std(y - X["a"] - np.abs(X["c"]) - treated * smooth(X))


def test_averages_and_rate_work_as_for_a_forest(data, gp):
    X, ate = data[0], gp.ate()
    assert ate.ci_low < smooth(X).mean() < ate.ci_high
    assert gp.best_linear_projection(X).loc["a", "estimate"] == pytest.approx(0.6, abs=0.15)
    assert gi.rate(gp, X["b"]).summary["ci_low"].item() > 0
    assert gi.sequential_test(gp, *data, scores=gp, propensity=0.5, n_folds=3).statistic > 4
    assert "replaced" in gi.rate(gp.scores_, gp.predict(X)).title


def test_it_has_the_guards_of_a_forest(data):
    X, treated, y = data
    with pytest.raises(ValueError, match="75.0% are treated"):
        gi.CausalGP().fit(X, treated, y, propensity=0.75)
    with pytest.raises(ValueError, match="column arm tells"):
        gi.CausalGP().fit(X.assign(arm=treated), treated, y)
    with pytest.raises(ValueError, match="need a horizon"):
        gi.CausalGP().fit(X, treated, y.abs(), treated)
    with pytest.raises(ValueError, match="is for censored times"):
        gi.CausalGP(horizon=1).fit(X, treated, y)
    with pytest.raises(ValueError, match="past the limit of 2,000"):
        gi.CausalGP().fit(np.random.default_rng(0).random((100, 1001)), treated[:100], y[:100])


def test_a_saved_model_predicts_and_explains_alike(gp, tmp_path):
    gp.save(tmp_path / "gp")
    loaded = gi.load(tmp_path / "gp")
    assert np.array_equal(loaded.predict(NEW, True), gp.predict(NEW, True))
    assert loaded.ate() == gp.ate()
    assert loaded.effect_along(NEW, "a").equals(gp.effect_along(NEW, "a"))


def test_units_and_threads_change_nothing():
    X, treated, y = study(smooth, 400)
    plain = gi.CausalGP(**QUIET).fit(X, treated, y).predict(NEW)
    threaded = gi.CausalGP(**QUIET | {"n_jobs": 2}).fit(X, treated, y)
    assert np.array_equal(threaded.predict(NEW), plain)
    scaled = gi.CausalGP(**QUIET).fit(X * 1024, treated, y / 2**20).predict(NEW * 1024)
    assert scaled * 2**20 == pytest.approx(plain)


@pytest.mark.parametrize("target", ["rmst", "survival_probability"])
def test_censored_times(target):
    trial, new = simulate_trial(3000, 1.5, 1000), simulate_trial(1000, 1.5, 1001)
    model = gi.CausalGP(HORIZON, target, **QUIET).fit(*trial[:4], propensity=0.5)
    assert np.corrcoef(model.predict(new.covariates), new.effect)[0, 1] > 0.8
    if target == "rmst":
        assert error_and_coverage(model, new.covariates, new.effect)[1] > 0.8


def test_yes_or_no_outcomes_get_possible_effects():
    X, treated, y = study(lambda X: 8 * X["b"], 800)
    model = gi.CausalGP(**QUIET).fit(X, treated, y > 1, propensity=0.5)
    untreated = NEW["a"] + np.abs(NEW["c"]) - 1
    truth = ndtr(untreated + 8 * NEW["b"]) - ndtr(untreated)
    assert error_and_coverage(model, NEW, truth)[0] < 0.1 * truth.var()
    assert np.abs(model.predict(3 * NEW)).max() <= 1


def test_a_gap_can_carry_the_effect():
    X, treated, y = study(lambda X: 2.0 * (X["e"] > 0.5))
    model = gi.CausalGP(**QUIET).fit(X.assign(d=X["d"].mask(X["e"] > 0.5), e=0), treated, y)
    assert model.predict(NEW.assign(d=np.nan)).mean() == pytest.approx(2, abs=0.3)
    assert model.predict(NEW).mean() == pytest.approx(0, abs=0.3)


def test_weights_undo_a_selection_on_the_outcome():
    X, treated, y = study(lambda X: 0, 4000)
    chance = np.where(treated & (y < X["a"] + np.abs(X["c"])), 0.3, 1)
    kept = np.random.default_rng(0).random(len(y)) < chance
    weight = kept / chance
    model = gi.CausalGP(**QUIET).fit(X, treated, y + 100 * ~kept, sample_weight=weight)
    assert model.predict(NEW).mean() == pytest.approx(0, abs=0.15)  # 0.43 without weights


@pytest.mark.parametrize("by_cluster", [False, True])
def test_the_luck_of_clusters_is_not_taken_for_heterogeneity(by_cluster):
    rng, site = np.random.default_rng(1000), np.arange(1200) % 30
    X = np.column_stack([rng.normal(size=(30, 3))[site], rng.normal(size=1200)])
    treated = site % 2 if by_cluster else rng.integers(2, size=1200)
    y = treated + rng.normal(size=(30, 2))[site, treated] + rng.normal(size=1200)
    model = gi.CausalGP(**QUIET).fit(X, treated, y, propensity=0.5, clusters=site)
    error, coverage = error_and_coverage(model, rng.normal(size=(500, 4)), 1)
    assert error < 0.4
    assert coverage > 0.9


def test_many_arms():
    rng = np.random.default_rng(1000)
    X, _, y = study(lambda X: 0, 2400)
    arm = rng.choice(["none", "low", "high"], len(X))
    y += (arm == "low") * X["b"] + (arm == "high") * 2 * (X["d"] > 0)
    model = gi.CausalGP(**QUIET).fit(X, arm, y, control="none")
    truth = pd.DataFrame({"high": 2.0 * (NEW["d"] > 0), "low": NEW["b"]})
    assert ((model.predict(NEW) - truth) ** 2).mean().max() < 0.06
    clear = model.effect_importance(NEW).query("is_clear").index
    assert set(clear) == {("high", "d"), ("low", "b")}
    assert len(model.plot_effect(NEW, "b").get_legend().texts) == 2


@pytest.mark.filterwarnings("ignore:The estimated propensity")
@pytest.mark.parametrize("seed", range(1000, 1024))
def test_any_small_odd_study_gets_finite_effects(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([12, 40, 200])
    columns = [
        rng.normal(size=n),
        np.ones(n),
        rng.random(n) < 0.1,
        rng.lognormal(0, 4, n),
        rng.integers(3, size=n),
        np.where(rng.random(n) < 0.5, np.nan, rng.normal(size=n)),
    ]
    X = np.column_stack([columns[j] for j in rng.integers(6, size=rng.choice([1, 3, 30]))])
    treated = rng.permutation(n) % 2
    exact = treated + np.nan_to_num(X[:, 0]) + 1e-9 * rng.random(n)
    y = [exact, rng.random(n) < 0.3, rng.standard_cauchy(n), np.zeros(n)][seed % 4]
    clusters = np.arange(n) // (n // 10) if seed % 3 == 0 else None
    model = gi.CausalGP(**QUIET).fit(X, treated, y, clusters=clusters)
    assert np.isfinite([*model.predict(X + 0.5, True), model.scores_]).all()
    assert np.isfinite(model.effect_importance(X)["importance"]).all()


@pytest.mark.parametrize("seed", range(1000, 1003))
def test_a_few_huge_costs_are_not_taken_for_heterogeneity(seed):
    X, treated, y = study(lambda X: 0, 800, seed)
    costs = np.exp(X["a"] + 1.5 * (y - X["a"] - np.abs(X["c"])))
    model = gi.CausalGP(**QUIET).fit(X, treated, costs, propensity=0.5)
    assert not model.effect_importance(X)["is_clear"].any()
    forest = gi.CausalForest(200, **QUIET).fit(X, treated, costs, propensity=0.5)
    assert model.predict(NEW).std() < forest.predict(NEW).std()


def test_every_level_of_a_category_may_have_its_own_effect():
    rng = np.random.default_rng(1000)
    site, effects = rng.integers(30, size=800), rng.normal(size=30)
    X, treated, y = study(lambda X: effects[site], 800, seed=1001)
    X["site"] = pd.Categorical(site, range(29, -1, -1))
    found = gi.CausalGP(**QUIET).fit(X, treated, y, propensity=0.5).effect_along(X, "site")
    assert found.index[0] == "29"
    assert np.mean((found["ci_low"] < effects[::-1]) & (effects[::-1] < found["ci_high"])) > 0.8


def test_the_scores_of_every_arm_tell_a_policy_which_is_free(gp, data):
    tree = gi.PolicyTree(1).fit(data[0], gp.arm_scores(), cost=100)
    assert set(tree.predict(NEW)) == {"control"}

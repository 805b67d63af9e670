"""The two forests as a user meets them: known effects, inference, and scikit-learn's habits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import graphite as gi
from graphite.datasets.trials import (
    CONSTANT_EFFECT,
    HORIZON,
    load_actg175,
    load_sprint_accord,
    simulate_trial,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
QUICK = {"n_estimators": 200, "random_state": 0, "progress": False}


def experiment(n=2000, seed=0):
    """The effect is 1 + 2a, and b drives the outcome in both arms."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 4)), columns=list("abcd"))
    treatment, effect = rng.integers(2, size=n), 1 + 2 * X["a"].to_numpy()
    return X, treatment, X["b"].to_numpy() + treatment * effect + rng.normal(size=n), effect


@pytest.fixture(scope="module")
def fitted():
    X, treatment, y, effect = experiment()
    return gi.CausalForest(**QUICK).fit(X, treatment, y), X, effect


@pytest.fixture(params=["causal", "survival"])
def fit(request):
    """Fits either forest to one small trial, with the outcome's unit and X open to change."""
    trial = simulate_trial(500, 2.0, random_state=0)

    def fit(X=trial.covariates, scale=1.0, settings=None, treatment=trial.treatment, **options):
        settings = QUICK | {"n_estimators": 40} | (settings or {})
        if request.param == "causal":
            return gi.CausalForest(**settings).fit(X, treatment, scale * trial.time, **options)
        forest = gi.CausalSurvivalForest(scale * HORIZON, **settings)
        return forest.fit(X, treatment, scale * trial.time, trial.event, **options)

    fit.X, fit.treatment = trial.covariates, trial.treatment
    return fit


def test_known_effects_are_recovered_with_honest_intervals(fitted):
    forest, _, effect = fitted
    X_new, _, _, new_effect = experiment(500, seed=1)
    estimate, std_err = forest.predict(X_new, return_std=True)
    assert np.mean((forest.oob_effects_ - effect) ** 2) < 0.08 * effect.var()
    assert np.mean((estimate - new_effect) ** 2) < 0.08 * effect.var()
    assert np.mean(abs(estimate - new_effect) < 1.96 * std_err) > 0.85
    assert std_err.mean() < 2 * np.sqrt(np.mean((estimate - new_effect) ** 2))
    assert np.array_equal(estimate, forest.predict(X_new))


def test_the_projection_and_the_importance_find_the_effect_modifier(fitted):
    forest, X, _ = fitted
    table = forest.best_linear_projection(X[["a", "b"]])
    assert list(table.index) == ["intercept", "a", "b"]
    assert np.all(abs(table["estimate"] - [1, 2, 0]) < 3 * table["std_err"])
    importance = forest.variable_importance()
    assert importance.index[0] == "a" and importance["a"] > 0.6
    assert importance.sum() == pytest.approx(1)


def test_the_ate_is_the_mean_score_with_its_usual_error(fitted):
    scores, ate = pd.Series(fitted[0].scores_), fitted[0].ate()
    assert (ate.estimate, ate.std_err) == pytest.approx((scores.mean(), scores.sem()))


def test_an_estimated_propensity_removes_confounding():
    X, _, _, _ = experiment(3000)
    rng, chance = np.random.default_rng(1), expit(1.5 * X["b"])
    treatment = rng.random(3000) < chance
    y = 2 * X["b"] + treatment + rng.normal(size=3000)
    forest = gi.CausalForest(**QUICK).fit(X, treatment, y)
    assert y[treatment].mean() - y[~treatment].mean() > 1.7
    assert abs(forest.ate().estimate - 1) < 3 * forest.ate().std_err < 0.15
    assert np.corrcoef(forest.propensity_, chance)[0, 1] > 0.9


@pytest.mark.parametrize("target", ["rmst", "survival_probability"])
@pytest.mark.parametrize("whole_numbers", [False, True])
def test_censoring_that_depends_on_arm_and_covariates_is_corrected(target, whole_numbers):
    rng, n, horizon = np.random.default_rng(0), 8000, 3
    X, treatment = rng.random((n, 2)), rng.integers(2, size=n)
    times = rng.exponential(np.array([[1], [2]]) * (1 + 3 * X[:, 0]))
    dropout = rng.exponential(np.where(treatment, 2 + 4 * X[:, 0], 20))
    if whole_numbers:
        times, dropout = np.ceil(times), np.ceil(dropout)
    f = (lambda t: np.minimum(t, horizon)) if target == "rmst" else (lambda t: 1.0 * (t > horizon))
    T = times[treatment, np.arange(n)]
    time, truth = np.minimum(T, dropout), np.mean(f(times[1]) - f(times[0]))
    forest = gi.CausalSurvivalForest(horizon, target, **QUICK)
    ate = forest.fit(X, treatment, time, dropout >= T, propensity=0.5).ate()
    naive = f(time)[treatment == 1].mean() - f(time)[treatment == 0].mean()
    assert abs(ate.estimate - truth) < 3 * ate.std_err < abs(naive - truth) / 2


def test_weights_reach_the_trees_the_ate_and_the_rate():
    X, treatment, y, _ = experiment()
    hidden = np.arange(2000) % 2  # the effect is 4 higher in a group that X does not show
    y, weight = y + 4 * treatment * hidden, 1 + 8 * hidden
    forest = gi.CausalForest(**QUICK).fit(X, treatment, y, sample_weight=weight)
    assert forest.oob_effects_.mean() == pytest.approx(1 + 4 * 0.9, abs=0.3)
    assert forest.ate().estimate == pytest.approx(np.average(forest.scores_, weights=weight))
    by_hand = gi.rate(forest.scores_, X["a"], sample_weight=weight)
    pd.testing.assert_frame_equal(gi.rate(forest, X["a"]).summary, by_hand.summary)


def test_outcomes_of_weight_zero_change_nothing():
    X, treatment, y, _ = experiment(600)
    weight = np.arange(600) % 3
    forests = [
        gi.CausalForest(**QUICK).fit(X, treatment, outcome, sample_weight=weight)
        for outcome in (y, y + 1000 * (weight == 0))
    ]
    np.testing.assert_allclose(forests[0].predict(X), forests[1].predict(X), atol=1e-9)
    np.testing.assert_allclose(forests[0].ate(), forests[1].ate(), atol=1e-9)


def test_copies_in_one_cluster_add_no_certainty():
    X, treatment, y, _ = experiment(400)
    rows = np.arange(400).repeat(4)
    copies = X.to_numpy()[rows], treatment[rows], y[rows]
    once = gi.CausalForest(**QUICK).fit(X, treatment, y, propensity=0.5)
    clustered = gi.CausalForest(**QUICK).fit(*copies, propensity=0.5, clusters=rows)
    assert clustered.ate().std_err == pytest.approx(once.ate().std_err, rel=0.1)
    errors = [
        gi.rate(f, x).summary["std_err"].iloc[0] for f, x in [(once, y), (clustered, y[rows])]
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.25)


def test_missing_values_can_carry_the_effect():
    X, treatment, y, _ = experiment()
    missing = np.arange(2000) % 3 == 0
    X.loc[missing, "c"] = np.nan
    forest = gi.CausalForest(**QUICK).fit(X, treatment, y + 5 * treatment * missing)
    gap = forest.predict(X.assign(c=np.nan)) - forest.predict(X.assign(c=0.0))
    assert gap.mean() == pytest.approx(5, abs=0.5)
    assert np.isfinite(forest.predict(X * np.nan, return_std=True)).all()


def test_threads_change_no_number(fit):
    one, three = (fit(settings={"n_jobs": n_jobs}) for n_jobs in (1, 3))
    assert np.array_equal(one.scores_, three.scores_)
    assert np.array_equal(one.predict(fit.X, True), three.predict(fit.X, True))
    assert not np.array_equal(one.scores_, fit(settings={"random_state": 1}).scores_)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_predictions_scale_with_the_outcome(fit, scale):
    scaled = np.array(fit(scale=scale).predict(fit.X, True)) / scale
    np.testing.assert_allclose(scaled, fit().predict(fit.X, True), rtol=1e-6, atol=1e-6)


def test_text_constant_and_reordered_columns(fit):
    X = fit.X.assign(
        site=np.array(["north", "south", "west"])[np.arange(500) % 3], one=1, no=np.nan
    )
    forest = fit(X)
    assert np.array_equal(forest.predict(X), forest.predict(X.iloc[:, ::-1]))
    assert forest.predict(X.iloc[[1]])[0] == pytest.approx(forest.predict(X)[1])
    importance = forest.variable_importance()
    assert sorted(importance.index) == sorted(X) and importance[["one", "no"]].sum() == 0
    terms = forest.best_linear_projection(X[["site"]]).index
    assert list(terms) == ["intercept", "site=south", "site=west"]
    with pytest.raises(ValueError, match="site.*east"):
        forest.predict(X.assign(site="east"))


def test_true_and_false_are_one_and_zero(fit):
    assert np.array_equal(fit(treatment=fit.treatment == 1).scores_, fit().scores_)


def test_a_saved_forest_answers_the_same(fit, tmp_path):
    X = fit.X.rename(index="patient {}".format)
    forest = fit(X, clusters=np.arange(500) // 2)
    forest.save(tmp_path / "forest")
    loaded = gi.load(tmp_path / "forest")
    assert np.array_equal(loaded.predict(X, True), forest.predict(X, True))
    assert loaded.ate() == forest.ate()
    assert loaded.variable_importance().equals(forest.variable_importance())


def test_a_clone_has_the_settings_and_no_fit(fit):
    forest = fit(settings={"min_samples_leaf": 7})
    fresh = clone(forest)
    assert fresh.get_params() == forest.get_params()
    assert list(forest.feature_names_in_) == list(fit.X)
    for call in (fresh.ate, fresh.variable_importance, lambda: fresh.predict(fit.X)):
        with pytest.raises(NotFittedError):
            call()


@pytest.mark.parametrize("heterogeneity", [0, 1.5])
def test_the_simulated_effects_are_true(heterogeneity):
    """Kaplan-Meier areas recover them, in each half by systolic pressure."""
    trial = simulate_trial(300_000, heterogeneity, random_state=0)

    def restricted_mean(rows):
        order = np.argsort(trial.time[rows])
        time, event = np.minimum(trial.time[rows][order], HORIZON), trial.event[rows][order]
        survival = np.cumprod(1 - event / np.arange(len(time), 0, -1))
        return time[0] + survival[:-1] @ np.diff(time)

    high = trial.covariates["SBP"].to_numpy() > 140
    for half in (high, ~high):
        control, treated = (restricted_mean(half & (trial.treatment == w)) for w in (0, 1))
        assert treated - control == pytest.approx(trial.effect[half].mean(), abs=5)
    assert np.allclose(trial.effect, CONSTANT_EFFECT) == (heterogeneity == 0)


def test_the_downloaded_trials(downloads):
    shapes = {name: trial.covariates.shape for name, trial in load_sprint_accord().items()}
    assert shapes == {"sprint": (1000, 16), "accord": (500, 16)}
    actg = load_actg175()
    assert (len(actg.time), actg.treatment.sum(), actg.event.sum()) == (1083, 522, 231)
    assert not {"cd420", "cd820", "cd496", "r", "offtrt"} & set(actg.covariates)

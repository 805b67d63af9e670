"""Designs that the data deny are refused, and sound ones that resemble them are not."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyRegressor

import graphite as gi
from graphite.inference.arms import read_arms
from graphite.inference.design import Design

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def trial(n=1000, share=0.5, seed=0):
    """The effect is 1 for everyone."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    treated = rng.random(n) < share
    return X, treated, treated + X["b"].to_numpy() + rng.normal(size=n), rng


def causal(X, treated, y, **options):
    return gi.CausalForest(100, random_state=0).fit(X, treated, y, **options)


def survival(X, treated, y, **options):
    forest = gi.CausalSurvivalForest(10, n_estimators=20, random_state=0)
    return forest.fit(X, treated, 10 + y, np.ones(len(y)), **options)


def aipw(X, treated, y, **options):
    return gi.aipw_scores(X, treated, y, outcome_model=DummyRegressor(), **options)


every_route = pytest.mark.parametrize("fit", [causal, survival, aipw])


@every_route
def test_a_wrong_propensity_is_refused_with_both_shares(fit):
    X, treated, y, _ = trial(share=0.75)
    with pytest.raises(ValueError, match=f"50.0% are treated, but {treated.mean():.1%} are"):
        fit(X, treated, y, propensity=0.5)
    with pytest.raises(ValueError, match="50.0% are treated"):
        fit(X, treated, y, propensity=0.5, clusters=np.arange(1000) % 10)


def test_a_propensity_that_is_right_only_on_average_is_refused():
    X, _, y, rng = trial()
    chance = expit(X["a"].to_numpy())
    treated = rng.random(1000) < chance
    with pytest.raises(ValueError, match="column a predicts who was treated"):
        causal(X, treated, y, propensity=0.5)
    with pytest.raises(ValueError, match="high and low values do not match"):
        causal(X[["b"]], treated, y, propensity=1 - chance)


def test_a_wrong_propensity_too_small_to_detect_does_not_shrink_the_effect():
    estimates = []
    for seed in range(20):
        X, _, _, rng = trial(60, seed=seed)
        treated = np.arange(60) % 4 > 0
        y = 10 * treated + rng.normal(size=60)
        estimates.append(causal(X, treated, y, propensity=0.5).ate().estimate)
    assert np.mean(estimates) == pytest.approx(10, abs=0.4)


@every_route
@pytest.mark.parametrize("propensity", [0.5, None])
@pytest.mark.parametrize("kind", ["copy", "words", "id", "dose"])
def test_the_arm_among_the_covariates_is_named(fit, propensity, kind):
    X, treated, y, rng = trial()
    X["leak"] = {
        "copy": treated,
        "words": np.where(treated, "drug", "placebo"),
        "id": treated.argsort(kind="stable").argsort(),
        "dose": np.where(treated, rng.random(1000), np.nan),
    }[kind]
    with pytest.raises(ValueError, match="column leak"):
        fit(X, treated, y, propensity=propensity)


def test_the_treatment_received_is_named_although_some_did_not_comply():
    X, treated, y, rng = trial()
    with pytest.raises(ValueError, match="column took"):
        causal(X.assign(took=treated ^ (rng.random(1000) < 0.2)), treated, y, propensity=0.5)


@every_route
@pytest.mark.parametrize("kind", ["numbers", "yes or no", "few values", "few of both"])
def test_rows_repeated_by_a_join_are_named(fit, kind):
    X, treated, y, rng = trial(600)
    X = X if kind in ("numbers", "yes or no") else 1 * (X > 0)
    y = y if kind in ("numbers", "few values") else 1.0 * (y > 0.5)
    copies = 3 if kind == "few of both" else 1 + rng.poisson(0.5, 600)
    rows = np.arange(600).repeat(copies)
    with pytest.raises(ValueError, match=r"rows repeat.*rows \d+, \d+.*clusters"):
        fit(X.iloc[rows].reset_index(drop=True), treated[rows], y[rows], propensity=0.5)


def test_repeated_rows_named_as_clusters_give_the_right_average():
    X, treated, y, _ = trial()
    rows = np.arange(1000).repeat(3)
    ate = causal(X.to_numpy()[rows], treated[rows], y[rows], propensity=0.5, clusters=rows).ate()
    assert abs(ate.estimate - 1) < 3 * ate.std_err < 0.25


def sound_study(kind, rng):
    """Covariates, arm, outcome, stated propensity, weights and clusters."""
    n = rng.choice([40, 300, 3000])
    x, e, weights, clusters = rng.normal(size=(n, 4)), np.full(n, 0.5), np.ones(n), np.arange(n)
    if kind in ("discrete", "rare outcome", "discrete and confounded", "zero inflated"):
        x = rng.integers(rng.choice([2, 4, 12]), size=(n, 4)) * 1.0
    if "confounded" in kind:
        e = expit(3 * (x[:, 0] - x[:, 0].mean()) / x[:, 0].std())
    if kind == "rare arm":
        e[:] = 0.02
    if "sites" in kind:
        shares = rng.lognormal(0, 1.5, rng.choice([10, 40]))
        clusters = np.unique(rng.choice(len(shares), n, p=shares / shares.sum()), False, True)[1]
    treated = rng.random(n) < e
    if kind == "randomised sites":
        treated, x[:, :2] = treated[clusters], x[clusters, :2]
    if kind == "randomised classes in sites":
        treated = treated[clusters * 2 % n + (x[:, 3] > 0) - 1]
        x[:, 3] = 0
    if kind == "oversampled arm":
        treated = rng.random(n) < 0.8
        weights = np.where(treated, 1, 4.0)
    y = x[:, 0] + treated + rng.normal(size=n)
    y = {"rare outcome": rng.random(n) < 0.02, "zero inflated": y * (y > 3)}.get(kind, y > y.mean())
    return x, treated, 1.0 * y, e, weights, clusters


@pytest.mark.parametrize(
    "kind",
    [
        "discrete",
        "rare outcome",
        "zero inflated",
        "rare arm",
        "confounded",
        "discrete and confounded",
        "sites",
        "randomised sites",
        "randomised classes in sites",
        "oversampled arm",
    ],
)
def test_sound_studies_pass_every_check(kind):
    passed = 0
    for seed in range(1000, 1100):
        x, treated, y, e, weights, clusters = sound_study(kind, np.random.default_rng(seed))
        if 0 < treated.mean() < 1:
            arms, rows = read_arms(treated, None, weights, clusters), pd.RangeIndex(len(x))
            Design(x, list("abcd"), rows, arms, weights, clusters, np.c_[1 - e, e]).check([y])
            passed += 1
    assert passed > 70

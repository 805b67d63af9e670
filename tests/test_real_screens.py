"""GraphGP on screens as people have them: full, wide, skewed, capped, and growing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, ndtri
from sklearn.linear_model import RidgeCV

import graphite as gi
from graphite.evaluation.metrics import normalised_scores, regret, rmse
from graphite.models.graphgp.outcomes import Scale

DRUGS = gi.datasets.drug_table("ccle")["smiles"]


def simulate(n=200, width=4, size=12, seed=1000, noise=0.4):
    """Two hidden factors make drugs vary together, and the first covariate sways some."""
    rng = np.random.default_rng(seed)
    X, factors = pd.DataFrame(rng.normal(size=(n, width))), rng.normal(size=(2, size))
    mean = rng.normal(size=size) + np.outer(X[0], rng.normal(size=size))
    Y = mean + rng.normal(size=(n, 2)) @ factors + noise * rng.normal(size=(n, size))
    covariance = factors.T @ factors + noise**2 * np.eye(size)
    return X, pd.DataFrame(Y, columns=DRUGS.index[:size]), mean, covariance


def fit(X, Y, model=None, smiles=DRUGS):
    rows = Y.stack().dropna()
    unit, drug = (rows.index.get_level_values(level) for level in (0, 1))
    model = model or gi.GraphGP(progress=False)
    return model.fit(X, smiles[drug].to_numpy(), rows.to_numpy(), units=unit)


def coverage(model, X, Y, **options):
    low, high = model.predict_interval(X, DRUGS[Y.columns], **options)
    return ((low <= Y) & (high >= Y)).sum(axis=None) / Y.count().sum()


@pytest.fixture(scope="module")
def full():
    X, Y, mean, covariance = simulate(500)
    return X[300:], Y[300:], mean[300:], covariance, fit(X, Y[:300])


def test_a_few_measurements_tell_nearly_as_much_as_the_true_covariance_would(full):
    X, Y, mean, covariance, model = full
    blend = np.linalg.solve(covariance[:3, :3], covariance[:3, 3:])
    best = mean[:, 3:] + (Y.to_numpy() - mean)[:, :3] @ blend
    measured, rest = Y.iloc[:, :3], Y.iloc[:, 3:]
    before, after = (model.predict(X, DRUGS[:12], measured=m) for m in (None, measured))
    assert rmse(rest, after) < 1.05 * rmse(rest, best) < 0.75 * rmse(rest, before)
    low, high = model.predict_interval(X, DRUGS[:12], measured=measured)
    assert np.mean(((low <= Y) & (high >= Y))[rest.columns]) == pytest.approx(0.9, abs=0.04)


def test_measuring_after_the_fit_is_like_measuring_before_it(full):
    X, Y, *_ = simulate(500)
    refitted = fit(X, pd.concat([Y[:300], Y.iloc[300:320, :3]]))
    X, later = X[300:320], full[-1].predict(X[300:320], DRUGS[:12], measured=Y.iloc[300:320, :3])
    assert rmse(refitted.predict(X, DRUGS[:12]), later) < 0.1


def test_the_order_of_measurements_and_their_gaps_change_nothing(full):
    X, Y, model = full[0][:6], full[1][:6], full[-1]
    measured = Y.iloc[:, :4].mask(np.eye(6, 4) == 1)
    together = model.predict(X, DRUGS[:12], measured=measured)
    alone = model.predict(X[:1], DRUGS[:12][::-1], measured=measured.iloc[:1, :0:-1])
    assert_allclose(alone[together.columns], together[:1], atol=1e-4)


def test_the_drugs_that_it_asks_for_beat_random_ones(full):
    X, Y, model = full[0], full[1], full[-1]
    asked = pd.DataFrame(False, Y.index, Y.columns)
    for _ in range(3):
        drug = model.next_measurement(X, DRUGS[:12], measured=Y.where(asked))
        asked |= drug.to_numpy(object)[:, None] == Y.columns.to_numpy()
    at_random = np.random.default_rng(0).permuted(asked.to_numpy(), axis=1)
    regrets = [
        regret(Y, Y.where(known, model.predict(X, DRUGS[:12], measured=Y.where(known))))
        for known in (asked, at_random)
    ]
    assert (asked.sum(axis=1) == 3).all() and regrets[0] < 0.7 * regrets[1]
    assert model.next_measurement(X[:2], DRUGS[:12], measured=Y[:2]).isna().all()


def test_bad_measurements_and_units_are_named(full):
    X, Y, model = full[0], full[1], full[-1]
    for measured, message in [(Y.assign(other=1), "no candidates: other"), (Y[::-1], "indexes")]:
        with pytest.raises(ValueError, match=message):
            model.predict(X, DRUGS[:12], measured=measured)
    with pytest.raises(ValueError, match="X's index lacks: 7"):
        gi.DrugMean().fit(X, ["C", "CC"], [1, 2], units=[300, 7])


@pytest.mark.parametrize("n", [70, 300])
def test_far_more_covariates_than_units_do_no_harm(n):
    _, Y, *_ = simulate(n + 300)
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(n + 300, 800)))
    model, means = fit(X, Y[:n]), 0 * Y[n:] + Y[:n].mean()
    assert rmse(Y[n:], model.predict(X[n:], DRUGS[:12])) < 1.02 * rmse(Y[n:], means)
    assert 0.85 < coverage(model, X[n:], Y[n:]) < 0.95


def test_a_wild_outlier_gets_a_sane_prediction_and_a_wider_interval():
    X, Y, *_ = simulate(width=20)
    counts = np.exp(1.5 * X)
    model, usual = fit(counts, Y), counts[:1] * 1.3
    wild = usual.copy()
    wild[0] = 500 * counts[0].std() + counts[0].max()
    (mean, std), (_, usual_std) = (model.predict(x, DRUGS[:12], True) for x in (wild, usual))
    assert Y.min(axis=None) - 3 < mean.min(axis=None) < mean.max(axis=None) < Y.max(axis=None) + 3
    assert (std.to_numpy() > 1.1 * usual_std.to_numpy()).all()


@pytest.mark.parametrize("width", [3, 300])
def test_a_known_unit_is_known_after_rounding_and_a_stranger_is_not(width):
    X, Y, *_ = simulate(80, width)
    model = fit(X, Y)
    exact = model.predict(X, DRUGS[:12])
    for rounded in [X.astype("float32"), X.round(3)]:
        assert_allclose(model.predict(rounded, DRUGS[:12]), exact, atol=0.01)
    assert (model.posterior_.units.find(simulate(500, width, seed=1)[0].to_numpy()) < 0).all()


def test_gaps_and_categories_are_modelled():
    X, Y, *_ = simulate(400)
    is_gap = X.index % 4 == 0
    X[1], X["tissue"] = X[1].mask(is_gap), np.where(X.index % 3, "lung", "skin")
    Y = Y.add(3 * is_gap + 3 * (X["tissue"] == "skin"), axis=0)
    assert rmse(Y[300:], fit(X, Y[:300]).predict(X[300:], DRUGS[:12])) < 1.6


@pytest.mark.parametrize("one_each", [False, True])
@pytest.mark.parametrize("typed", [False, True])
def test_raw_ic50s_half_at_the_top_dose(typed, one_each):
    X, Y, mean, _ = simulate(700, size=4)
    top, ic50 = np.exp(np.median(Y)), np.exp(Y)
    seen = ic50.astype(object).mask(ic50 > top, f">{top}") if typed else ic50.clip(upper=top)
    seen = seen[:500].where(np.resize(np.eye(4) == 1, (500, 4)) | (not one_each))
    model, candidates = fit(X, seen), DRUGS[:4]
    low, high = model.predict_interval(X[500:], candidates)
    assert (low > 0).all(axis=None) and (model.predict(X[500:], candidates) > 0).all(axis=None)
    truth = ic50[500:].clip(upper=top)  # as the assay would report it
    assert 0.85 < np.mean((low.clip(upper=top) <= truth) & (truth <= high)) < 0.95
    if typed:  # the median of what lies beyond the top dose is recovered too
        median = np.log(model.predict_interval(X[500:], candidates, level=0.001)[0])
        assert rmse(mean[500:], median) < 0.5 * rmse(mean[500:], mean[500:].clip(max=np.log(top)))
    else:
        assert high.max(axis=None) == top


def test_each_drug_may_have_its_own_top_dose_and_rounding_is_no_cap():
    X, Y, *_ = simulate()
    tops = Y.quantile(0.7)
    high = fit(X, Y.clip(upper=tops, axis=1)).predict_interval(X + 1, DRUGS[:12], 0.99)[1]
    assert_allclose(high.max(), tops)
    assert not np.isfinite(fit(X, Y.round(1)).outcome_scale_.caps).any()


def test_one_drugs_noisy_repeats_do_not_blur_the_others():
    X, Y, *_ = simulate(300, noise=0.1)
    hidden = np.resize(np.eye(12) == 1, Y.shape) & (np.arange(12) > 0)
    twice = Y.mask(hidden).assign(again=Y.iloc[:, 0] + np.random.default_rng(0).normal(size=300))
    smiles = pd.concat([DRUGS, pd.Series({"again": DRUGS.iloc[0]})])
    assert rmse(Y.where(hidden), fit(X, twice, smiles=smiles).predict(X, DRUGS[:12])) < 0.16


def test_repeats_that_are_partly_bounds_are_not_biased():
    rng, truth = np.random.default_rng(1000), np.array([0, 2, 2.7])
    X, unit = rng.normal(size=(150, 2)), np.arange(150).repeat(18)
    drug = np.tile(np.arange(3).repeat(6), 150)
    y = rng.normal(truth[drug])
    typed = np.where(y > 2, ">2", y.astype(str))
    model = gi.GraphGP().fit(X, DRUGS.iloc[drug].to_numpy(), typed, units=unit)
    assert_allclose(model.predict(X + 1, DRUGS[:3]).mean(), truth, atol=0.15)


@pytest.mark.parametrize("sign", [0, 1, -1])
@pytest.mark.parametrize("caps", [(-np.inf, np.inf), (-3, 3), (-np.inf, 3)])
def test_moments_equal_those_of_the_recorded_outcomes(sign, caps):
    scale, treatment = Scale(sign, 0.2, 2.0, np.reshape(caps, (2, 1)), False), np.array([0])
    z = 0.1 + 0.5 * ndtri((np.arange(10**6) + 0.5) / 10**6)
    y = scale.recorded(z, treatment)
    found = scale.moments(np.array([0.1]), np.array([0.25]), treatment)
    assert_allclose(np.ravel(found), [y.mean(), y.std()], rtol=0.01)


def test_percentages_stay_under_100():
    rng = np.random.default_rng(1000)
    X, drug = rng.normal(size=(400, 2)), rng.integers(4, size=400)
    y = 100 * expit(np.array([-4, -3, -2, 2])[drug] + X[:, 0] + 0.5 * rng.normal(size=400))
    low, high = gi.GraphGP().fit(X, DRUGS.iloc[drug].to_numpy(), y).predict_interval(X, DRUGS[:4])
    assert low.min(axis=None) > 0 and high.max(axis=None) <= 100


def test_the_chance_of_being_best_is_that_of_the_recorded_outcomes():
    rng = np.random.default_rng(1000)
    X, y = pd.DataFrame(rng.normal(size=(400, 2))), rng.normal([0, 3, 4], size=(400, 3))
    for outcomes in [y.clip(max=[np.inf, np.inf, 3]), 1.0 * (y > 4.5)]:
        Y = pd.DataFrame(outcomes, columns=DRUGS.index[:3])
        won = Y.eq(Y.max(axis=1), axis=0)
        chances = fit(X, Y).probability_best(X[:30] + 1, DRUGS[:3]).mean()
        assert_allclose(chances, won.div(won.sum(axis=1), axis=0).mean(), atol=0.06)


def test_units_with_equal_covariates_stay_apart_when_named():
    _, Y, *_ = simulate(300)
    X = pd.DataFrame({"tissue": np.resize(["lung", "skin"], 300)})
    model, rest = fit(X, Y[:200]), Y.iloc[200:, 4:]
    before, after = (
        model.predict(X[200:], DRUGS[:12], measured=m) for m in (None, Y.iloc[200:, :4])
    )
    assert rmse(rest, after) < 0.6 * rmse(rest, before)
    assert model.next_measurement(X[:2], DRUGS[:12]).notna().all()


def test_yes_or_no_outcomes_get_chances():
    X, _, mean, _ = simulate(500, size=6)
    chance = expit(2 * mean)
    Y = pd.DataFrame(1.0 * (np.random.default_rng(0).random(chance.shape) < chance))
    model = fit(X, Y[:400].set_axis(DRUGS.index[:6], axis=1))
    predicted = model.predict(X[400:], DRUGS[:6])
    assert predicted.stack().between(0, 1).all() and rmse(chance[400:], predicted) < 0.08
    assert set(np.ravel(model.predict_interval(X[400:], DRUGS[:6]))) == {0, 1}


@pytest.mark.parametrize("model", [gi.GraphGP(), gi.GNN(random_state=0), gi.BoostedTrees()])
def test_drugs_with_no_structure_are_modelled(model):
    X, Y, *_ = simulate(size=4)
    smiles = pd.Series(["name:cetuximab", "name:trastuzumab", *DRUGS[:2]], Y.columns)
    predicted = fit(X, Y, model, smiles).predict(X, smiles)
    assert_allclose(predicted.mean(), Y.mean(), atol=0.35)


def test_units_give_the_fit_of_repeated_rows():
    X, Y, *_ = simulate(40)
    rows = gi.datasets.Screen(X, Y, DRUGS[:12]).pairs()
    repeated = gi.GraphGP().fit(X.loc[rows["unit"]].to_numpy(), rows["smiles"], rows["outcome"])
    assert_allclose(repeated.predict(X, DRUGS), fit(X, Y).predict(X, DRUGS), atol=1e-6)


@settings(max_examples=60)
@given(
    st.sampled_from([1, 2, 7, 60]),
    st.sampled_from([1, 2, 3, 24]),
    st.sampled_from([1, 50]),
    st.sampled_from([0.3, 1]),
    st.sampled_from(["plain", "constant", "copies", "exact", "counts", "capped", "spike", "no X"]),
)
def test_odd_screens_give_finite_ordered_answers(n, size, width, share, kind):
    X, Y, mean, _ = simulate(n, width, size)
    Y = {
        "constant": 0 * Y + 3,
        "copies": (0 * Y).add(Y.iloc[:, 0], axis=0),
        "exact": 0 * Y + mean,
        "counts": np.exp(Y / 2).round(),
        "capped": Y.clip(upper=np.quantile(Y, 0.2)),
        "spike": Y + 1e4 * np.eye(n, size),
    }.get(kind, Y)
    kept = (np.random.default_rng(0).random(Y.shape) < share) | (np.eye(n, size) == 1)
    model, candidates = fit(X * (kind != "no X"), Y.where(kept)), [*DRUGS[:2], "CCO"]
    low, high = model.predict_interval(X + 1, candidates)
    assert np.isfinite([low, high, *model.predict(X, candidates, True)]).all()
    assert (low <= high).all(axis=None)
    assert_allclose(model.probability_best(X[:2], candidates).sum(axis=1), 1)


def test_ridge_is_scikit_learns_for_each_drug():
    X, Y, *_ = simulate(60, size=3)
    Y, z = Y.mask(np.eye(60, 3) == 1), (X - X.mean()) / X.std(ddof=0)
    predicted = fit(X, Y, gi.DrugRidge()).predict(X, DRUGS[:3])
    for drug, y in Y.items():
        ridge = RidgeCV(4 * np.logspace(-3, 3, 13)).fit(z[y.notna()], y.dropna())
        assert_allclose(predicted[drug], ridge.predict(z), atol=1e-8)


def test_the_forest_finds_a_step_that_differs_by_drug_despite_gaps():
    X, Y, *_ = simulate(500, size=3)
    truth = 0 * Y + np.outer(X[0] > 0, [3, -3, 0])
    seen = (truth + 0.1 * Y)[:400].mask(np.random.default_rng(0).random((400, 3)) < 0.4)
    model = fit(X, seen, gi.DrugForest(random_state=0))
    assert rmse(truth[400:], model.predict(X[400:], DRUGS[:3])) < 0.45


def test_normalised_scores_give_no_credit_for_the_means():
    _, Y, *_ = simulate(50)
    train = Y.mask(np.eye(50, 12) == 1)
    means = (0 * Y + train.mean()).add(train.mean(axis=1) - train.stack().mean(), axis=0)
    assert normalised_scores(Y, Y, train) == pytest.approx({"r2": 1, "r": 1})
    assert normalised_scores(Y, means, train) == pytest.approx({"r2": 0, "r": 0}, abs=0.01)
    assert normalised_scores(Y, (Y + means) / 2, train)["r2"] == pytest.approx(0.75, abs=0.01)

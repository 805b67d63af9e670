"""Averages, projections and RATE where clusters are few or overlap is poor."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import graphite as gi
from graphite.datasets.downloads import fetch
from graphite.inference.regression import regress_on_terms

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def forest(trees=100):
    return gi.CausalForest(trees, random_state=0, progress=False)


def trial(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    X, treated = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc")), rng.random(n) < 0.5
    return X, treated, treated + X["b"].to_numpy() + rng.normal(size=n), rng


@given(st.integers(0, 10_000))
def test_errors_equal_the_jackknife_done_by_hand(seed):
    rng = np.random.default_rng(seed)
    terms, y = pd.DataFrame(rng.normal(size=(90, 3))), rng.normal(size=90)
    weight, clusters = rng.uniform(1, 4, 90), np.append(np.arange(12), rng.integers(12, size=78))

    def fit(rows):
        model = LinearRegression(fit_intercept=False)
        return model.fit(terms[rows], y[rows], weight[rows]).coef_

    changes = np.array([fit(clusters != g) for g in range(12)]) - fit(clusters >= 0)
    table = regress_on_terms(y, terms, weight, clusters, np.ones(90))
    np.testing.assert_allclose(table["estimate"], fit(clusters >= 0))
    np.testing.assert_allclose(table["std_err"] ** 2, 11 / 12 * (changes**2).sum(0), rtol=0.01)


def test_equal_clusters_give_the_t_test_of_their_means():
    y, ones = np.random.default_rng(0).normal(size=(8, 25)), np.ones(200)
    table = regress_on_terms(y.ravel(), pd.DataFrame(ones), ones, np.arange(200) // 25, ones)
    assert table["p_value"].item() == pytest.approx(stats.ttest_1samp(y.mean(axis=1), 0).pvalue)


@pytest.mark.parametrize("sizes", [[300] + [10] * 29, [40] * 10], ids=["one large", "ten"])
def test_randomised_clusters_give_unbiased_averages_and_intervals_that_cover(sizes):
    site, found = np.repeat(np.arange(len(sizes)), sizes), []
    for seed in range(1000, 1100):
        X, _, _, rng = trial(len(site), seed)
        treated, level = rng.permutation(len(sizes))[site] % 2, rng.normal(0, 0.5, len(sizes))
        y = 5 * treated + level[site] + rng.normal(size=len(site))
        fitted = forest(40).fit(X, treated, y, propensity=0.5, clusters=site)
        null = gi.rate(fitted, rng.random(len(sizes))[site], q=[1]).summary["p_value"].item()
        ate = fitted.ate()
        found.append([ate.estimate, ate.ci_low < 5 < ate.ci_high, null > 0.05])
    mean, *coverage = np.mean(found, axis=0)
    assert mean == pytest.approx(5, abs=0.15) and min(coverage) >= 0.92


def test_a_term_that_one_or_two_clusters_carry_has_a_reason_and_no_p_value():
    X, treated, y, rng = trial(2000)
    site = rng.integers(30, size=2000)
    country = np.select([site < 1, site < 3, site < 9], ["one", "two", "six"], "many")
    fitted = forest().fit(X, treated, y, propensity=0.5, clusters=site)
    table = fitted.best_linear_projection(X[["a"]].assign(country=country))
    carried = table.index[table["p_value"].isna()]
    assert list(carried) == ["country=one", "country=two"]
    assert table["note"].str.contains("two clusters").eq(table["p_value"].isna()).all()
    with pytest.raises(ValueError, match="at least 3 clusters"):
        fitted.ate(subset=country == "two")


def test_a_group_with_hardly_an_event_gets_no_interval():
    X, treated, y, _ = trial()
    fitted = forest().fit(X, treated, y > 3, propensity=0.5)
    assert fitted.ate().ci_low > 0
    with pytest.raises(ValueError, match="Only 0 of these units had an event"):
        fitted.ate(subset=X["b"] < -1)


def test_rows_that_take_no_part_stop_nothing_and_a_categorys_order_counts():
    X, treated, y, _ = trial()
    out, grade = np.arange(1000) < 50, pd.qcut(X["a"], 3, labels=["low", "mid", "high"])
    fitted = forest().fit(X, treated | out, y, propensity=0.5 + out / 2, sample_weight=~out)
    table = fitted.best_linear_projection(X[["b"]].mask(X["c"] > 1).assign(g=grade), X["c"] <= 1)
    assert list(table.index) == ["intercept", "b", "g=mid", "g=high"]


def test_one_huge_weight_gives_no_confident_answer():
    X, treated, y, _ = trial()
    fitted = forest().fit(X, treated, y, propensity=0.5, sample_weight=[1e6] + [1] * 999)
    with pytest.raises(ValueError, match="huge sample_weight"):
        fitted.ate()
    assert (gi.rate(fitted, X).summary["p_value"] > 0.05).all()


@pytest.fixture(scope="module")
def survey():
    """Only those with a > 0.5 ever enrol. They gain, and the rest would lose."""
    X, _, _, rng = trial(6000)
    chance = np.where(X["a"] > 0.5, expit(X["b"]), 0)
    treated, effect = rng.random(6000) < chance, np.where(X["a"] > 0.5, 2 + X["b"], -5)
    y = X["a"].to_numpy() + treated * effect + rng.normal(size=6000)
    return X, treated, y, effect, chance, forest(400).fit(X, treated, y)


def test_without_overlap_there_is_no_figure_for_everyone(survey):
    X, treated, y, _, _, fitted = survey
    for call in [
        fitted.ate,
        lambda: fitted.best_linear_projection(X),
        lambda: gi.rate(fitted, X["b"]),
        lambda: gi.sequential_test(forest(), X, treated, y, scores=fitted),
        lambda: gi.aipw_scores(X, treated, y, outcome_model=LinearRegression(), n_folds=2),
    ]:
        with pytest.raises(ValueError, match="not identified.*target='treated'"):
            call()
    with pytest.raises(ValueError, match="control units is not identified"):
        fitted.ate("control")


def test_the_groups_with_overlap_get_their_own_effects(survey):
    X, treated, _, effect, chance, fitted = survey
    eligible = X["a"] > 0.6
    for found, weight in [
        (fitted.ate("treated"), treated),
        (fitted.ate("overlap"), chance * (1 - chance)),
        (fitted.ate(subset=eligible), eligible),
        (fitted.ate("control", subset=eligible), eligible & ~treated),
    ]:
        assert abs(found.estimate - np.average(effect, weights=weight)) < 3.5 * found.std_err < 0.3
    assert gi.rate(fitted, X["b"], sample_weight=eligible).summary["ci_low"].item() > 0


@pytest.mark.parametrize("kind", ["strong confounding", "rare treatment"])
def test_overlap_that_is_thin_but_real_is_not_refused(kind):
    for seed in range(1000, 1010):
        X, _, _, rng = trial(2000, seed)
        treated = rng.random(2000) < (expit(2.5 * X["a"]) if "strong" in kind else 0.015)
        y = treated + rng.normal(size=2000)
        ate = forest().fit(X, treated, y).ate()
        assert abs(ate.estimate - 1) < 2 * (ate.ci_high - ate.estimate)
    models = {"outcome_model": LinearRegression(), "propensity": LogisticRegression()}
    assert np.isfinite(gi.aipw_scores(X, treated, y, **models)).all()


def test_bad_targets_and_subsets_are_named(survey):
    X, fitted = survey[0], survey[-1]
    with pytest.raises(ValueError, match="target must be one of"):
        fitted.ate("att")
    with pytest.raises(ValueError, match="subset must be.*Give a mask"):
        fitted.ate(subset=np.arange(6000))
    with pytest.raises(ValueError, match="indexes of the table given to fit and subset"):
        fitted.ate(subset=(X["a"] > 1)[::-1])


def test_job_training_with_survey_controls_agrees_with_grf(downloads):
    nsw, cps = (pd.read_stata(fetch(f"{name}_mixtape.dta")) for name in ["nsw", "cps"])
    people = pd.concat([nsw[nsw["treat"] == 1], cps], ignore_index=True)
    X = people[["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]]
    fitted = forest(2000).fit(X, people["treat"], people["re78"])
    for target, (estimate, std_err) in {"treated": (1637, 712), "overlap": (1105, 689)}.items():
        assert fitted.ate(target).estimate == pytest.approx(estimate, abs=std_err / 2)
        assert fitted.ate(target).std_err == pytest.approx(std_err, rel=0.15)
    with pytest.raises(ValueError, match="not identified"):
        fitted.ate()

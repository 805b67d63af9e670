"""AIPW scores and the sequential test, on simulations with known effects."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import kstest
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import graphite as gi
from graphite.datasets.trials import HORIZON, simulate_trial


def study(n, effect=1.0, confounding=0.0, seed=0):
    """The effect is 1 + effect * x0. x1 drives the outcome and, if confounded, the treatment."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    treatment = rng.binomial(1, expit(confounding * X[:, 1].clip(-2, 2)))
    return X, treatment, 2 * X[:, 1] + treatment * (1 + effect * X[:, 0]) + rng.normal(size=n)


X, W, Y = study(200)


@pytest.mark.parametrize(
    "outcome_model, propensity, unbiased",
    [
        (LinearRegression(), DummyClassifier(), True),
        (DummyRegressor(), LogisticRegression(), True),
        (DummyRegressor(), DummyClassifier(), False),
    ],
)
def test_one_right_model_is_enough(outcome_model, propensity, unbiased):
    data = study(20_000, confounding=0.5)
    scores = gi.aipw_scores(*data, outcome_model=outcome_model, propensity=propensity)
    assert (abs(scores.mean() - 1) < 3 * scores.std() / np.sqrt(len(scores))) == unbiased


def test_scores_equal_the_leave_one_out_formula():
    w, y, e = W[:12], Y[:12], np.linspace(0.3, 0.7, 12)
    scores = gi.aipw_scores(X[:12], w, y, outcome_model=DummyRegressor(), propensity=e, n_folds=12)
    for i in range(12):
        m0, m1 = (y[(w == arm) & (np.arange(12) != i)].mean() for arm in (0, 1))
        correction = (y[i] - m1) / e[i] if w[i] else -(y[i] - m0) / (1 - e[i])
        assert scores[i] == pytest.approx(m1 - m0 + correction)


def test_a_classifier_gives_probabilities_for_a_binary_outcome():
    by_classifier, by_mean = (
        gi.aipw_scores(X, W, Y > 0, outcome_model=model, propensity=0.5)
        for model in (DummyClassifier(), DummyRegressor())
    )
    np.testing.assert_allclose(by_classifier, by_mean)


def test_copies_in_a_cluster_cannot_predict_each_other():
    twice = [np.repeat(values, 2, axis=0) for values in (X, W, Y)]
    options = {"outcome_model": KNeighborsRegressor(1), "propensity": 0.5}
    once = gi.aipw_scores(X, W, Y, **options)
    together = gi.aipw_scores(*twice, clusters=np.arange(400) // 2, **options)
    np.testing.assert_allclose(together[::2], once)


def test_weights_reach_the_models():
    weight = np.r_[1e-12, np.ones(199)]
    options = {"outcome_model": LinearRegression(), "propensity": 0.5, "sample_weight": weight}
    clean, spoiled = (gi.aipw_scores(X, W, y, **options) for y in (Y, np.r_[1e4, Y[1:]]))
    np.testing.assert_allclose(clean[1:], spoiled[1:], atol=1e-6)


def test_default_models_take_text_and_gaps_and_repeat_themselves():
    table = pd.DataFrame(X, index=np.arange(200) + 7).assign(site=["a", "b", None, "c"] * 50)
    first, second = (gi.aipw_scores(table, W == 1, Y, n_folds=2) for _ in range(2))
    assert first.equals(second) and first.index.equals(table.index)
    assert abs(first.mean() - 1) < 3 * first.sem()


@pytest.mark.parametrize(
    "change, message",
    [
        ({"treatment": W + 1}, "treatment must be 0/1"),
        ({"treatment": np.ones(200)}, "one arm"),
        ({"y": np.r_[np.nan, Y[1:]]}, "y has missing"),
        ({"propensity": 1.0}, "overlap"),
        ({"propensity": [0.5] * 3}, "propensity has 3"),
        ({"outcome_model": LogisticRegression()}, "For a classifier, y"),
        ({"n_folds": 1}, "n_folds"),
    ],
)
def test_bad_input_to_aipw_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        gi.aipw_scores(**{"X": X, "treatment": W, "y": Y, "propensity": 0.5} | change)


def test_poor_overlap_warns_with_the_count():
    e = np.r_[0.01, 0.99, np.full(198, 0.5)]
    with pytest.warns(UserWarning, match="2 of 200"):
        gi.aipw_scores(X, W, Y, outcome_model=DummyRegressor(), propensity=e)


class Slope(BaseEstimator):
    """Least squares without scikit-learn's checks, for speed."""

    def fit(self, X, y):
        self.slopes_ = np.linalg.lstsq(X, y)[0]

    def predict(self, X):
        return X @ self.slopes_


def test_the_statistic_is_standard_normal_under_constant_effects():
    statistics = []
    for seed in range(200):
        noise = np.random.default_rng(seed).normal(size=(400, 11))
        scores = noise[:, 0]
        test = gi.sequential_test(Slope(), noise[:, 1:], scores, scores=scores, random_state=seed)
        statistics.append(test.statistic)
    assert kstest(statistics, "norm").pvalue > 0.01
    assert 0.85 < np.std(statistics) < 1.15


def test_a_fold_is_ranked_by_earlier_folds_alone():
    seen = []

    class Spy(BaseEstimator):
        def fit(self, X, y, clusters=None, sample_weight=None, propensity=None):
            np.testing.assert_array_equal(np.c_[clusters, sample_weight], X[:, :2])
            assert propensity == 0.4
            self.clusters_ = set(clusters)

        def predict(self, X):
            seen.append((self.clusters_, set(X[:, 0])))
            return X[:, 2]

    columns = np.c_[np.arange(200) // 2, np.linspace(1, 2, 200), X[:, 0]]
    options = {"clusters": columns[:, 0], "sample_weight": columns[:, 1], "propensity": 0.4}
    test = gi.sequential_test(Spy(), columns, Y, scores=Y, n_folds=4, **options)
    known = set(columns[test.priorities.isna(), 0])
    for (train, scored), (_, fold) in zip(seen, test.folds.iterrows(), strict=True):
        assert train == known and not train & scored
        known = known | scored
        rows = np.isin(columns[:, 0], list(scored))
        expected = gi.rate(Y[rows], X[rows, 0], sample_weight=columns[rows, 1]).summary
        assert fold["estimate"] == pytest.approx(expected["estimate"].item())
        assert np.average(test.priorities[rows], weights=columns[rows, 1]) == pytest.approx(0.5)
    assert len(known) == 100
    assert test.statistic == pytest.approx(test.folds["t"].sum() / np.sqrt(3))


def test_other_rules_are_compared_on_the_held_out_units():
    test = gi.sequential_test(Slope(), X, Y, scores=Y)
    scored = test.priorities.notna()
    result = test.rate({"mine": X[:, 0]}, target="qini").summary
    expected = gi.rate(
        Y[scored], {"learned": test.priorities[scored], "mine": X[scored, 0]}, "qini"
    )
    pd.testing.assert_frame_equal(result, expected.summary)
    with pytest.raises(ValueError, match="Rename"):
        test.rate({"learned": Y})
    with pytest.raises(ValueError, match="indexes"):
        test.rate(pd.Series(Y)[::-1])


def test_a_forest_finds_real_heterogeneity_despite_a_rare_level():
    covariates, treatment, y = study(1000)
    table = pd.DataFrame(covariates).assign(site=["rare", "odd", "lone"] + ["usual"] * 997)
    first, second = (
        gi.sequential_test(gi.CausalForest(100), table, treatment, y, propensity=0.5)
        for _ in range(2)
    )
    assert first.statistic == second.statistic > 3 and first.p_value < 0.01
    assert f"{first.statistic:.2f}" in repr(first)


def test_a_survival_forest_finds_real_heterogeneity():
    trial = simulate_trial(3000, heterogeneity=2, random_state=0)
    forest = gi.CausalSurvivalForest(HORIZON, n_estimators=100)
    assert gi.sequential_test(forest, *trial[:4], propensity=0.5).statistic > 3


def test_a_forest_brings_its_weights_clusters_and_row_labels():
    options = {"sample_weight": np.linspace(1, 3, 200), "clusters": np.arange(200) // 2}
    forest = gi.CausalForest(100, random_state=0).fit(pd.DataFrame(X), W, Y, **options)
    assert gi.rate(forest, X[:, 0]).toc.equals(gi.rate(forest.scores_, X[:, 0], **options).toc)
    brought = gi.sequential_test(Slope(), X, Y, scores=forest)
    given = gi.sequential_test(Slope(), X, Y, scores=forest.scores_, **options)
    assert brought.folds.equals(given.folds)
    with pytest.raises(ValueError, match="indexes"):
        gi.rate(forest, pd.Series(X[:, 0])[::-1])


def test_a_constant_rule_is_no_evidence():
    assert gi.sequential_test(DummyRegressor(), X, Y, scores=Y).p_value == 1


def test_bad_input_to_the_sequential_test_is_named():
    with pytest.raises(ValueError, match="fewer folds"):
        gi.sequential_test(Slope(), X, Y, scores=Y, clusters=np.arange(200) % 10)
    with pytest.raises(ValueError, match="argument 3 has 199"):
        gi.sequential_test(Slope(), X, Y[1:], scores=Y)
    with pytest.raises(TypeError, match="aipw_scores"):
        gi.sequential_test(Slope(), X, Y)


def test_rate_loads_neither_torch_nor_the_forests():
    code = (
        "import sys, graphite as g; g.rate, g.aipw_scores, g.sequential_test; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "graphite.evaluation.rate" in loaded
    assert not {"torch", "graphite.forests", "matplotlib"} & set(loaded)

"""A policy's value against sums by hand and known effects, and never on its own rows."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

import graphite as gi

COST = {"pill": 0.1, "surgery": 0.3}


def study(seed, n=400, signal=1.0, discrete=False):
    """Covariates, noisy scores, and the true effects."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(-1, 2, (n, 3)) if discrete else rng.normal(size=(n, 3)))
    effects = signal * pd.DataFrame({"pill": X[0] + 0.2, "surgery": X[1]})
    scores = effects + rng.normal(size=(n, 2)) + rng.normal(size=(n, 1))
    scores.attrs["control"] = "wait"
    return X, scores, effects


X, SCORES, _ = study(0)
CHOSEN = pd.Series(np.select([X[0] > 0, X[1] > 0], ["pill", "surgery"], "wait"))


def test_equals_a_t_test_of_the_chosen_scores():
    net = (SCORES - pd.Series(COST)).assign(wait=0)
    own = np.array([net.loc[row, arm] for row, arm in CHOSEN.items()])
    value = gi.policy_value(SCORES, CHOSEN, cost=COST)
    for name, values in {"policy": own, "policy - all: pill": own - net["pill"]}.items():
        test = ttest_1samp(values, 0)
        expected = [values.mean(), *test.confidence_interval(), test.pvalue]
        np.testing.assert_allclose(value.summary.loc[name].drop("std_err"), expected)
    assert value.best_arm == net.mean().idxmax()
    gap = value.summary.loc["policy - best arm", "estimate"]
    assert gap == pytest.approx(own.mean() - net.mean().max())
    assert value.shares.loc["policy"].to_dict() == CHOSEN.value_counts(normalize=True).to_dict()
    plt.close(value.plot().figure)


def test_an_allocation_is_worth_its_point_on_the_curve():
    effects = X[[0, 1]].round().set_axis(SCORES.columns, axis=1)
    curve = gi.qini_curve(SCORES, effects, COST, 0.05)
    value = gi.policy_value(SCORES, {"budget": curve.allocation(0.05), "mine": CHOSEN}).summary
    assert value.loc["budget", "estimate"] == pytest.approx(curve.summary["estimate"].item())
    assert "budget - mine" in value.index


def test_two_arms_may_be_chosen_by_a_mask():
    value = gi.policy_value(SCORES["pill"].to_numpy(), X[0] > 0).summary["estimate"]
    assert value["policy"] == pytest.approx(np.mean(SCORES["pill"] * (X[0] > 0)))


def test_copies_within_clusters_add_no_precision():
    rows = np.arange(400).repeat(5)
    once = gi.policy_value(SCORES, CHOSEN).summary
    copied = gi.policy_value(SCORES.iloc[rows], CHOSEN.iloc[rows], clusters=rows).summary
    pd.testing.assert_frame_equal(copied, once)


@pytest.mark.parametrize("signal", [0, 0.3])
def test_intervals_cover_against_the_best_arm_even_where_arms_tie(signal):
    covered = []
    for seed in range(1000, 1200):
        X, scores, _ = study(seed, signal=signal)
        chosen = np.where(X[0] > -0.2, "pill", "wait")
        found = gi.policy_value(scores, chosen).summary.loc[["policy", "policy - best arm"]]
        truth = signal * (0.5069 - np.array([0, 0.2]))  # E max(Z + 0.2, 0), and the pill's mean
        covered.append((found["ci_low"] <= truth) & (truth <= found["ci_high"]))
    assert np.mean(covered, axis=0).min() > 0.92


def test_an_unfitted_tree_finds_real_gains_and_none_in_noise():
    def gain(seed, signal):
        X, scores, _ = study(seed, 300, signal)
        return gi.policy_value(scores, gi.PolicyTree(), X).summary.loc["policy"]

    null = pd.DataFrame([gain(seed, 0) for seed in range(1000, 1060)])
    assert abs(null["estimate"].mean()) < 3 * null["estimate"].sem()
    assert (null["p_value"] < 0.05).mean() < 0.12 and gain(1000, 1)["ci_low"] > 0.2


def test_an_unfitted_tree_never_sees_the_clusters_that_grade_it():
    seen = []

    class Spy(gi.PolicyTree):
        def fit(self, X, rewards):
            self.known = set(X.index // 10)
            return super().fit(X, rewards)

        def predict(self, X):
            seen.append((self.known, set(X.index // 10)))
            return super().predict(X)

    value = gi.policy_value(SCORES, Spy(1), X, clusters=X.index // 10)
    assert [len(known) for known, _ in seen] == [8, 16, 24, 32] and value.n_units == 320
    assert not any(known & graded for known, graded in seen)


@pytest.mark.parametrize("discrete", [False, True])
def test_a_tree_is_refused_on_its_own_rows_however_they_come(discrete):
    X, scores, _ = study(1, discrete=discrete)
    tree, mixed = gi.PolicyTree().fit(X[:200], scores[:200]), X.sample(100, random_state=0).index
    calls = [
        (scores[:200], tree, X[:200]),
        (scores, tree.predict(X)),
        (scores.to_numpy(), tree.predict(X.to_numpy())),
        (scores.loc[mixed], {"tree": tree.predict(X).loc[mixed]}),
        (scores.loc[mixed], tree, X.loc[mixed]),
        (scores[:200], tree.predict(X[:200]).to_numpy()),
        (scores, X.assign(policy=tree.predict(X))["policy"]),
        (scores, gi.PolicyTree(1).fit(X, scores).predict(X).tolist()),
        (scores["pill"], gi.PolicyTree().fit(X, scores["pill"]).predict(X).to_numpy() == "treated"),
    ]
    if not discrete:
        calls.append((scores.loc[mixed].to_numpy(), tree, X.loc[mixed].to_numpy()))
    for call in calls:
        with pytest.raises(ValueError, match="learned from.*unfitted tree"):
            gi.policy_value(*call)
    assert gi.policy_value(*calls[0], allow_own_rule=True).n_units == 200
    held_out = gi.policy_value(scores[200:], tree, X[200:]).summary
    assert held_out.equals(gi.policy_value(scores[200:], tree.predict(X).to_numpy()[200:]).summary)
    assert held_out.equals(gi.policy_value(scores[200:], tree.predict(X)[200:]).summary)
    assert held_out.equals(gi.policy_value(scores, tree, X, sample_weight=X.index >= 200).summary)


@pytest.mark.parametrize("values", [2, 5, 12, 40])
def test_other_units_with_the_same_labels_and_common_covariates_are_graded(values):
    for seed in range(1000, 1005):
        train, test = np.random.default_rng(seed).integers(values, size=(2, 400, 3))
        assert gi.policy_value(SCORES, gi.PolicyTree(1).fit(train, SCORES), test).n_units == 400


@pytest.mark.parametrize(
    "change, message",
    [
        ({"chosen": CHOSEN.replace("pill", "Pill")}, "holds 'Pill', but the arms are"),
        ({"chosen": CHOSEN.mask(X[0] > 2)}, "holds nan"),
        ({"scores": pd.DataFrame(SCORES.to_dict())}, "control="),
        ({"chosen": CHOSEN[::-1]}, "indexes"),
        ({"chosen": gi.PolicyTree()}, "needs the covariates"),
        ({"chosen": gi.PolicyTree(), "X": X, "n_folds": 1}, "n_folds"),
        ({"chosen": pd.DataFrame({"a": CHOSEN, "b": CHOSEN})}, "give a dict"),
        ({"chosen": SCORES}, "sum to 1"),
        ({"sample_weight": np.r_[1e20, np.ones(399)]}, "huge sample_weight"),
        ({"chosen": {}}, "one or more"),
        ({"cost": {"pill": 1}}, "matched by name"),
        ({"clusters": np.arange(400) % 3}, "at least 4 clusters"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        gi.policy_value(**{"scores": SCORES, "chosen": CHOSEN} | change)


@pytest.fixture(scope="module")
def trial():
    """Three arms in households of two, with weights, and a forest fitted to them."""
    rng = np.random.default_rng(1000)
    X, _, effects = study(1000, 1200)
    arm = rng.choice(["wait", "pill", "surgery"], 1200)
    y = effects["pill"] * (arm == "pill") + effects["surgery"] * (arm == "surgery")
    data = X, arm, y + rng.normal(size=1200)
    design = {"clusters": np.arange(1200) // 2, "sample_weight": rng.uniform(1, 2, 1200)}
    forest = gi.CausalForest(100, random_state=0).fit(*data, control="wait", **design)
    return forest, data, design, effects


def test_a_models_scores_are_no_rule_but_known_effects_may_grade_themselves(trial):
    forest, *_, effects = trial
    for best in (forest.scores_.idxmax(axis=1), forest.scores_.assign(wait=0).idxmax(axis=1)):
        with pytest.raises(ValueError, match="learned from the outcomes"):
            gi.policy_value(forest, best)
    with pytest.raises(ValueError, match="holds the scores"):
        gi.qini_curve(forest, forest.scores_, COST)
    with pytest.raises(TypeError, match="Give its predictions"):
        gi.qini_curve(forest, forest, COST)
    best = gi.policy_value(effects, effects.idxmax(axis=1)).summary.loc["policy", "estimate"]
    assert best == pytest.approx(effects.max(axis=1).mean())


def test_a_forest_brings_its_scores_control_weights_and_clusters(trial):
    forest, (X, *_), design, effects = trial
    for grade, rest in [(gi.qini_curve, [effects, COST]), (gi.policy_value, [gi.PolicyTree(), X])]:
        whole, bare = grade(forest, *rest), grade(forest.scores_, *rest, **design)
        pd.testing.assert_frame_equal(whole.summary, bare.summary)
    assert whole.summary.loc["policy - best arm", "ci_low"] > 0
    tree = gi.PolicyTree().fit(X, forest)
    assert tree.actions_.tolist() == ["wait", "pill", "surgery"]
    assert str(tree) == str(
        gi.PolicyTree().fit(X, forest.scores_, sample_weight=design["sample_weight"])
    )


def test_a_forest_of_many_arms_refuses_its_own_effects_and_choices(trial):
    forest, (X, *_), *_ = trial
    own = forest.predict(X)
    with pytest.raises(TypeError, match="chooses no arms"):
        gi.policy_value(forest, forest, X)
    for scores in [forest, forest.scores_]:
        with pytest.raises(ValueError, match="own predictions.*half of the units"):
            gi.qini_curve(scores, own, COST)
        assert "replaced" in gi.rate(scores, own["surgery"], arm="surgery").title
        for net in [own, own.assign(wait=0), (own - pd.Series(COST)).assign(wait=0)]:
            with pytest.raises(ValueError, match="own predictions.*unfitted tree"):
                gi.policy_value(scores, net.idxmax(axis=1), cost=COST)


def test_rate_and_the_sequential_test_take_one_named_arm(trial):
    forest, data, design, _ = trial
    marker = data[0][0]
    named, bare = (
        gi.rate(forest, marker, arm="pill"),
        gi.rate(forest.scores_["pill"], marker, **design),
    )
    pd.testing.assert_frame_equal(named.summary, bare.summary)
    for arm in [None, "wait"]:
        with pytest.raises(ValueError, match="'pill', 'surgery'. Name one of them with arm="):
            gi.rate(forest, marker, arm=arm)
    with pytest.raises(ValueError, match="arm="):
        gi.sequential_test(forest, *data, scores=forest)
    test = gi.sequential_test(forest, *data, control="wait", arm="surgery", n_folds=2)
    assert test.statistic > 3 and test.priorities.corr(data[0][1]) > 0.7

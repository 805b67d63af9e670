"""Named arms, against simulations whose effects are known and against the two-arm forest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression

import graphite as gi
from graphite.inference.overlap import NoOverlap

ARMS = ["none", "call", "letter", "visit"]
CHANCES = dict(zip(ARMS, [0.4, 0.2, 0.25, 0.15], strict=True))


def study(n=2000, seed=1000, confounding=0.0):
    """Covariates, arms, outcomes, and each unit's mean outcome and chance in every arm."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), np.arange(n) + 100, list("abc"))
    a, b, c = X.to_numpy().T
    means = pd.DataFrame(np.c_[5 + a, 6 + a + b, 5 + 2 * a, 3 + a + 2 * (c > 0)], X.index, ARMS)
    odds = np.log(list(CHANCES.values())) + confounding * np.outer(np.tanh(a), [0, 1, -1, 0.5])
    chances = pd.DataFrame(softmax(odds, axis=1), X.index, ARMS)
    codes = rng.multinomial(1, chances).argmax(axis=1)
    y = means.to_numpy()[np.arange(n), codes] + rng.normal(size=n)
    return X, np.array(ARMS)[codes], y, means, chances


def causal(X, arm, y, trees=100, **options):
    forest = gi.CausalForest(trees, random_state=0, progress=False)
    return forest.fit(X, arm, y, **{"control": "none"} | options)


def survival(X, arm, y, **options):
    forest = gi.CausalSurvivalForest(8, n_estimators=20, random_state=0, progress=False)
    return forest.fit(X, arm, np.abs(y), np.ones(len(y)), **{"control": "none"} | options)


def aipw(X, arm, y, **options):
    options = {"control": "none", "outcome_model": LinearRegression()} | options
    return gi.aipw_scores(X, arm, y, progress=False, **options)


def effects_of(means, versus="none"):
    return means.drop(columns=versus).sub(means[versus], axis=0)


def assert_near(table, truth):
    assert list(table.index) == list(truth.index)
    assert ((table["estimate"] - truth).abs() < 3.5 * table["std_err"]).all()


X, ARM, Y, MEANS, _ = study()


@pytest.fixture(scope="module")
def forest():
    return causal(X, ARM, Y, 400, propensity=CHANCES)


def test_results_are_tables_in_the_users_own_names(forest):
    assert forest.control_ == "none" and forest.arms_ == ARMS
    for table in [forest.scores_, forest.oob_effects_, forest.oob_std_errs_, forest.predict(X)]:
        assert list(table.columns) == ARMS[1:] and table.index.equals(X.index)
    assert_allclose(forest.propensity_[ARMS], np.tile(list(CHANCES.values()), (len(X), 1)))
    assert_frame_equal(forest.predict(X[::-7]), forest.oob_effects_[::-7])


def test_effects_of_new_units_are_found_with_errors_of_the_right_size(forest):
    new, _, _, means, _ = study(500, seed=1001)
    (effects, errors), truth = forest.predict(new, return_std=True), effects_of(means)
    # grf's multi_arm_causal_forest has out-of-bag errors of 0.30, 0.14 and 0.08 on this study.
    assert np.mean((effects - truth).to_numpy() ** 2) < 1.05 * np.mean([0.30, 0.14, 0.08])
    others = [causal(*study(seed=seed)[:3], 200).predict(new) for seed in range(1002, 1008)]
    assert_allclose(errors.mean(), np.std(others, axis=0, ddof=1).mean(axis=0), rtol=0.4)


def test_averages_contrasts_and_projections_find_the_truth(forest):
    assert_near(forest.arm_means(), MEANS.mean())
    assert_near(forest.ate(), effects_of(MEANS).mean())
    assert_near(forest.ate(versus="letter"), effects_of(MEANS, "letter").mean())
    high = X["b"] > 0
    assert_near(forest.ate(subset=high), effects_of(MEANS[high]).mean())
    assert_near(forest.arm_means(high), MEANS[high].mean())
    slopes = forest.best_linear_projection(X[["a", "b"]], versus="letter")
    assert_near(slopes.loc["call"], pd.Series({"intercept": 1, "a": -1, "b": 1}))
    assert forest.ate()["std_err"].max() < 0.1


def test_means_and_contrasts_agree_with_each_other(forest):
    means = forest.arm_means()["estimate"]
    assert_allclose(forest.ate(versus="call")["estimate"], means.drop("call") - means["call"])
    assert_allclose(effects_of(forest.arm_scores()), forest.scores_, atol=1e-12)
    for there, back in [("all", "all"), ("treated", "control"), ("overlap", "overlap")]:
        one, other = forest.ate(there).loc["call"], forest.ate(back, versus="call").loc["none"]
        assert_allclose(one.iloc[:2], other.iloc[:2] * [-1, 1])


@pytest.mark.filterwarnings("ignore:.*poor overlap")
@pytest.mark.parametrize("known", [True, False])
def test_each_target_finds_its_own_population_under_confounding(known):
    X, arm, y, means, e = study(6000, confounding=1.0)
    forest = causal(X, arm, y, propensity=e[ARMS[::-1]] if known else None)
    effects = effects_of(means, "call")
    populations = {
        "all": np.ones_like(effects),
        "treated": arm[:, None] == effects.columns.to_numpy(),
        "control": np.tile(arm[:, None] == "call", 3),
        "overlap": 1 / (1 / e[effects.columns].to_numpy() + 1 / e[["call"]].to_numpy()),
    }
    for target, weight in populations.items():
        assert_near(forest.ate(target, versus="call"), (effects * weight).sum() / weight.sum(0))
    assert_near(forest.arm_means(), means.mean())
    assert abs(y[arm == "letter"].mean() - means["letter"].mean()) > 0.5
    assert np.abs(forest.propensity_ - e).to_numpy().mean() < 0.04


@pytest.mark.parametrize("propensity", [None, "known", LogisticRegression()])
def test_aipw_scores_remove_confounding(propensity):
    X, arm, y, means, e = study(1500, confounding=0.7)
    scores = aipw(X, arm, y, propensity=e if propensity == "known" else propensity, n_folds=2)
    assert scores.index.equals(X.index)
    found = pd.DataFrame({"estimate": scores.mean(), "std_err": scores.sem()})
    assert_near(found, effects_of(means).mean())
    assert found["std_err"].max() < 0.15


def test_censoring_that_depends_on_the_arm_is_undone():
    X, arm, _, means, _ = study(4000)
    rng, scales = np.random.default_rng(1000), np.exp((means - 5) / 3)
    time = rng.exponential(scales.to_numpy()[np.arange(4000), pd.Index(ARMS).get_indexer(arm)])
    dropout = rng.exponential(np.where(arm == "letter", 1, 6))
    forest = gi.CausalSurvivalForest(1, n_estimators=200, random_state=0, progress=False)
    forest.fit(X, arm, np.minimum(time, dropout), time < dropout, control="none")
    truth = scales * (1 - np.exp(-1 / scales))
    assert_near(forest.arm_means(), truth.mean())
    assert_near(forest.ate(), effects_of(truth).mean())
    assert forest.oob_effects_.corrwith(effects_of(truth)).min() > 0.5


def test_weights_and_randomised_clusters_reach_the_averages():
    rng, (X, _, _, means, _) = np.random.default_rng(1000), study(3000)
    site, weight = np.arange(3000) // 25, np.where(X["b"] > 0, 4.0, 1.0)
    codes = (rng.permutation(120) % 4)[site]
    y = means.to_numpy()[np.arange(3000), codes] + rng.normal(size=120)[site]
    options = {"propensity": dict.fromkeys(ARMS, 0.25), "sample_weight": weight, "clusters": site}
    found = causal(X, np.array(ARMS)[codes], y, **options).arm_means()
    assert_near(found, means.T @ weight / weight.sum())
    assert_allclose(found["std_err"], 1 / np.sqrt(30), rtol=0.4)


@pytest.mark.parametrize(
    ("fit", "propensity"), [(causal, None), (causal, 0.6), (survival, None), (aipw, 0.6)]
)
def test_two_named_arms_give_the_numbers_of_a_0_1_treatment(fit, propensity):
    treated, rows = ARM[:600] != "none", slice(600)
    named = fit(X[rows], np.where(treated, "any", "none"), Y[rows], propensity=propensity)
    plain = fit(X[rows], treated, Y[rows], propensity=propensity, control=None)
    assert_allclose(getattr(named, "scores_", named)["any"], getattr(plain, "scores_", plain))
    if fit is not aipw:
        assert_allclose(named.ate("treated").loc["any"], plain.ate("treated"))
        assert_allclose(named.arm_means(), plain.arm_means())


def test_the_choice_of_control_and_the_threads_change_no_contrast():
    even = {"propensity": None, "trees": 20}
    one, other = (causal(X, ARM, Y, control=control, **even) for control in ("none", "visit"))
    assert_allclose(one.arm_scores(), other.arm_scores()[ARMS], atol=1e-8)
    alone = gi.CausalForest(20, n_jobs=1, random_state=0).fit(X, ARM, Y, control="none")
    assert_frame_equal(alone.scores_, one.scores_, check_exact=True)


def test_chances_are_matched_by_name_in_every_form():
    backwards, expected = pd.Series(CHANCES)[::-1], aipw(X, ARM, Y, propensity=CHANCES)
    table = pd.DataFrame(backwards.to_dict(), X.index)
    for chances in [backwards, table, dict(table.items())]:
        assert_frame_equal(aipw(X, ARM, Y, propensity=chances), expected)


@pytest.mark.parametrize(
    ("names", "control", "others"),
    [
        (np.array([10.0, 0, 2, 5]), 0, [2, 5, 10]),
        (pd.Categorical(list("zyxw"), list("zqyxw")), "y", list("zxw")),
    ],
)
def test_numbers_and_categories_name_arms_and_survive_saving(names, control, others, tmp_path):
    forest = causal(X, names[pd.Index(ARMS).get_indexer(ARM)], Y, 20, control=control)
    assert list(forest.scores_.columns) == others
    forest.save(tmp_path / "forest")
    loaded, mixed = gi.load(tmp_path / "forest"), pd.concat([X[:5], X[:5] + 1])
    for ours, theirs in zip(loaded.predict(mixed, True), forest.predict(mixed, True), strict=True):
        assert_frame_equal(ours, theirs)
    assert loaded.control_ == loaded.scores_.attrs["control"] == control
    assert_frame_equal(loaded.arm_means(), forest.arm_means())
    assert_frame_equal(loaded.ate("treated"), forest.ate("treated"))


def test_the_last_of_eight_arms_has_its_own_effect():
    rng = np.random.default_rng(1000)
    x, arm = rng.normal(size=(6000, 2)), rng.integers(8, size=6000)
    y = arm / 4 + 2 * (arm == 7) * np.sign(x[:, 0]) + rng.normal(size=6000)
    forest = causal(x, arm, y, 40, control=0, propensity=dict.fromkeys(range(8), 1 / 8))
    assert_near(forest.ate(), pd.Series({arm: arm / 4 for arm in range(1, 8)}))
    assert np.corrcoef(forest.oob_effects_[7], np.sign(x[:, 0]))[0, 1] > 0.9


ROWS = np.arange(len(X))
SWAPPED = CHANCES | {"none": 0.15, "visit": 0.4}


@pytest.mark.parametrize("fit", [causal, survival, aipw])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"control": None}, "as in control="),
        ({"control": "None"}, "control='None' is not among.*'call', 'letter', 'none'"),
        ({"arm": np.where(ROWS < 4, "gift", ARM)}, "too small: arm 'gift' has 4 rows"),
        ({"sample_weight": ARM != "call"}, "absent or too small: arm 'call' has 0"),
        ({"clusters": np.where(ARM == "call", -1, ROWS)}, "'call' has .* in 1 clusters"),
        ({"arm": np.where(ROWS == 7, None, ARM)}, "treatment is missing in rows 7"),
        ({"arm": np.where(ROWS < 50, "call ", ARM)}, "spells an arm in several ways"),
        ({"propensity": CHANCES | {"none": 0.3}}, "sum to 0.9, not to 1"),
        ({"propensity": CHANCES | {"gift": 0.1}}, "absent from treatment: 'gift'"),
        ({"propensity": {"call": 0.2, "letter": 0.25, "visit": 0.15}}, "no chance for 'none'"),
        ({"propensity": CHANCES | {"none": 0.6, "call": 0}}, "overlap"),
        ({"propensity": CHANCES | {"call": np.nan}}, r"propensity\['call'\] has missing"),
        ({"propensity": 0.25}, "by name"),
        ({"propensity": [0.4, 0.2, 0.25, 0.15]}, "by name"),
        ({"propensity": np.full((len(X), 4), 0.25)}, "by name"),
        ({"propensity": pd.DataFrame(CHANCES, X.index[::-1])}, "indexes of X and propensity"),
        ({"propensity": SWAPPED}, "15.0% are in arm 'none', but"),
        ({"X": X.assign(id=pd.factorize(ARM)[0])}, "column id tells arm"),
        (
            {"X": X.assign(seen=(ARM == "visit") & (ROWS % 3 > 0)), "propensity": CHANCES},
            "column seen predicts who was in arm",
        ),
        ({"X": X.iloc[ROWS // 2].to_numpy(), "arm": ARM[ROWS // 2], "y": Y[ROWS // 2]}, "repeat"),
    ],
)
def test_bad_arms_and_designs_are_refused(fit, changes, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": X, "arm": ARM, "y": Y} | changes)


def test_an_unknown_rival_is_refused(forest):
    with pytest.raises(ValueError, match="versus='gift' is not among"):
        forest.ate(versus="gift")


def test_follow_up_is_checked_in_every_arm():
    time, forest = (
        np.where(ARM == "visit", np.abs(Y).clip(0, 4), np.abs(Y)),
        gi.CausalSurvivalForest(6),
    )
    with pytest.raises(ValueError, match="arm 'visit'. The longest usable horizon is 4"):
        forest.fit(X, ARM, time, time != 4, control="none")


def test_an_arm_that_one_kind_of_unit_never_gets_has_no_average_for_all():
    arm = np.where((ARM == "letter") & (X["a"] > 0), "call", ARM)
    y = Y + np.where(arm == ARM, 0, MEANS["call"] - MEANS["letter"])
    with pytest.warns(UserWarning, match="poor overlap"):
        forest = causal(X, arm, y)
    for average in [forest.ate, forest.arm_means, forest.best_linear_projection]:
        with pytest.raises(NoOverlap, match="never in arm 'letter'.*target='treated'"):
            average()
    truth = {name: (MEANS[name] - MEANS["none"])[arm == name].mean() for name in ARMS[1:]}
    assert_near(forest.ate("treated"), pd.Series(truth))


def test_an_arm_without_events_gets_a_note_in_place_of_an_interval():
    means = causal(X, ARM, 1.0 * ((Y > 6) & (ARM != "visit")), 20).arm_means()
    assert means["std_err"].isna().tolist() == [False, False, False, True]
    assert "event" in means.loc["visit", "note"]

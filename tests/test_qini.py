"""The Qini curve against maq's values, a linear program, and simulations with known effects."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import graphite as gi

CASES = json.loads((Path(__file__).parent / "fixtures/maq/qini_cases.json").read_text())
CLUSTERED = [case for case in CASES if case["clusters"]]
ARMS, COST = ["letter", "call", "visit"], {"letter": 1, "call": 2, "visit": 4}
SCORES, EFFECTS = (
    pd.DataFrame(table, columns=ARMS) for table in np.random.default_rng(0).normal(size=(2, 60, 3))
)
seeds = st.integers(0, 2**32 - 1)


def random_case(seed):
    """Scores, effects, costs and weights. Half of the cases are full of ties."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(8, 30), rng.integers(1, 5)
    effects, costs = rng.normal(0.5, 1, shape), rng.uniform(0.6, 3, shape)
    if seed % 2:
        effects, costs = effects.round(), costs.round()
    weight = np.r_[np.ones(4), rng.integers(4, size=shape[0] - 4)]
    return rng.normal(size=shape), effects, costs, weight


def summary_of(case):
    arguments = {key: case[key] for key in case.keys() - {"name", "estimate", "std_err"}}
    return gi.qini_curve(**arguments, n_bootstrap=4000).summary


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_gains_agree_with_maq(case):
    np.testing.assert_allclose(summary_of(case)["estimate"], case["estimate"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_errors_agree_with_maq(case, request):
    if case["clusters"]:
        reason = "Up to 14% below maq's, which do not allow for a half's own weight; see below."
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    np.testing.assert_allclose(summary_of(case)["std_err"], case["std_err"], rtol=0.1)


@pytest.mark.parametrize("case", CLUSTERED, ids=lambda case: case["name"])
def test_errors_agree_with_maq_once_every_half_has_half_of_the_weight(case):
    """A unit that is never treated brings each cluster to the same weight. Nothing else changes."""
    weight = np.array(case["sample_weight"] or np.ones(300))
    mass = pd.Series(weight).groupby(case["clusters"]).sum()
    diluted = mass.sum() / (len(mass) * mass.max())
    shape, padded = np.shape(case["scores"]), {}
    for key, filler in {"scores": 0, "effects": -1, "cost": 1}.items():
        extra = np.full((len(mass), shape[1]), filler)
        padded[key] = np.vstack([np.broadcast_to(case[key], shape), extra])
    padded["sample_weight"] = np.append(weight, mass.max() - mass)
    padded["clusters"] = np.append(case["clusters"], mass.index)
    padded["spend"] = diluted * np.array(case["spend"])
    found = summary_of(case | padded) / diluted
    np.testing.assert_allclose(found["estimate"], case["estimate"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(found["std_err"], case["std_err"], rtol=0.1)


@pytest.mark.parametrize(("power", "ratio"), [(0, (1.5, np.inf)), (-1, (0, 0.67))])
def test_with_unequal_clusters_errors_are_right_where_those_of_totals_are_not(power, ratio):
    """Dividing a half by half of the whole weight gives maq's errors: those of clusters' totals.

    They are too wide if all clusters gain alike, and too narrow if the large ones gain least.
    """
    rng, found = np.random.default_rng(1000), []
    for _ in range(1000):
        size = np.ceil(rng.lognormal(1.5, 0.7, 100)).astype(int)
        cluster = np.arange(100).repeat(size)
        scores = rng.normal(2 * (size[cluster] / 6) ** power + rng.normal(0, 0.3, 100)[cluster])
        found.append((scores, cluster))
    spread, ours, of_totals = np.std([scores.mean() for scores, _ in found]), [], []
    for scores, cluster in found[:25]:
        curve = gi.qini_curve(scores, np.ones(len(scores)), 1, 1, clusters=cluster, n_bootstrap=50)
        ours.append(curve.summary["std_err"].item())
        of_totals.append(np.bincount(cluster, scores).std() * np.sqrt(100) / len(scores))
    assert np.mean(ours) == pytest.approx(spread, rel=0.15)
    assert ratio[0] < np.mean(of_totals) / spread < ratio[1]


@pytest.mark.parametrize("case", CLUSTERED, ids=lambda case: case["name"])
def test_with_unequal_clusters_the_error_of_the_full_gain_is_the_jackknifes(case):
    effects, cluster = np.array(case["effects"]), np.array(case["clusters"])
    gain = np.array(case["scores"])[range(300), effects.argmax(axis=1)] * (effects.max(axis=1) > 0)
    weight = np.array(case["sample_weight"] or np.ones(300))
    without = [np.average(gain, weights=weight * (cluster != g)) for g in np.unique(cluster)]
    jackknife = np.std(without) * np.sqrt(len(without) - 1)
    assert summary_of(case)["std_err"].iloc[-1] == pytest.approx(jackknife, rel=0.05)


@given(seeds, st.floats(0, 3))
def test_reaches_the_optimum_of_the_linear_program(seed, spend):
    scores, effects, costs, weight = random_case(seed)
    (n, n_arms), share = effects.shape, weight[:, None] / weight.sum()
    limits = np.vstack([(share * costs).ravel(), np.kron(np.eye(n), np.ones(n_arms))])
    best = -linprog(-(share * effects).ravel(), limits, np.r_[spend, np.ones(n)]).fun
    known, noisy = (
        gi.qini_curve(table, effects, costs, spend, True, weight, n_bootstrap=0)
        for table in (effects, scores)
    )
    assert known.summary["estimate"].item() == pytest.approx(best, abs=1e-6)
    given = noisy.allocation(spend).to_numpy()
    assert given.min() >= 0 and (limits @ given.ravel() <= np.r_[spend, np.ones(n)] + 1e-9).all()
    assert np.sum(share * given * effects) == pytest.approx(best, abs=1e-6)
    assert np.sum(share * given * scores) == pytest.approx(noisy.summary["estimate"].item())


@given(seeds, st.booleans())
def test_ignores_the_order_of_the_rows(seed, clustered):
    columns = [*random_case(seed)]
    columns.append(np.arange(len(columns[0])) % 6)
    order = np.random.default_rng(seed).permutation(len(columns[0]))
    first, second = (
        gi.qini_curve(s, e, c, None, True, w, g if clustered else None, 20)
        for s, e, c, w, g in (columns, [column[order] for column in columns])
    )
    pd.testing.assert_frame_equal(first.curve, second.curve, atol=1e-9)
    np.testing.assert_allclose(first.allocation(0.7).iloc[order], second.allocation(0.7), atol=1e-9)


@pytest.mark.parametrize("targeted", [True, False])
def test_the_curve_is_the_same_without_replicates(targeted):
    rng = np.random.default_rng(0)
    tables = *rng.normal(0.2, 1, (2, 20_000, 3)).round(2), rng.integers(1, 4, (20_000, 3))
    quick, full = (gi.qini_curve(*tables, 0.01, targeted, n_bootstrap=n).curve for n in (0, 2))
    np.testing.assert_allclose(quick["estimate"], full["estimate"], rtol=0, atol=1e-12)
    assert quick["std_err"].isna().all()


def test_ignores_the_number_of_threads():
    scores, effects = np.random.default_rng(0).normal(size=(2, 45_000, 2))
    one, three = (gi.qini_curve(scores, effects, [1, 2], n_jobs=n).curve for n in (1, 3))
    pd.testing.assert_frame_equal(one, three, check_exact=True)


@given(seeds)
def test_weights_equal_repeated_rows(seed):
    *tables, weight = random_case(seed)
    repeated = [table.repeat(weight.astype(int), axis=0) for table in tables]
    options = {"spend": [0.3, 1, 9], "n_bootstrap": 0}
    np.testing.assert_allclose(
        gi.qini_curve(*tables, sample_weight=weight, **options).summary["estimate"],
        gi.qini_curve(*repeated, **options).summary["estimate"],
        atol=1e-9,
    )


def test_one_arm_at_unit_cost_is_the_toc_in_other_units():
    scores, effects, q = SCORES["call"], np.exp(EFFECTS["call"]), np.array([0.1, 0.45, 0.8])
    gaps = gi.qini_curve(scores, effects, 1, q, "both").summary.loc["rule - rule, untargeted"]
    np.testing.assert_allclose(gaps["estimate"], q * gi.rate(scores, effects, q=q).toc["estimate"])


def test_sets_of_arms_and_rules_are_compared_in_pairs():
    sets = gi.qini_curve(SCORES, EFFECTS, COST, 1, arms={"all": ARMS, "cheap": ["letter"]})
    alone = gi.qini_curve(SCORES[["letter"]], EFFECTS[["letter"]], 1, 1)
    whole, cheap, gap = sets.summary["estimate"]
    assert cheap == pytest.approx(alone.summary["estimate"].item()) and gap == whole - cheap
    assert not sets.allocation(1, "cheap")[["call", "visit"]].any(axis=None)
    twins = gi.qini_curve(SCORES, {"a": EFFECTS, "b": 2 * EFFECTS}, COST, 1).summary
    assert twins.loc[("a - b", 1), ["estimate", "std_err", "p_value"]].tolist() == [0, 0, 1]


def test_arms_are_matched_by_name_and_costs_take_any_form():
    expected = gi.qini_curve(SCORES, EFFECTS, COST).summary
    by_unit = pd.DataFrame(COST, SCORES.index)[ARMS[::-1]]
    for cost in [pd.Series(COST)[::-1], [1, 2, 4], by_unit, by_unit[ARMS].to_numpy()]:
        pd.testing.assert_frame_equal(
            gi.qini_curve(SCORES, EFFECTS[ARMS[::-1]], cost).summary, expected
        )


def test_nothing_is_spent_where_nothing_helps():
    curve = gi.qini_curve(SCORES, -abs(EFFECTS), COST)
    assert not curve.curve["estimate"].any() and not curve.allocation(5).any(axis=None)


def test_intervals_and_bands_cover_the_true_gain():
    def draw(n, seed):
        rng = np.random.default_rng(seed)
        effects = rng.normal([0.2, 0.4], 1, (n, 2))
        return effects + 2 * rng.normal(size=(n, 2)), effects + rng.normal(size=(n, 2)), effects

    _, rule, effects = draw(500_000, 999)
    truth = gi.qini_curve(effects, rule, [1, 2], np.arange(0, 2, 0.01), n_bootstrap=0).summary
    covered = []
    for seed in range(1000, 1300):
        curve = gi.qini_curve(*draw(500, seed)[:2], [1, 2], random_state=seed).curve[1:]
        true = np.interp(curve["spend"], truth.index.get_level_values(1), truth["estimate"])
        pointwise = (curve["ci_low"] <= true) & (true <= curve["ci_high"])
        band = (curve["band_low"] <= true) & (true <= curve["band_high"])
        covered.append([pointwise.mean(), band.all(), pointwise.all()])
    pointwise, band, pointwise_everywhere = np.mean(covered, axis=0)
    assert 0.93 < pointwise < 0.97 and 0.92 < band < 0.98 and pointwise_everywhere < 0.85


def test_names_stay_text_in_tables_and_plots():
    names = ["<b>", r"$\oops$", "_first"]
    scores, effects = (table.set_axis(names, axis=1) for table in (SCORES, EFFECTS))
    curve = gi.qini_curve(scores, effects, 1, arms={name: [name] for name in names})
    assert "<b>" not in curve._repr_html_() and "<b>" in repr(curve)
    ax = curve.plot()
    ax.figure.canvas.draw()
    assert "_first" in ax.get_legend().get_texts()[2].get_text()
    np.testing.assert_array_equal(
        ax.lines[0].get_ydata(), curve.curve.query("rule == '<b>'")["estimate"]
    )
    plt.close(ax.figure)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"cost": COST | {"call": 0}}, "zero or less for 'call'"),
        ({"cost": -1}, "zero or less"),
        ({"cost": {"letter": 1, "call": 2}}, "matched by name"),
        ({"cost": pd.Series([1, 2, 4], ["a", "b", "c"])}, "matched by name"),
        ({"cost": [1, 2]}, "3 arms"),
        ({"cost": COST | {"call": np.nan}}, "cost.'call'"),
        ({"cost": np.ones((59, 3))}, "cost has 59"),
        ({"effects": EFFECTS.rename(columns={"call": "Call"})}, "'Call'.*matched by name"),
        ({"effects": {"a": EFFECTS, "b": EFFECTS[ARMS[:2]]}}, "effects.'b'. has the arms"),
        ({"effects": EFFECTS[::-1]}, "indexes"),
        ({"scores": SCORES["call"]}, "give them as a dict"),
        ({"effects": {}}, "a table per rule"),
        ({"scores": SCORES.mask(SCORES > 2)}, "scores.*missing"),
        ({"scores": SCORES.set_axis(["a", "a", "b"], axis=1)}, "more than one column"),
        ({"spend": [-1]}, "spend"),
        ({"arms": {"cheap": ["fax"]}}, "Choose from"),
        ({"arms": ["letter"]}, "sets of arms"),
        ({"targeted": "no"}, "targeted"),
        ({"clusters": np.arange(60) % 3}, "at least 4 clusters"),
        ({"n_bootstrap": 1}, "n_bootstrap"),
        ({"n_bootstrap": 10**9}, "past the limit"),
        ({"level": 95}, "level"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        gi.qini_curve(**{"scores": SCORES, "effects": EFFECTS, "cost": COST} | change)

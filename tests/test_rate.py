"""RATE against grf's values, a brute-force sum, and simulations with known effects."""

import json
from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, norm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from graphite.evaluation.halves import draw_half
from graphite.evaluation.rate import rate

CASES = json.loads((Path(__file__).parents[1] / "notebooks/stages/grf/rate_cases.json").read_text())
SCORES, PRIORITY = np.random.default_rng(0).normal(size=(2, 60))
units = st.lists(
    st.tuples(st.floats(-10, 10), st.integers(0, 6), st.integers(1, 4)), min_size=4, max_size=40
).map(lambda rows: np.array(rows).T)


def estimates(scores, priority, **options):
    """AUTOC, QINI and the curve, in one vector."""
    autoc, qini = (rate(scores, priority, t, n_bootstrap=2, **options) for t in ("autoc", "qini"))
    return np.r_[autoc.summary["estimate"], qini.summary["estimate"], autoc.toc["estimate"]]


@pytest.mark.parametrize("target", ["autoc", "qini"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_agrees_with_grf(case, target):
    rules = pd.DataFrame(case["priorities"])
    result = rate(
        case["scores"], rules, target, case["q"], case["sample_weight"], case["clusters"], 4000
    )
    area, curve = case[target.upper()], case["toc"]
    # With weights and ties together, grf's area depends on the order of the rows.
    order_matters = case["sample_weight"] and (rules.nunique() < len(rules)).any()
    allowed = 0.05 * np.array(area["std_err"]) if order_matters else 1e-9
    assert (abs(result.summary["estimate"] - area["estimate"]) <= allowed).all()
    np.testing.assert_allclose(result.toc["estimate"], curve["estimate"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(result.summary["std_err"], area["std_err"], rtol=0.1)
    np.testing.assert_allclose(result.toc["std_err"], curve["std_err"], rtol=0.1, atol=1e-12)


@given(units)
def test_equals_brute_force(columns):
    scores, priority, _ = columns
    n = len(scores)
    shared = pd.Series(scores).groupby(priority).transform("mean").to_numpy()[np.argsort(-priority)]
    toc = np.array([shared[:k].mean() - scores.mean() for k in range(1, n + 1)])
    q = np.arange(1, n + 1) / n
    expected = np.r_[toc.mean(), (q * toc).mean(), toc]
    np.testing.assert_allclose(estimates(scores, priority, q=q), expected, atol=1e-9)


@given(units, st.randoms())
def test_ignores_row_order_even_with_weights_and_ties(columns, random):
    shuffled = columns[:, random.sample(range(columns.shape[1]), columns.shape[1])]
    before, after = (estimates(s, p, sample_weight=w) for s, p, w in (columns, shuffled))
    np.testing.assert_allclose(before, after, atol=1e-9)


@given(units)
def test_weights_give_the_curve_of_duplicates(columns):
    scores, priority, weight = columns
    repeated = estimates(*(np.repeat(column, weight.astype(int)) for column in (scores, priority)))
    weighted = estimates(scores, priority, sample_weight=weight)
    np.testing.assert_allclose(weighted[2:], repeated[2:], atol=1e-9)


def test_weight_zero_equals_leaving_the_row_out():
    kept = np.arange(60) % 3 > 0
    weighted = rate(SCORES, PRIORITY.round(), sample_weight=kept.astype(float))
    pd.testing.assert_frame_equal(weighted.toc, rate(SCORES[kept], PRIORITY.round()[kept]).toc)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scales_with_the_scores_and_uses_only_the_order_of_priorities(scale):
    plain = rate(SCORES, PRIORITY).summary.iloc[0]
    moved = rate(scale * (SCORES + 1e6), np.exp(PRIORITY), sample_weight=np.full(60, scale))
    np.testing.assert_allclose(moved.summary.iloc[0], plain * np.r_[[scale] * 4, 1], rtol=1e-7)


@pytest.mark.parametrize("scores, rule", [(np.sort(SCORES), np.ones(60)), ([0.1] * 60, PRIORITY)])
def test_a_constant_rule_or_effect_scores_exactly_zero(scores, rule):
    result = rate(scores, rule, sample_weight=np.linspace(1, 2, 60))
    assert result.summary.iloc[0].tolist() == [0, 0, 0, 0, 1]
    assert not result.toc.drop(columns=["rule", "q"]).to_numpy().any()


def test_top_contrast_is_the_top_mean_minus_the_rest():
    ordered = SCORES[np.argsort(-PRIORITY)]
    result = rate(SCORES, PRIORITY, "top", q=[0.5], top_fraction=0.2, n_bootstrap=2000)
    top, rest = ordered[:12], ordered[12:]
    estimate, std_err = result.summary.iloc[0, :2]
    assert estimate == pytest.approx(top.mean() - rest.mean())
    assert std_err == pytest.approx(np.sqrt(top.var() / 12 + rest.var() / 48), rel=0.2)
    assert result.toc["q"].tolist() == [0.5]


def test_rules_share_their_halves_so_differences_are_paired():
    rules = {"a": PRIORITY, "same": 2 * PRIORITY, "other": -PRIORITY}
    summary = rate(SCORES, rules, "qini").summary
    assert list(summary.index) == [*rules, "a - same", "a - other", "same - other"]
    assert summary.loc["a - same"].tolist() == [0, 0, 0, 0, 1]
    assert summary.loc["a - other", "std_err"] == pytest.approx(2 * summary.loc["a", "std_err"])
    np.testing.assert_allclose(summary.loc["a"], rate(SCORES, PRIORITY, "qini").summary.iloc[0])


def test_copies_within_a_cluster_add_no_precision():
    once = rate(SCORES, PRIORITY, "qini").summary["std_err"].item()
    copies = SCORES.repeat(9), PRIORITY.repeat(9)
    labels = np.repeat([f"site {k:02}" for k in range(60)], 9)
    clustered = rate(*copies, "qini", clusters=labels).summary["std_err"].item()
    assert clustered == pytest.approx(once, rel=0.05)
    assert rate(*copies, "qini").summary["std_err"].item() < once / 2


def test_threads_do_not_change_the_numbers_but_the_seed_does():
    scores, priority = np.random.default_rng(1).normal(size=(2, 50_000))
    one, two = (rate(scores, priority, n_bootstrap=60, n_jobs=n).toc for n in (1, 2))
    assert one.equals(two)
    assert not one.equals(rate(scores, priority, n_bootstrap=60, random_state=1).toc)


def test_every_half_is_equally_likely():
    rng = np.random.default_rng(0)
    counts = Counter(int(draw_half(7, rng)[0]) for _ in range(3500))
    assert {half.bit_count() for half in counts} == {3} and len(counts) == 35
    assert chisquare(list(counts.values())).pvalue > 0.01
    for n in (32, 33, 64, 1001):
        bits = np.unpackbits(draw_half(n, rng).view(np.uint8), bitorder="little")
        assert bits[:n].sum() == bits.sum() == n // 2


def test_intervals_and_bands_cover_the_true_curve():
    rng, q = np.random.default_rng(0), np.arange(1, 10) / 10
    truth = norm.pdf(norm.isf(q)) / q
    covered = []
    for seed in range(400):
        effect = rng.normal(size=500)
        toc = rate(effect + 2 * rng.normal(size=500), effect, q=q, random_state=seed).toc
        pointwise = (toc["ci_low"] <= truth) & (truth <= toc["ci_high"])
        band = (toc["band_low"] <= truth) & (truth <= toc["band_high"])
        covered.append([pointwise.mean(), band.all(), pointwise.all()])
    pointwise, band, pointwise_everywhere = np.mean(covered, axis=0)
    assert 0.92 < pointwise < 0.98 and 0.92 < band < 0.98 and pointwise_everywhere < 0.85


def test_names_rules_from_series_and_arrays():
    assert rate(SCORES, pd.Series(PRIORITY, name="risk")).rules == ["risk"]
    assert rate(SCORES, np.c_[PRIORITY, SCORES]).rules == ["rule 1", "rule 2"]
    np.testing.assert_array_equal(
        estimates(SCORES, PRIORITY > 0), estimates(SCORES, (PRIORITY > 0) * 1.0)
    )


def test_names_stay_text_in_tables_and_plots():
    result = rate(SCORES, {"<b>": PRIORITY, r"$\oops$": -PRIORITY, "_first": SCORES})
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" in repr(result)
    ax = result.plot()
    ax.figure.canvas.draw()
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels[0] == "<b>" and "_first" in labels[2]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), result.toc["estimate"][:20])
    plt.close(ax.figure)
    with pytest.raises(ValueError, match="typo"):
        result.plot(["typo"])


@pytest.mark.parametrize(
    "change, message",
    [
        ({"scores": np.r_[np.nan, SCORES[1:]]}, "scores"),
        ({"priorities": {"risk": np.r_[PRIORITY[1:], np.inf]}}, "risk"),
        ({"priorities": ["high", "low"] * 30}, "priorities"),
        ({"priorities": PRIORITY[1:]}, "priorities"),
        ({"priorities": [PRIORITY, PRIORITY]}, "a column per rule"),
        ({"priorities": {}}, "a column per rule"),
        ({"priorities": pd.DataFrame(np.ones((60, 2)), columns=["a", "a"])}, "own name"),
        ({"scores": pd.Series(SCORES), "priorities": pd.Series(PRIORITY)[::-1]}, "index"),
        ({"scores": SCORES[:3], "priorities": PRIORITY[:3]}, "at least 4 units"),
        ({"sample_weight": -np.ones(60)}, "sample_weight"),
        ({"clusters": np.arange(60) % 3}, "at least 4 clusters"),
        ({"target": "area"}, "target"),
        ({"q": [0, 0.5]}, "q must"),
        ({"q": [10, 50]}, "q must"),
        ({"q": [0.5, 0.2]}, "q must"),
        ({"level": 95}, "level"),
        ({"top_fraction": 1}, "top_fraction"),
        ({"n_bootstrap": 1}, "n_bootstrap"),
        ({"n_bootstrap": 10**9}, "n_bootstrap"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        rate(**{"scores": SCORES, "priorities": PRIORITY} | change)


def test_few_clusters_get_wide_intervals():
    row = rate(SCORES, PRIORITY, clusters=np.arange(60) % 6).summary.iloc[0]
    assert row["ci_high"] - row["estimate"] > 2.57 * row["std_err"]  # t, with 5 degrees of freedom


@pytest.mark.parametrize("n_clusters, spread, most", [(5, 0, 1), (10, 0, 1), (400, 1, 0.97)])
def test_the_band_covers_with_few_clusters_and_with_unequal_weights(n_clusters, spread, most):
    q, site, covered = np.arange(1, 10) / 10, np.arange(400) % n_clusters, []
    for seed in range(1000, 1400):
        rng = np.random.default_rng(seed)
        priority, noise = rng.normal(size=(2, 400))
        scores = priority + 2 * noise + rng.normal(size=n_clusters)[site]
        toc = rate(scores, priority, "autoc", q, rng.lognormal(0, spread, 400), site, 200, rng).toc
        true = pd.Series(norm.pdf(norm.ppf(q)) / q)
        covered.append(true.between(toc["band_low"], toc["band_high"]).all())
    assert 0.93 <= np.mean(covered) <= most


def test_an_estimator_without_scores_is_refused():
    with pytest.raises(NotFittedError):
        rate(Ridge(), PRIORITY)
    with pytest.raises(TypeError, match="aipw_scores"):
        rate(Ridge().fit(PRIORITY[:, None], SCORES), PRIORITY)

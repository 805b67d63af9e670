"""The tree engine and the censoring adjustment, against brute force and exact expectations."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from graphite.forests import tree
from graphite.forests.binning import MISSING, bin_codes, cut_points, learn_cuts
from graphite.forests.censoring import FollowUp, expected_outcomes, follow_up, robust_outcomes
from graphite.forests.engine import Rule, Sample, Trees, Workers, grow_forest
from graphite.forests.ratio import fit_ratio_forest, positive_mean

seeded = settings(max_examples=25)
seeds = st.integers(0, 10_000)
MIN_ARM, MIN_SHARE = 3, 0.1


def small_problem(seed, n=90):
    """Continuous, tied and partly missing features, with weights, arms, events and time ranks."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n), rng.integers(4, size=n), rng.normal(size=n)])
    X[rng.random(n) < 0.3, 2] = np.nan
    weight, treated, event = rng.uniform(0.5, 2, n), rng.random(n) < 0.5, rng.random(n) < 0.6
    a, b = rng.normal(size=n), rng.uniform(0.1, 1, n)
    return X, weight, treated, event, a, b, np.sort(rng.integers(12, size=n))


def grow_on_all(X, units, arm, event, log_rank=False, filling=None):
    codes, rows = bin_codes(X, learn_cuts(X)), np.arange(len(X), dtype=np.int32)
    n_arms = int(arm.max()) + 1
    tallies = tree.tally(event, arm[:, None] == np.arange(n_arms))
    least = tree.tally(np.zeros(1), np.full((1, n_arms), MIN_ARM))[0].tolist()
    filling = rows.copy() if filling is None else filling
    limits = 100.0, 1, tuple(least), MIN_SHARE  # so many features are drawn that all are tried
    kind = log_rank, tuple(range(n_arms - 1))
    nodes, leaf_of = tree.grow(codes, units, tallies, rows, filling, 0, *limits, *kind)
    return codes, nodes, leaf_of, filling


def goes_left(codes, node):
    return (codes[node[tree.FEATURE]].astype(int) + node[tree.SHIFT]) % 256 <= node[tree.CUT]


def every_split(X):
    for column in X.T:
        missing = np.isnan(column)
        for cut in np.unique(column[~missing]):
            yield column <= cut
            yield (column <= cut) | missing


@seeded
@given(seeds, st.booleans())
def test_the_first_split_equals_brute_force(seed, log_rank):
    X, weight, treated, event, a, b, ranks = small_problem(seed)
    if log_rank:
        a, b = event * 1.0, np.ones(len(X))
        jumps = [weight[event & (ranks == t)].sum() / weight[ranks >= t].sum() for t in set(ranks)]
        size = weight * np.cumsum(jumps)[np.unique(ranks, return_inverse=True)[1]]
        residual = weight * event - size
    else:
        size, residual = weight, weight * (a - b * (weight @ a) / (weight @ b))

    def allowed(side):
        arms = min(treated[side].sum(), (~treated[side]).sum()) >= MIN_ARM
        balanced = (weight * b)[side].sum() >= MIN_SHARE * (weight @ b)
        z_squared = gain(side) * size.sum() / (residual @ residual) if arms else 0
        stands_out = z_squared > tree.FAR_OUT**2 and event[side].any()
        return arms and (stands_out or (balanced and event[side].sum() >= MIN_SHARE * len(X)))

    def gain(left):
        return sum(residual[side].sum() ** 2 / size[side].sum() for side in (left, ~left))

    units = np.column_stack([weight, ranks, a * weight, b * weight])
    codes, nodes, _, _ = grow_on_all(X, units, treated, event, log_rank)
    chosen = goes_left(codes, nodes[0])
    assert allowed(chosen) and allowed(~chosen)
    splits = [left for left in every_split(X) if not left.all()]
    best = max(gain(left) for left in splits if allowed(left) and allowed(~left))
    assert gain(chosen) == pytest.approx(best, rel=1e-8)


@seeded
@given(seeds, st.sampled_from([3, 7]), st.booleans())
def test_the_first_split_of_many_arms_equals_brute_force(seed, width, is_regression):
    X, weight, _, event, y, _, ranks = small_problem(seed, n=150)
    rng = np.random.default_rng(seed)
    arm = rng.permutation(150) % (width + 1)
    surprise = (np.eye(width + 1)[arm] - rng.dirichlet(np.full(width + 1, 20), 150))[:, 1:]
    a, b = surprise * y[:, None], np.einsum("ij,ik->ijk", surprise, surprise)
    if is_regression:
        b = np.tile(np.eye(width), (150, 1, 1))
    inverse = np.linalg.inv(np.tensordot(weight, b, 1))
    residual = weight[:, None] * (a - b @ inverse @ (weight @ a))

    def gain(left):
        sums = [(residual[side].sum(0), weight[side].sum()) for side in (left, ~left)]
        return sum(total @ inverse @ total / size for total, size in sums)

    def allowed(side):
        if np.bincount(arm[side], minlength=width + 1).min() < MIN_ARM:
            return False
        chi_square = width * gain(side) * weight.sum() / np.sum(residual @ inverse * residual)
        stands_out = chi_square > (tree.FAR_OUT + np.sqrt(width) - 1) ** 2 and event[side].any()
        shares = weight[side].sum() / weight.sum(), event[side].sum() / len(X)
        return stands_out or min(shares) >= MIN_SHARE

    pair = Rule(a, np.ones(150) if is_regression else b.reshape(150, -1)).weighted(weight)
    codes, nodes, _, _ = grow_on_all(X, np.c_[weight, ranks, pair], arm, event)
    chosen = goes_left(codes, nodes[0])
    assert allowed(chosen) and allowed(~chosen)
    splits = [left for left in every_split(X) if not left.all()]
    best = max(gain(left) for left in splits if allowed(left) and allowed(~left))
    assert gain(chosen) == pytest.approx(best, rel=1e-8)


@seeded
@given(seeds)
def test_no_leaf_is_empty_and_units_return_to_the_leaf_they_filled(seed):
    X, weight, treated, event, a, b, ranks = small_problem(seed, n=300)
    units, few = np.column_stack([weight, ranks, a, b]), np.arange(0, 300, 11, dtype=np.int32)
    codes, nodes, leaf_of, filling = grow_on_all(X, units, treated, event, filling=few)
    assert len(nodes) > 1
    assert set(leaf_of) == set(np.flatnonzero(nodes[:, tree.LEFT] == 0))
    assert np.array_equal(Trees(nodes, np.array([0])).leaf_of(codes[:, filling])[0], leaf_of)


def test_outcomes_that_fill_the_leaves_do_not_choose_the_splits():
    X, weight, treated, event, a, b, ranks = small_problem(0, n=400)
    codes, tallies = bin_codes(X, learn_cuts(X)), tree.tally(np.ones(400), np.ones((400, 1)))

    def nodes(outcome):
        picking, filling = np.arange(200, dtype=np.int32), np.arange(200, 400, dtype=np.int32)
        units = np.column_stack([weight, ranks, outcome, b])
        settings = 3.0, 5, (0,), 0.05, False, (0,)
        return tree.grow(codes, units, tallies, picking, filling, 0, *settings)[0]

    assert np.array_equal(nodes(a), nodes(np.r_[a[:200], -a[200:]]))
    assert not np.array_equal(nodes(a), nodes(np.r_[a[200:], a[200:]]))


def test_picking_and_filling_rows_are_whole_separate_clusters():
    clusters, half = np.arange(60) % 20, np.arange(0, 20, 2)
    picking, filling = tree.deal(half, np.arange(60, dtype=np.uint32), clusters, 1)
    assert len(picking) == len(filling) == 15
    assert sorted([*set(clusters[picking]), *set(clusters[filling])]) == list(half)


def clustered_sample(n=200):
    X, weight, *_ = small_problem(1, n)
    return Sample(bin_codes(X, learn_cuts(X)), weight, np.arange(n) // 4, 3, 0.05, Workers())


def test_a_cluster_has_no_say_in_its_own_out_of_bag_estimate():
    sample, y = clustered_sample(), np.random.default_rng(0).normal(size=200)

    def out_of_bag(outcome):
        rule = Rule(outcome, np.ones(200))
        return fit_ratio_forest(sample, rule, 40, np.random.default_rng(0), paired=True)[1]

    before, after = (out_of_bag(v)[:, 0] for v in (y, y + 100 * (sample.clusters == 0)))
    assert np.array_equal(before[:4], after[:4])
    assert np.mean(before[4:] != after[4:]) > 0.9


@pytest.mark.parametrize("paired", [False, True])
def test_every_cluster_is_out_of_bag_for_half_of_the_trees(paired):
    rule, rng = Rule(np.arange(200.0), np.ones(200)), np.random.default_rng(0)
    grown = grow_forest(clustered_sample(), rule, lambda *leaves: None, 44, rng, paired)
    assert len(grown.unseen) == (22 if paired else 44)
    assert np.all(grown.unseen.mean(axis=0) == 0.5)
    assert len(np.unique(grown.unseen, axis=0)) == len(grown.unseen)


@seeded
@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=60))
def test_few_distinct_values_keep_their_exact_order(values):
    X = np.array(values)[:, None]
    codes, missing = bin_codes(X, learn_cuts(X))[0], np.isnan(values)
    assert np.all(codes[missing] == MISSING)
    assert np.array_equal(codes[~missing], np.unique(X[~missing], return_inverse=True)[1].ravel())


def test_many_distinct_values_fill_the_bins_evenly():
    values = np.random.default_rng(0).lognormal(size=2550)
    assert set(np.bincount(np.searchsorted(cut_points(values, 255), values))) == {10}


def test_the_time_grid_is_capped():
    time = np.random.default_rng(0).exponential(size=50_000)
    data = follow_up(time, np.ones(50_000, bool), 2.0, "rmst")
    assert len(data.slot_outcome) == 128
    assert np.array_equal(data.outcome, np.minimum(time, 2.0))


def test_events_and_censoring_on_the_horizon_itself():
    time, event = np.array([1.0, 1, 2, 2, 3]), np.array([True, False, True, False, False])
    data = follow_up(time, event, 2, "survival_probability")
    assert data.seen.tolist() == [True, False, True, True, True]
    assert data.outcome[data.seen].tolist() == [0, 0, 1, 1]


@seeded
@given(seeds, st.sampled_from(["events", "censoring"]))
def test_adjusted_outcomes_are_unbiased_if_either_curve_is_right(seed, wrong):
    """The exact expectation over every pair of tied, discrete event and censoring times."""
    rng, f = np.random.default_rng(seed), np.array([1.0, 2.5, 3, 7])
    p_event, p_censor, p_wrong = rng.dirichlet(np.full(4, 20.0), size=3)
    believed_event = p_wrong if wrong == "events" else p_event
    believed_censor = p_wrong if wrong == "censoring" else p_censor
    T, C = np.array(list(product(range(4), repeat=2))).T
    data = FollowUp(np.where(T <= C, 2 * T, 2 * C + 1), f[np.minimum(T, C)], f)
    hazard = np.tile(believed_event / believed_event[::-1].cumsum()[::-1], (16, 1))
    uncensored = np.tile(believed_censor[::-1].cumsum()[::-1], (16, 1))
    outcomes = robust_outcomes(data, expected_outcomes(hazard, f), uncensored)
    assert outcomes @ (p_event[T] * p_censor[C]) == pytest.approx(p_event @ f)


def test_a_variance_is_kept_positive_by_the_truncated_normal_mean():
    estimate, noise = np.array([-3.0, 0, 2, 500]), np.array([1.0, 2, 1, 1])
    expected = stats.truncnorm.mean(-estimate / noise, np.inf, estimate, noise)
    np.testing.assert_allclose(positive_mean(estimate, noise), expected)

"""The policy tree against policytree's values and brute force."""

import json
from functools import cache
from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphite as gi
from graphite.evaluation.tree_search import MAX_SET_LEVELS, orderings_of_levels

CASES = json.loads((Path(__file__).parent / "fixtures/maq/policy_tree_cases.json").read_text())
X, REWARDS = np.random.default_rng(0).normal(size=(2, 5000, 3))
seeds = st.integers(0, 2**32 - 1)


def reward_of(tree, X, rewards, weight=None):
    chosen = np.asarray(rewards)[np.arange(len(X)), tree.predict(X)]
    return np.average(chosen, weights=weight)


def random_case(seed, n):
    """Numbers, ties, text and an ordered category, with gaps. Half of the rewards tie as well."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "number": rng.normal(size=n),
            "count": rng.integers(3, size=n),
            "text": rng.choice(list("abcd"), n),
            "grade": pd.Categorical.from_codes(rng.integers(3, size=n), ["lo", "mid", "hi"], True),
        }
    )
    X = X.mask(rng.random(X.shape) < rng.choice([0, 0.2], 4))
    rewards = rng.normal(size=(n, rng.integers(2, 5)))
    X = X[rng.permutation(X.columns)[: rng.integers(1, 4)]]
    return X, rewards.round() if seed % 2 else rewards, rng.integers(1, 4, n)


def brute_force(X, rewards, depth, min_leaf):
    splits = []
    for name, column in X.items():
        values = column.dropna().unique()
        if name == "text":
            sets = [s for size in range(len(values) + 1) for s in combinations(values, size)]
            masks = [column.isin(levels) for levels in sets]
        else:
            masks = [column <= value for value in values]
        splits += [frozenset(X.index[m]) for mask in masks for m in (mask, mask | column.isna())]

    @cache
    def best(rows, depth):
        options = [rewards[list(rows)].sum(axis=0).max()]
        for split in splits if depth else []:
            if min(len(rows & split), len(rows - split)) >= min_leaf:
                options.append(best(rows & split, depth - 1) + best(rows - split, depth - 1))
        return max(options)

    return best(frozenset(X.index), depth)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_agrees_with_policytree(case):
    tree = gi.PolicyTree(case["depth"]).fit(case["X"], case["rewards"])
    found = reward_of(tree, case["X"], case["rewards"])
    assert found == pytest.approx(case["best_mean_reward"], abs=1e-9)


@pytest.mark.parametrize("depth, n", [(1, 40), (2, 40), (3, 16)])
@given(seed=seeds, min_leaf=st.sampled_from([1, 1, 2, 3, 7]))
def test_equals_brute_force(depth, n, seed, min_leaf):
    X, rewards, weight = random_case(seed, n)
    tree = gi.PolicyTree(depth, min_samples_leaf=min_leaf).fit(X, rewards, sample_weight=weight)
    best = brute_force(X, rewards * weight[:, None], depth, min_leaf) / weight.sum()
    assert reward_of(tree, X, rewards, weight) == pytest.approx(best, abs=1e-9)
    sizes = pd.Series(tree.apply(X)).value_counts().sort_index()
    assert sizes.min() >= min_leaf and sizes.tolist() == tree.leaves()["units"].tolist()


@given(seeds)
def test_ignores_the_order_of_the_rows(seed):
    X, rewards, weight = random_case(seed, 50)
    order = np.random.default_rng(seed).permutation(50)
    tree = gi.PolicyTree().fit(X, rewards, sample_weight=weight)
    shuffled = gi.PolicyTree().fit(X.iloc[order], rewards[order], sample_weight=weight[order])
    assert str(tree) == str(shuffled)


def test_ignores_the_number_of_threads_and_the_scale_of_the_rewards():
    X, rewards = np.random.default_rng(0).normal(size=(2, 2000, 4))
    settings = [(1, 1), (3, 1), (1, 1e300), (1, 1e-300)]
    assert len({str(gi.PolicyTree(n_jobs=n).fit(X, scale * rewards)) for n, scale in settings}) == 1


@pytest.mark.parametrize("min_leaf", [1, 6])
def test_the_bounds_of_depth_3_skip_no_better_root(min_leaf):
    X, rewards = np.random.default_rng(1000).normal(size=(2, 50, 2))

    def total(depth, rows, **settings):
        tree = gi.PolicyTree(depth, min_samples_leaf=min_leaf, **settings)
        return rows.sum() * reward_of(tree.fit(X[rows], rewards[rows]), X[rows], rewards[rows])

    lefts = [x <= cut for x in X.T for cut in np.sort(x)[min_leaf - 1 : -min_leaf]]
    best = max(total(2, left) + total(2, ~left) for left in lefts)
    assert total(3, np.full(50, True), n_jobs=2) == pytest.approx(best)


def test_a_refused_search_leaves_the_earlier_fit():
    tree = gi.PolicyTree(3).fit(X[:30], REWARDS[:30])
    before = tree.predict(X)
    with pytest.raises(ValueError, match="too large"):
        tree.fit(np.tile(X, 4), REWARDS)
    assert tree.predict(X).equals(before)


@pytest.mark.parametrize("size", range(1, MAX_SET_LEVELS + 1))
def test_every_set_of_a_few_levels_is_tried(size):
    orderings = orderings_of_levels(np.arange(size), np.zeros((size, 2), int))
    heads = {frozenset(ordering[:cut]) for ordering in orderings for cut in range(1, size)}
    assert len({min(h, frozenset(range(size)) - h, key=min) for h in heads}) == 2 ** (size - 1) - 1


def test_many_levels_are_split_by_their_advantage_and_the_tree_says_so():
    site = np.arange(400) % 40
    X, helps = pd.DataFrame({"site": [f"s{k}" for k in site]}), site % 3 == 0
    tree = gi.PolicyTree().fit(X, helps - 0.5)
    assert ((tree.predict(X) == "treated") == helps).all() and "Only some sets" in str(tree)


@pytest.fixture(scope="module")
def clinic():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 80, 600).astype(float),
            r"site $\x$": rng.choice(["<north>", "south", "west"], 600),
            "smoker": rng.random(600) < 0.5,
        }
    )
    X.loc[:29, "age"] = np.nan
    young, south = X["age"] <= 54, X[r"site $\x$"] == "south"
    best = np.select([young & south, young, X["smoker"]], ["pill", "$5 or $10", "none"], "diet")
    return X, pd.get_dummies(best, dtype=float), best


def test_prints_and_draws_in_the_users_words(clinic):
    X, rewards, best = clinic
    tree = gi.PolicyTree().fit(X, rewards)
    assert (tree.predict(X) == best).all()
    assert [line.split("  (n =")[0] for line in str(tree).splitlines()] == [
        "age ≤ 54",
        r"    site $\x$ in {<north>, west} → $5 or $10",
        r"    site $\x$ is south → pill",
        "age > 54 or missing",
        "    smoker is False → diet",
        "    smoker is True → none",
    ]
    assert tree.leaves()["rule"].iloc[-1] == "(age > 54 or missing) and smoker is True"
    assert "&lt;north&gt;" in tree._repr_mimebundle_()["text/html"]
    ax = tree.plot()
    ax.figure.canvas.draw()
    assert any(text.get_text().startswith(r"\$5 or \$10") for text in ax.texts)
    plt.close(ax.figure)


def test_is_saved_with_its_words_and_its_memory_of_the_training_rows(clinic, tmp_path):
    X, rewards, _ = clinic
    tree = gi.PolicyTree().fit(X, rewards)
    tree.save(tmp_path / "tree")
    loaded = gi.load(tmp_path / "tree")
    assert str(loaded) == str(tree) and loaded.predict(X).equals(tree.predict(X))
    with pytest.raises(ValueError, match="learned from 600"):
        gi.policy_value(rewards, loaded, X)


def test_a_split_that_gains_nothing_is_left_out():
    X = pd.DataFrame({"noise": np.arange(40) % 7, "day": pd.date_range("2024-03-01", periods=40)})
    assert str(gi.PolicyTree(3).fit(X, np.ones(40))) == "everyone → treated  (n = 40)"
    assert len(gi.PolicyTree(min_samples_leaf=50).fit(X, np.arange(40) - 9.5).leaves()) == 1
    tree = gi.PolicyTree(3).fit(X, np.arange(40) - 9.5)
    assert tree.leaves()["rule"].tolist() == ["day ≤ 2024-03-10", "day > 2024-03-10"]


def test_a_gap_that_training_never_saw_joins_the_larger_side():
    tree = gi.PolicyTree(1).fit(np.arange(10.0)[:, None], np.arange(10) - 2.5)
    assert tree.predict([[np.nan], [0]]).tolist() == ["treated", "control"]


def test_costs_are_subtracted_and_the_control_is_free():
    X = pd.DataFrame({"need": np.arange(9)})
    scores = pd.DataFrame({"pill": X["need"], "surgery": 2 * X["need"]})
    tree = gi.PolicyTree().fit(X, scores, cost={"surgery": 8, "pill": 2.5}, control="wait")
    assert tree.predict(X).tolist() == ["wait"] * 3 + ["pill"] * 3 + ["surgery"] * 3


@pytest.mark.parametrize(
    "settings, change, message",
    [
        ({"max_depth": 4}, {}, "1, 2 or 3"),
        ({"max_depth": 3}, {"X": np.tile(X, 4)}, "too large to finish.*Lower max_depth"),
        ({"min_samples_leaf": 0}, {}, "min_samples_leaf"),
        ({}, {"rewards": REWARDS[:, :1]}, "one action.*control="),
        ({}, {"rewards": REWARDS[1:]}, "same number of rows"),
        ({}, {"rewards": np.where(REWARDS > 3, np.nan, REWARDS)}, "rewards.*missing"),
        ({}, {"cost": [1, -1, 1]}, "negative"),
        ({}, {"cost": {"a": 1}}, "matched by name"),
    ],
)
def test_bad_input_is_named(settings, change, message):
    with pytest.raises(ValueError, match=message):
        gi.PolicyTree(**settings).fit(**{"X": X, "rewards": REWARDS} | change)

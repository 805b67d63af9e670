from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from graphite.evaluation.metrics import concordance, regret, rmse
from graphite.evaluation.paired import paired_differences


def brute_force(truth, predicted):
    squares, shares, losses = [], [], []
    for ys, fs in zip(truth, predicted, strict=True):
        measured = [(y, f) for y, f in zip(ys, fs, strict=True) if not np.isnan(y)]
        squares += [(y - f) ** 2 for y, f in measured]
        steps = [
            np.heaviside(a[1] - b[1], 0.5) for a, b in permutations(measured, 2) if a[0] > b[0]
        ]
        shares += [np.mean(steps)] if steps else []
        if measured:
            top = max(f for _, f in measured)
            losses.append(max(measured)[0] - np.mean([y for y, f in measured if f == top]))
    return np.sqrt(np.mean(squares)), np.mean(shares), np.mean(losses)


def assert_equal_to_brute_force(seed, shape):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.integers(4, size=(2, *shape)).astype(float)
    truth[rng.random(shape) < 0.3] = np.nan
    truth[0, :2], predicted[-1] = [0, 1], 1
    ours = [metric(truth, predicted) for metric in (rmse, concordance, regret)]
    assert ours == pytest.approx(brute_force(truth, predicted))


@given(st.integers(0, 10_000), st.integers(1, 6), st.integers(2, 7))
def test_metrics_equal_brute_force_with_ties_and_gaps(seed, n_units, n_treatments):
    assert_equal_to_brute_force(seed, (n_units, n_treatments))


def test_metrics_equal_brute_force_with_many_treatments():
    assert_equal_to_brute_force(0, (2, 320))


def test_tables_are_matched_by_label_and_need_every_prediction():
    truth = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]})
    assert rmse(truth, truth.iloc[::-1, ::-1]) == 0
    with pytest.raises(ValueError, match="finite prediction"):
        rmse(truth, truth[["a"]])


def test_paired_differences_equal_scipy_and_never_skip_a_trial():
    scores = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["a", "b"])
    ours, theirs = paired_differences(scores, "a").loc["b"], ttest_rel(scores["b"], scores["a"])
    assert ours.iloc[1:].tolist() == pytest.approx([*theirs.confidence_interval(), theirs.pvalue])
    scores.loc[3, "b"] = np.nan
    with pytest.raises(ValueError, match="b lack some"):
        paired_differences(scores, "a")

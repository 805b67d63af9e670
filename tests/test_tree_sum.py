"""Trees copied out of other libraries predict what those libraries do."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from stochtree import BARTModel

import graphite as gi
from graphite.models.baselines.bart import from_bartpy, from_stochtree
from graphite.models.baselines.boosting import from_boosting

RNG = np.random.default_rng(0)
UNITS, TREATMENTS = RNG.normal(size=(25, 3)), RNG.integers(3, size=(4, 2)).astype(float)
PAIRS = np.hstack([np.repeat(UNITS, 4, axis=0), np.tile(TREATMENTS, (25, 1))])
Y = 5 + PAIRS[:, 0] * PAIRS[:, 3] + PAIRS[:, 4] + RNG.normal(size=100)


def test_stochtree():
    model = BARTModel()
    model.sample(PAIRS, Y, num_gfr=0, num_burnin=30, num_mcmc=5, general_params={"random_seed": 0})
    expected = model.predict(PAIRS, type="mean", terms="y_hat")
    assert from_stochtree(model).predict(UNITS, TREATMENTS).ravel() == pytest.approx(expected)


def test_bartpy():
    bartpy = pytest.importorskip("bartpy2.sklearnmodel")
    model = bartpy.SklearnModel(n_trees=5, n_chains=1, n_burn=20, n_samples=20, n_jobs=1)
    expected = model.fit(PAIRS, Y).predict(PAIRS)
    assert from_bartpy(model).predict(UNITS, TREATMENTS).ravel() == pytest.approx(expected)


def test_bartpy_backend_repeats_with_its_seed():
    pytest.importorskip("bartpy2")
    model = gi.BART(backend="bartpy", n_trees=5, n_draws=20, random_state=0)
    first, second = (model.fit(PAIRS, ["C", "CC"] * 50, Y).predict(PAIRS, "C") for _ in range(2))
    assert first.equals(second) and first["C"].std() > 0


def test_scikit_learn_boosting():
    model = HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=3).fit(PAIRS, Y)
    expected = list(model.staged_predict(PAIRS))[11]
    assert from_boosting(model, 12).predict(UNITS, TREATMENTS).ravel() == pytest.approx(expected)

import subprocess
import sys
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import graphite as gi
from graphite.datasets.screens import Screen, drug_table
from graphite.evaluation.metrics import rmse
from graphite.gp import evidence, kernels
from graphite.gp import process as posterior
from graphite.gp.pairs import Pairs, stand_in
from graphite.models.baselines.simple import DrugMean
from graphite.models.graphgp import fitting, predictive
from graphite.models.graphgp import model as graphgp
from graphite.models.graphgp.model import GraphGP
from graphite.models.graphgp.selection import fit_choices
from graphite.molecules.fingerprints import count_fingerprints, count_pairs
from graphite.molecules.graphs import to_graph
from graphite.molecules.similarity import describe, tanimoto
from graphite.study.protocol import draw_trial, selection_strength
from graphite.study.robustness import preference

DRUGS = drug_table("ccle")["smiles"]
NEW = ["C[Se]C", "CCCCO", "CCCCCO"]


def simulate(n_units, seed=0, n_drugs=24, width=4, noise=1.0):
    """A screen with known expected outcomes."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(n_units, width))).add_prefix("x")
    level, slope = 1.5 * rng.normal(size=n_drugs), 0.5 * rng.normal(size=n_drugs)
    expected = level + np.outer(x["x0"], slope) + np.sin(2 * x[["x1"]].to_numpy())
    expected = pd.DataFrame(expected, columns=DRUGS.index[:n_drugs])
    outcomes = expected + noise * rng.normal(size=expected.shape)
    return Screen(x, outcomes, DRUGS[:n_drugs]), expected


def rows_of(screen, pairs=None):
    pairs = screen.pairs() if pairs is None else pairs
    return screen.covariates.loc[pairs["unit"]].set_axis(pairs.index), pairs.smiles, pairs.outcome


def labelled(graph):
    nx.set_node_attributes(graph, "a", "label")
    return graph


@pytest.fixture(scope="module")
def case():
    screen, expected = simulate(900)
    trial = draw_trial(screen, 1000, eta=100)
    return screen, expected, trial, trial.fit(GraphGP(correct_selection=True))


@pytest.fixture(scope="module")
def small():
    trial = draw_trial(simulate(120, n_drugs=6)[0], 1000)
    return trial, trial.fit(GraphGP())


# Fingerprints and kernels


def test_neighbourhood_counts_of_a_path():
    # Radius 0: four alike. Radii 1 and 2: two ends and two middles each.
    counts = count_fingerprints([to_graph(labelled(nx.path_graph(4)))])
    assert sorted(counts.data) == [2, 2, 2, 2, 4]


def test_pair_counts_of_a_ring():
    # Six nodes with themselves, six pairs at distances 1 and 2, and three opposite pairs.
    counts = count_pairs(to_graph("c1ccccc1"))
    assert sorted(counts[counts > 0]) == [3, 6, 6, 6]


def test_descriptions_ignore_the_order_of_nodes():
    tree = labelled(nx.random_labeled_tree(12, seed=0))
    backwards = nx.Graph()
    backwards.add_nodes_from(reversed(list(tree.nodes(data=True))))
    backwards.add_edges_from(tree.edges)
    first, second = describe([to_graph(tree), to_graph(backwards)]).swapaxes(0, 1)
    np.testing.assert_array_equal(first, second)


def test_tanimoto_is_min_over_max_and_a_valid_kernel():
    others = ["C", "[He]", "[Na+].[Br-]", labelled(nx.star_graph(4))]
    d = describe([to_graph(entry) for entry in [*DRUGS[:6], *others]])
    low, high = (f(d[:, :, None], d[:, None]).sum(axis=3) for f in (np.minimum, np.maximum))
    similarity = tanimoto(d, d)
    np.testing.assert_allclose(similarity, (low / high).mean(axis=0), rtol=1e-6)
    assert np.linalg.eigvalsh(similarity).min() > 0


# The algebra, against dense formulas


def ingredients(seed=0, n_units=12, n_drugs=5, n_pairs=40):
    rng = np.random.default_rng(seed)
    cells = np.arange(n_units) % n_drugs * n_units + np.arange(n_units)
    cells = np.union1d(cells, rng.choice(n_units * n_drugs, n_pairs))
    drug, unit = np.divmod(cells, n_units)
    y, error = rng.normal(size=len(cells)), rng.random(len(cells)) / 10
    pairs = Pairs(unit, drug, y, error, (n_units, n_drugs))
    return rng, pairs, rng.normal(size=(n_units, 3)), np.corrcoef(rng.normal(size=(n_drugs, 9)))


def dense_process(seed, is_exact):
    """A process; and, entry by entry, the prior covariance of W's part and of the units' part."""
    rng, pairs, phi, alike = ingredients(seed)
    level, slopes = (kernels.treatment_kernel(rng.random(3) + 0.1, alike) for _ in range(2))
    load, noise = rng.uniform(0.5, 2, 5), rng.uniform(0.1, 1, len(pairs.y))
    factors, cells = rng.normal(size=(5, 2)), list(zip(pairs.unit, pairs.treatment, strict=True))
    entries = [
        [
            level[t, s] + load[t] * load[s] * slopes[t, s] * phi[u] @ phi[v],
            load[t] * load[s] * factors[t] @ factors[s] * (u == v),
        ]
        for u, t in cells
        for v, s in cells
    ]
    prior = posterior.Covariances(level, slopes, factors, load)
    process = posterior.Process(pairs, phi, prior, noise, is_exact)
    return process, *np.transpose(entries).reshape(2, len(cells), -1)


@given(st.integers(0, 1000), st.booleans(), st.sampled_from([0, 1]))
def test_both_solvers_give_the_textbook_mean(seed, is_exact, dense_share):
    with patch("graphite.gp.pairs.DENSE_SHARE", dense_share):
        process, of_weights, of_units = dense_process(seed, is_exact)
        y, t = process.pairs.y, np.eye(5)[process.pairs.treatment]
        pulls = np.linalg.solve(of_weights + of_units + np.diag(process.noise), y)
        fitted = process.fitted(process.solve(y, tolerance=1e-9))
        np.testing.assert_allclose(fitted, of_weights @ pulls, atol=1e-6)
        own = process.pairs.products(process.unit_effects(y - fitted), process.factors)
        np.testing.assert_allclose(own, of_units @ pulls, atol=1e-6)
        information = t.T @ np.linalg.solve(of_units + np.diag(process.noise), t)
        np.testing.assert_allclose(process.information, information, atol=1e-9)


def test_rehearsals_miss_by_the_textbook_covariance():
    process, prior, of_units = dense_process(0, is_exact=True)
    rng = np.random.default_rng(0)
    values = np.array([process.fitted(process.draw(rng)) for _ in range(8000)])
    textbook = prior - prior @ np.linalg.solve(prior + of_units + np.diag(process.noise), prior)
    scale = np.sqrt(np.outer(np.diag(textbook), np.diag(textbook)))
    np.testing.assert_allclose(values.T @ values / 8000 / scale, textbook / scale, atol=0.06)


def test_on_a_complete_screen_the_quick_draws_are_exact():
    rng, pairs, phi, alike = ingredients(n_pairs=2000)
    phi = np.linalg.qr(phi - phi.mean(axis=0))[0]
    prior = posterior.Covariances(alike, alike + 1, rng.normal(size=(5, 2)), rng.uniform(1, 2, 5))
    both = [posterior.Process(pairs, phi, prior, np.full(60, 0.5), exact) for exact in (0, 1)]
    quick, exact = (np.std([p.draw(rng) for _ in range(4000)], axis=0) for p in both)
    np.testing.assert_allclose(quick, exact, rtol=0.07)


def test_left_out_errors_are_those_of_refitting():
    process, *parts = dense_process(1, is_exact=True)
    kernel, y, expected = sum(parts) + np.diag(process.noise), process.pairs.y, []
    for i, rest in enumerate(~np.eye(len(y), dtype=bool)):
        blend = np.linalg.solve(kernel[rest][:, rest], kernel[rest, i])
        expected.append([y[i] - blend @ y[rest], kernel[i, i] - blend @ kernel[rest, i]])
    np.testing.assert_allclose(process.left_out(y, process.solve(y)), np.transpose(expected))


@given(st.floats(-3, 3), st.sampled_from([-1, 1]))
def test_a_stand_in_gives_the_moments_of_the_truncated_normal(bound, side):
    y, error = stand_in(np.array(bound), np.array(side), np.array(0.5), np.array(2.0))
    ends = sorted([(bound - 0.5) / 2**0.5, side * np.inf])
    expected = stats.truncnorm.stats(*ends, loc=0.5, scale=2**0.5)
    gain = 2 / (2 + error)
    assert [0.5 + gain * (y - 0.5), 2 * (1 - gain)] == pytest.approx(expected)


def test_a_solver_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(posterior, "MAX_ITERATIONS", 1)
    process = dense_process(0, is_exact=False)[0]
    with pytest.warns(ConvergenceWarning):
        process.solve(process.pairs.y)


def test_the_evidence_and_its_gradient():
    rng, pairs, phi, alike = ingredients()
    u, t = np.ix_(pairs.unit, pairs.unit), np.ix_(pairs.treatment, pairs.treatment)

    def log_density(w):
        level = kernels.treatment_kernel([1, *w[:2]], alike)[t]
        products = kernels.treatment_kernel(w[2:5], alike)[t] * (phi * w[7:] @ phi.T)[u]
        kernel = level + products + w[5] * np.eye(12)[u] + np.diag(w[6] + pairs.error)
        return stats.multivariate_normal(cov=kernel).logpdf(pairs.y)

    w = rng.uniform(0.2, 1, 10)
    v = evidence.Variances(np.append(1, w[:2]), w[2:5], w[5], w[6], w[7:])
    value, gradient, _ = evidence.evidence(pairs, phi, alike, v, np.eye(10))
    assert value - len(pairs.y) / 2 * np.log(2 * np.pi) == pytest.approx(log_density(w))
    steps = np.exp(1e-5 * np.eye(10))
    differences = [(log_density(w * step) - log_density(w / step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(gradient, differences, atol=1e-5)


def test_new_treatments_follow_the_priors_conditional(small):
    fitted, graphs = small[1].posterior_, [to_graph(smiles) for smiles in NEW]
    every = np.concatenate([fitted.descriptions, describe(graphs)], axis=1)
    prior = kernels.treatment_kernel(fitted.variances.level, tanimoto(every, every))
    conditional = np.linalg.inv(np.linalg.inv(prior)[-3:, -3:])
    candidates = predictive.Candidates(fitted, graphs)
    np.testing.assert_allclose(candidates.novelty()[0], np.diag(conditional))
    draws = candidates.draw_novelty(np.random.default_rng(0), 40_000)[0]
    np.testing.assert_allclose(np.cov(draws.T), conditional, atol=0.03 * conditional.max())


# Selection


def test_rho_is_recovered_and_the_tilt_removed(case):
    screen, expected, trial, model = case
    assert model.rho_ == pytest.approx(selection_strength(screen.outcomes, 100), rel=0.25)
    plain = trial.fit(GraphGP(correct_selection=False))
    truth = expected.loc[trial.test.outcomes.index]
    corrected, tilted = (np.mean(trial.predict(m) - truth) for m in (model, plain))
    assert plain.rho_ == 0 and tilted > 0.35 and abs(corrected) < 0.15
    rival = trial.fit(DrugMean())
    errors = [rmse(truth, trial.predict(m)) for m in (model, plain, rival)]
    assert errors == sorted(errors)


@pytest.mark.parametrize("rho", [-0.5, 0.0, 0.5])
def test_rho_is_unbiased_when_many_treatments_go_unchosen(rho):
    rng = np.random.default_rng(0)
    level = rng.normal(size=3000)
    counts = rng.poisson(1.5 * np.exp(rho * level))
    found = fit_choices(counts[counts > 0], level[counts > 0], 0 * level[counts > 0])
    assert found.rho == pytest.approx(max(rho, 0), abs=0.05)


@pytest.mark.parametrize("assignment", ["random", "covariates", "popularity"])
def test_the_correction_does_no_harm_without_selection_on_outcomes(assignment):
    errors = []
    for seed in range(1000, 1005):
        screen = simulate(300, seed)[0]
        logits = None if assignment == "random" else preference(screen, assignment, seed + 50)
        trial = draw_trial(screen, seed, eta=0, preference=logits)
        models = [GraphGP(correct_selection=on, n_draws=2) for on in (True, False)]
        errors.append([rmse(trial.test.outcomes, trial.predict(trial.fit(m))) for m in models])
    corrected, plain = np.mean(errors, axis=0)
    assert corrected < 1.02 * plain


@pytest.mark.parametrize("chances", [[0.4, 0.2, 0.2, 0.2], [1 / 7, 2 / 7, 2 / 7, 2 / 7]])
def test_by_default_unequal_randomisation_is_no_bias(chances):
    biases = []
    for seed in range(1000, 1005):
        rng, level = np.random.default_rng(seed), np.array([0, 0.5, 0.5, 0.5])
        X, arm = rng.normal(size=(600, 3)), rng.choice(4, 600, p=chances)
        model = GraphGP(n_draws=2).fit(X, DRUGS.iloc[arm].to_numpy(), rng.normal(level[arm]))
        biases.append(np.mean(model.predict(X, DRUGS[:4]) - level))
    assert abs(np.mean(biases)) < 0.06 and model.rho_ == 0


def test_validation_rows_are_learned_from_like_any_others(small):
    trial, model = small
    pooled = GraphGP().fit(*map(pd.concat, zip(trial.train, trial.validation, strict=True)))
    pd.testing.assert_frame_equal(trial.predict(model), trial.predict(pooled))


# Uncertainty


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover(case, level):
    test, model = case[2].test, case[3]
    low, high = model.predict_interval(test.covariates, test.smiles, level)
    covered = np.mean((low < test.outcomes) & (test.outcomes < high))
    assert covered == pytest.approx(level, abs=0.04)


def test_intervals_follow_skewed_noise():
    screen, expected = simulate(700, n_drugs=3)
    skewed = expected + 3 * np.random.default_rng(1).exponential(size=expected.shape)
    trial = draw_trial(screen._replace(outcomes=skewed), 1000, eta=0)
    model = trial.fit(GraphGP())
    low, high = model.predict_interval(trial.test.covariates, trial.test.smiles)
    mean = trial.predict(model)
    assert np.mean(high - mean) > 1.3 * np.mean(mean - low)


def test_standard_deviations_match_errors_and_grow_for_new_molecules(case):
    test, model = case[2].test, case[3]
    mean, sd = model.predict(test.covariates, test.smiles, return_std=True)
    pd.testing.assert_frame_equal(mean, case[2].predict(model))
    assert np.std(((test.outcomes - mean) / sd).to_numpy()) == pytest.approx(1, abs=0.1)
    assert np.mean(model.predict(test.covariates, NEW, return_std=True)[1]) > 1.3 * np.mean(sd)


def test_probability_best_is_calibrated(case):
    test, model = case[2].test, case[3]
    chance = model.probability_best(test.covariates, test.smiles)
    np.testing.assert_allclose(chance.sum(axis=1), 1)
    won = test.outcomes.eq(test.outcomes.max(axis=1), axis=0).to_numpy()
    for low, high in [(0, 0.05), (0.05, 0.25), (0.25, 1)]:
        group = (low <= chance.to_numpy()) & (chance.to_numpy() < high)
        expected = chance.to_numpy()[group].sum()
        assert abs(won[group].sum() - expected) < 3 * np.sqrt(expected)


def test_two_names_of_one_molecule_share_its_probability(small):
    X, model = small[0].test.covariates, small[1]
    once = model.probability_best(X, {"a": "CCO", "c": DRUGS.iloc[0]})
    twice = model.probability_best(X, {"a": "CCO", "b": "OCC", "c": DRUGS.iloc[0]})
    np.testing.assert_allclose(twice[["a", "b"]].sum(axis=1), once["a"])


# Kinds of data


def test_structure_predicts_for_unseen_graphs():
    graphs = [labelled(make(n)) for make in (nx.cycle_graph, nx.star_graph) for n in range(5, 10)]
    rng, value = np.random.default_rng(0), np.repeat([2.0, -2.0], 5)
    given_to = rng.choice([0, 1, 3, 4, 5, 6, 8, 9], 120)
    data = rng.normal(size=(120, 2)), [graphs[i] for i in given_to], rng.normal(value[given_to])
    ring, star = GraphGP().fit(*data).predict(data[0], [graphs[2], graphs[7]]).mean()
    assert ring > 1 and star < -1
    blind = GraphGP(structure=False).fit(*data).predict(data[0], [graphs[2], graphs[7]])
    np.testing.assert_allclose(blind[0], blind[1], atol=1e-3)


def test_without_products_every_unit_has_the_same_effect(small):
    trial, model = small
    arguments = trial.test.covariates, *DRUGS[:2]
    assert trial.fit(GraphGP(products=False)).effect(*arguments).std() < 1e-3
    assert model.effect(*arguments).std() > 0.05


@pytest.mark.parametrize("switch", ["use_counts", "drug_scales", "heavy_tails"])
def test_each_switch_changes_the_fit_a_little(case, switch):
    trial, model = case[2:]
    other = trial.fit(GraphGP(**{switch: False}, correct_selection=True, n_draws=2))
    assert 1e-3 < rmse(trial.predict(model), trial.predict(other)) < 0.2


def test_a_complete_screen_needs_no_correction():
    screen, expected = simulate(200, n_drugs=16)
    pairs = screen.pairs().query("unit < 150")
    model = GraphGP(correct_selection=True).fit(*rows_of(screen, pairs))
    assert len(pairs) > fitting.EXACT_PAIRS and model.rho_ == 0
    assert model.variances_[["unit", "noise"]].sum() == pytest.approx(1, rel=0.15)
    assert rmse(expected[150:], model.predict(screen.covariates[150:], screen.smiles)) < 0.3


def test_nearly_noiseless_outcomes_are_fitted_closely_and_still_covered():
    screen, expected = simulate(700, n_drugs=8, noise=0.01)
    trial = draw_trial(screen, 1000, eta=0)
    model, test = trial.fit(GraphGP()), trial.test
    assert rmse(expected.loc[test.outcomes.index], trial.predict(model)) < 0.03
    low, high = model.predict_interval(test.covariates, test.smiles)
    assert 0.8 < np.mean((low < test.outcomes) & (test.outcomes < high)) < 0.97


def test_a_units_other_rows_inform_its_missing_ones():
    screen, expected = simulate(60, n_drugs=12, width=50, noise=0.3)
    hidden = np.random.default_rng(1).normal(0, 2, (60, 1))
    screen = screen._replace(outcomes=screen.outcomes + hidden)
    model = GraphGP().fit(*rows_of(screen, screen.pairs().sample(frac=0.6, random_state=0)))
    mean, sd = model.predict(screen.covariates, screen.smiles, return_std=True)
    assert rmse(expected + hidden, mean) < 0.7
    strangers = simulate(60, seed=5, width=50)[0].covariates
    assert np.mean(model.predict(strangers, screen.smiles, return_std=True)[1]) > 2 * np.mean(sd)


def test_categories_with_many_repeats_give_their_cell_means():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"kind": rng.choice(list("abc"), 6000), "drug": rng.choice(DRUGS[:4], 6000)}
    )
    table["y"] = rng.normal(rng.normal(size=12)[table.groupby(["kind", "drug"]).ngroup()], 2)
    cells = table.pivot_table("y", "kind", "drug")
    model = GraphGP().fit(table[["kind"]], table["drug"], table["y"])
    mean, sd = model.predict(cells.index.to_frame(), cells.columns, return_std=True)
    np.testing.assert_allclose(mean, cells, atol=0.1)
    np.testing.assert_allclose(sd, 2, rtol=0.05)


def test_copies_and_the_order_of_rows_change_nothing(small):
    trial = small[0]
    order = np.random.default_rng(0).permutation(3 * len(trial.train.y)) % len(trial.train.y)
    model, other = (
        GraphGP().fit(*trial.train),
        GraphGP().fit(*(part.iloc[order] for part in trial.train)),
    )
    np.testing.assert_allclose(trial.predict(other), trial.predict(model), atol=1e-3)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_results_scale_with_the_outcome(small, scale):
    X, treatments, y = small[0].train
    model, scaled = (GraphGP(correct_selection=True).fit(X, treatments, c * y) for c in (1, scale))
    ours, theirs = (np.array(m.predict(X, NEW, return_std=True)) for m in (scaled, model))
    np.testing.assert_allclose(ours / scale, theirs, atol=1e-3)
    assert scaled.rho_ * scale == pytest.approx(model.rho_, rel=1e-2)


@pytest.mark.parametrize("width", [1, 60])
@pytest.mark.parametrize(("n", "n_drugs"), [(1, 1), (2, 2), (5, 5), (30, 1), (30, 5)])
@pytest.mark.parametrize("constant", ["nothing", "X", "y"])
def test_degenerate_data_give_finite_answers(width, n, n_drugs, constant, recwarn):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, width)) * (constant != "X"), rng.normal(size=n) * (constant != "y")
    model = GraphGP(n_draws=4).fit(X, np.resize(DRUGS[:n_drugs], n), y)
    low, high = model.predict_interval(rng.normal(size=(3, width)), [DRUGS.iloc[0], "C"])
    assert (low < high).all(axis=None) and np.abs([low, high]).max() < 30
    assert not recwarn.list


# As a library


def test_pieces_do_not_change_predictions(small, monkeypatch):
    X, model, candidates = small[0].train.X[:7], small[1], [*DRUGS[:4], *NEW]
    whole = *model.predict(X, candidates, return_std=True), model.probability_best(X, candidates)
    monkeypatch.setattr(predictive, "CHUNK_VALUES", 200)
    chances = model.probability_best(X, candidates)
    monkeypatch.setattr(predictive, "CHUNK_GRAPHS", 2)
    pieces = *model.predict(X, candidates, return_std=True), chances
    np.testing.assert_allclose(pieces, whole, atol=1e-5)


def test_a_saved_model_predicts_the_same_in_a_new_process(small, tmp_path):
    X, model = small[0].train.X[:5].to_numpy(), small[1]
    model.save(tmp_path / "model")
    np.save(tmp_path / "X.npy", X)
    script = (
        "import sys, graphite as gi, numpy as np\n"
        f"found = gi.load('model').predict_interval(np.load('X.npy'), {NEW})\n"
        "np.save('found.npy', found); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = model.predict_interval(X, NEW)
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), expected)
    loaded = gi.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.probability_best(X, NEW), model.probability_best(X, NEW))


def test_bad_use_is_refused(small):
    trial, model = small
    for method in ["predict", "predict_interval", "probability_best"]:
        with pytest.raises(NotFittedError):
            getattr(clone(model), method)(trial.test.covariates, NEW)
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        model.predict_interval(trial.test.covariates, NEW, level=90)
    with pytest.raises(ValueError, match="n_draws"):
        trial.fit(GraphGP(n_draws=0))


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (fitting, "MAX_PAIRS"),
        (fitting, "MAX_TRAINING_TREATMENTS"),
        (fitting, "MAX_DRAWN_VALUES"),
        (graphgp, "MAX_CONTESTANTS"),
        (graphgp, "MAX_CONTEST_PAIRS"),
        (kernels, "MAX_FEATURE_VALUES"),
    ],
)
def test_sizes_past_a_limit_are_refused(small, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(ValueError, match="past the limit of 2"):
        small[0].fit(GraphGP()).probability_best(small[0].test.covariates, NEW)


# The robustness study


def test_preferences_depend_on_what_they_are_named_for():
    screen = simulate(50, width=8)[0]
    other = screen._replace(outcomes=-screen.outcomes)
    for assignment, varies_by_unit in [("covariates", True), ("popularity", False)]:
        logits = preference(screen, assignment, 1000)
        pd.testing.assert_frame_equal(logits, preference(other, assignment, 1000))
        assert not logits.equals(preference(screen, assignment, 1001))
        assert (logits.nunique() > 1).all() == varies_by_unit
    reputation = preference(screen, "reputation", 1000)
    assert (reputation.nunique() == 1).all()
    assert reputation.iloc[0].corr(screen.outcomes.mean()) == pytest.approx(1)
    with pytest.raises(ValueError, match="assignment must be one of"):
        preference(screen, "price", 1000)


def test_the_floor_is_kernel_ridge_per_drug_tuned_on_validation_units(stage):
    floor = stage("floor")
    screen = simulate(60, n_drugs=3)[0]
    gaps = np.random.default_rng(0).random(screen.outcomes.shape) < 0.15
    screen = screen._replace(outcomes=screen.outcomes.mask(gaps))
    trial = draw_trial(screen, 1000)
    train, validation = trial.train.X.index, trial.validation.X.index
    x = (screen.covariates - trial.train.X.mean()) / trial.train.X.std()
    _, spread, axes = np.linalg.svd(x.loc[train], full_matrices=False)

    def ridge(y, power, penalty):
        z = x @ axes.T / spread * np.sqrt(spread**power / np.sum(spread**power) * len(train))
        y = y[train].dropna()
        gram = z.loc[y.index].T @ z.loc[y.index] + penalty * np.eye(len(spread))
        return y.mean() + z @ np.linalg.solve(gram, z.loc[y.index].T @ (y - y.mean()))

    fits = [
        screen.outcomes.apply(ridge, args=(p, c))
        for p in floor.SPECTRUM_POWERS
        for c in floor.PENALTIES
    ]
    best = min(fits, key=lambda fit: rmse(screen.outcomes.loc[validation], fit))
    np.testing.assert_allclose(
        floor.all_pairs_floor(screen, trial), best.loc[trial.test.outcomes.index]
    )

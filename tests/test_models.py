import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from torch_geometric.data import Data

import graphite as gi
from graphite.evaluation.metrics import rmse
from graphite.models.base import OutcomeModel
from graphite.models.networks.penalties import nhsic
from graphite.study.protocol import draw_trial

NETWORKS = ["TreatmentEmbedding", "TARNet", "CFR", "GNN", "GNNMMD", "GraphITE", "SIN"]


@pytest.fixture(scope="module")
def trial():
    screen, preference = gi.datasets.simulate_screen(600, confounding=1, random_state=1000)
    return draw_trial(screen, 1000, preference=preference)


def quick(name, **settings):
    model = getattr(gi, name)()
    wanted = {"random_state": 0, "lambdas": [0.01, 1], "max_epochs": 60} | settings
    return model.set_params(**{k: v for k, v in wanted.items() if k in model.get_params()})


def within_units(table):
    return table.sub(table.mean(axis=1), axis=0)


@pytest.mark.parametrize("name", [*NETWORKS, "BART", "BoostedTrees", "GANITE"])
def test_model_learns_known_outcomes(trial, name):
    truth, predicted = trial.test.outcomes, trial.predict(trial.fit(quick(name)))
    assert rmse(truth, predicted) < 0.65 * rmse(truth, trial.predict(trial.fit(gi.Mean())))


def test_graphite_recovers_who_benefits_and_predicts_unseen_drugs():
    screen, preference = gi.datasets.simulate_screen(1000, confounding=1, random_state=1000)
    trial = draw_trial(screen, 1000, preference=preference, zero_shot=True)
    model, X = trial.fit(quick("GraphITE")), trial.test.covariates
    effect = model.effect(X, screen.smiles["C3-Cl"], screen.smiles["C3-O"])
    assert np.corrcoef(effect, X["marker"])[0, 1] > 0.9
    truth = within_units(trial.test.outcomes)
    assert rmse(truth, within_units(trial.predict(model))) < 0.8 * rmse(truth, 0 * truth)


@pytest.mark.parametrize("name", ["GraphITE", "CFR"])
def test_a_stacked_member_equals_the_same_lambda_trained_alone(trial, name):
    settings = {"max_epochs": 12, "patience": 1, "learning_rate": 0.01}
    stacked = trial.fit(quick(name, lambdas=[0.01, 1, 1000], **settings))
    assert stacked.history_.count().nunique() > 1, (
        "members should leave the stack at different times"
    )
    for strength, table in stacked.predict_by_lambda(
        trial.test.covariates, trial.test.smiles
    ).items():
        alone = trial.predict(trial.fit(quick(name, lambdas=strength, **settings)))
        pd.testing.assert_frame_equal(table, alone, atol=0.02, rtol=0)


def test_lambda_and_epoch_are_the_best_on_the_validation_rows(trial):
    model = trial.fit(quick("GraphITE", lambdas=[0.1, 1000], max_epochs=15))
    X, treatments, y = trial.validation
    errors = {
        strength: np.sqrt(np.mean((np.diag(table) - y) ** 2))
        for strength, table in model.predict_by_lambda(X, treatments).items()
    }
    assert errors == pytest.approx(model.history_.min().to_dict(), rel=1e-4)
    assert model.lambda_ == min(errors, key=errors.get)


@pytest.mark.parametrize("name", ["GraphITE", "CFR"])
def test_a_summed_loss_is_a_mean_loss_with_a_weaker_penalty(trial, name):
    def predictions(loss, strength):
        settings = {"batch_size": 120, "max_epochs": 3, "weight_decay": 0, "standardise": []}
        return trial.predict(trial.fit(quick(name, loss=loss, lambdas=strength, **settings)))

    summed = predictions("sum", 1200)
    assert rmse(summed, predictions("mean", 10)) < 0.05 * rmse(summed, predictions("mean", 1200))


def test_unstandardised_networks_see_the_values_as_they_are(trial):
    X, treatments, y = trial.train
    model = quick("GNN", standardise=[], max_epochs=1, learning_rate=1e-9)
    model.fit(X, treatments, y + 1000)
    assert model.predict(X, treatments[:1]).abs().max(axis=None) < 10
    # Eq. 2 adds up a softmax for each atom, and φ starts with no offsets.
    phi, psi = model.represent(0 * X, ["c1ccccc1CCl"])
    assert psi.sum() == pytest.approx(8) and np.abs(phi).max() < 1e-6


@pytest.mark.parametrize(("name", "width"), [("GraphITE", 16), ("SIN", 32), ("CFR", 5)])
def test_networks_of_other_widths_learn_and_save(trial, name, width, tmp_path):
    model = trial.fit(quick(name, width=width, lambdas=0.1, learning_rate=0.01, max_epochs=30))
    model.save(tmp_path / "model")
    predicted, truth = trial.predict(gi.load(tmp_path / "model")), trial.test.outcomes
    assert width in {array.shape[-1] for array in model.weights_.values()}
    assert rmse(truth, predicted) < 0.7 * rmse(truth, trial.predict(trial.fit(gi.Mean())))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"width": 20}, r"widths \[16, 32, 64, 128\].*pretrained=False"),
        ({"width": 0}, "width must be positive"),
        ({"loss": "huber"}, "'mean' or 'sum'"),
        ({"standardise": "psi"}, "must list some of"),
    ],
)
def test_a_setting_that_cannot_work_is_named(trial, setting, message):
    with pytest.raises(ValueError, match=message):
        trial.fit(gi.GNN(**setting))


def test_the_penalty_lowers_dependence(trial):
    def dependence(strength):
        model = trial.fit(quick("GraphITE", lambdas=strength, max_epochs=30))
        return nhsic(*map(torch.tensor, model.represent(*trial.train[:2])))

    assert dependence(10) < 0.5 * dependence(0)


@pytest.mark.parametrize("rows_per_unit", [1, 3])
def test_ols_equals_scikit_learn(trial, rows_per_unit):
    X = pd.concat([trial.train.X] * rows_per_unit, ignore_index=True)
    rng = np.random.default_rng(0)
    drugs, y = rng.choice(["C", "CC", "CO"], len(X)), rng.normal(size=len(X))
    design = np.hstack([X, pd.get_dummies(drugs)])
    expected = LinearRegression().fit(design, y).predict(design)
    predicted = gi.OLS().fit(X, drugs, y).predict(X, ["C", "CC", "CO"])
    assert predicted.to_numpy()[
        np.arange(len(X)), predicted.columns.get_indexer(drugs)
    ] == pytest.approx(expected)


def test_unscaled_ols_is_the_shortest_fit_in_the_covariates_own_units():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, 30)) * np.arange(1, 31), rng.normal(size=10)
    predicted = gi.OLS(scale_covariates=False).fit(X[:10], ["C"] * 10, y).predict(X[10:], ["C"])
    assert predicted["C"].to_numpy() == pytest.approx(
        LinearRegression().fit(X[:10], y).predict(X[10:])
    )


def test_drug_mean_shrinks_towards_the_mean_of_means():
    model = gi.DrugMean(prior_rows=1)
    model.fit(np.zeros((4, 1)), ["C", "C", "C", "CC"], [7, 8, 9, 0], catalogue=["CO"])
    assert model.predict([[0]], ["C", "CC", "CO"]).iloc[0].tolist() == pytest.approx([7, 2, 4])


def labelled_path(labels):
    graph = nx.path_graph(len(labels))
    nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    return graph


def geometric_path(labels):
    edges = torch.tensor(list(nx.path_graph(len(labels)).to_directed().edges)).T
    return Data(x=torch.tensor([ord(label) for label in labels]), edge_index=edges)


@pytest.mark.parametrize("build", [labelled_path, geometric_path, Chem.MolFromSmiles])
def test_treatments_may_be_any_labelled_graph(build):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(["C", "S"], 5)) for _ in range(300)]
    X, y = rng.normal(size=(300, 2)), [word.count("S") for word in words]
    model = quick("GNN").fit(X, [build(word) for word in words], y)
    assert model.effect(X, build("SSCSS"), build("CCSCC")).mean() == pytest.approx(3, abs=0.6)


class Spy(OutcomeModel):
    needs_validation, random_state = True, 0

    def _fit(self, train, validation):
        self.sides_ = [
            set(np.round(rows.y * self.y_scale_ + self.y_mean_)) for rows in (train, validation)
        ]


@pytest.mark.parametrize("by", ["covariates", "groups"])
def test_validation_keeps_a_unit_together(by):
    unit = np.repeat(np.arange(40), 5)
    X = unit[:, None] if by == "covariates" else np.arange(200)[:, None]
    train, validation = (
        Spy().fit(X, ["C"] * 200, unit, groups=unit if by == "groups" else None).sides_
    )
    assert (len(train), len(validation)) == (34, 6) and not train & validation


@pytest.mark.parametrize("name", [*NETWORKS, "GANITE", "BART", "BoostedTrees", "GraphGP"])
def test_scikit_learn_habits(trial, name):
    model = quick(name, max_epochs=2, gan_epochs=2, n_draws=20, max_trees=5)
    with pytest.raises(NotFittedError):
        trial.predict(model)
    first = trial.predict(trial.fit(model))
    assert list(model.feature_names_in_) == list(trial.train.X.columns)
    assert clone(model).get_params() == model.get_params()
    pd.testing.assert_frame_equal(first, trial.predict(trial.fit(clone(model))), check_exact=True)


def test_fitting_leaves_global_seeds_alone(trial):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    trial.predict(trial.fit(quick("GraphITE", max_epochs=1)))
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", [*NETWORKS, "GANITE"])
def test_a_gpu_gives_the_cpu_answer(trial, name):
    brief = {"max_epochs": 3, "gan_epochs": 3}
    fits = [trial.fit(quick(name, device=device, **brief)) for device in ["cpu", "cuda"]]
    pd.testing.assert_frame_equal(*map(trial.predict, fits), atol=0.02, rtol=0)


def test_without_a_gpu_a_network_from_one_predicts_but_cannot_train(trial, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    model = trial.fit(quick("GraphITE", max_epochs=3))
    expected = trial.predict(model)
    model.set_params(device="cuda").save(tmp_path / "model")
    assert trial.predict(gi.load(tmp_path / "model")).equals(expected)
    with pytest.raises(ValueError, match="finds no GPU"):
        trial.fit(model)

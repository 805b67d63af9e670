import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import graphite as gi
from graphite.datasets import Screen
from graphite.study import protocol
from graphite.study.experiments import build_models, settings_of, small_screen
from graphite.study.protocol import draw_trial, split_molecules
from graphite.study.scoring import fit_on_one_thread, popularity_fifths

MODELS = [
    "Mean",
    "DrugMean",
    "OLS",
    "BART",
    "TreatmentEmbedding",
    "TARNet",
    "CFR",
    "GANITE",
    "GNN",
    "GNNMMD",
    "GraphITE",
]


@pytest.fixture(scope="module")
def screen():
    return small_screen(100, 20)


def test_units_are_split_80_10_10_alike_in_every_setting(screen):
    trial, other = draw_trial(screen, 0), draw_trial(screen, 0, eta=0, drug_share=0.6)
    sides = [trial.train.X.index, trial.validation.X.index, trial.test.covariates.index]
    assert list(map(len, sides)) == [80, 10, 10]
    assert sorted(np.concatenate(sides)) == sorted(screen.outcomes.index)
    assert other.test.covariates.index.equals(sides[2]) and len(other.test.smiles) == 12
    assert set(other.train.treatments) <= set(other.test.smiles)


def test_draws_follow_the_softmax_and_skip_unmeasured_pairs():
    outcomes = pd.DataFrame([[0.0, 1.0, np.nan, 3.0]] * 20_000, columns=list("abcd"))
    smiles = pd.Series(["C", "CC", "CCC", "CO"], outcomes.columns)
    train = draw_trial(Screen(outcomes[["a"]], outcomes, smiles), 0, eta=40).train
    expected = softmax(0.4 / np.std([0, 1, 3]) * np.array([0, 1, 3]))
    assert train.treatments.value_counts(normalize=True).sort_index().tolist() == pytest.approx(
        expected, abs=0.012
    )
    assert train.y.equals(train.treatments.map({"C": 0.0, "CC": 1.0, "CO": 3.0}))


def test_a_molecule_under_two_ids_stays_on_one_side():
    chains = ["C" * n + "O" for n in range(1, 21)]
    smiles = pd.Series(chains + [chain[::-1] + ".Cl" for chain in chains])
    for seed in range(10):
        sides = split_molecules(smiles, np.random.default_rng(seed))
        assert [len(side) for side in sides] == [28, 6, 6]
        assert [len(set(side % 20)) for side in sides] == [14, 3, 3]


def test_zero_shot_drugs_are_never_drawn_for_training(screen):
    train, validation, test = draw_trial(screen, 0, zero_shot=True)
    assert not set(train.treatments) & {*validation.treatments, *test.smiles}
    assert not set(validation.treatments) & set(test.smiles)


@pytest.mark.parametrize("name", [*MODELS, "SIN", "BoostedTrees", "GraphGP"])
def test_scrambling_counterfactual_outcomes_changes_no_model(screen, name):
    preference = protocol.selection_strength(screen.outcomes, 40) * screen.outcomes
    trial = draw_trial(screen, 0, preference=preference)
    noise = np.random.default_rng(0).normal(50, 20, screen.outcomes.shape)
    drawn = pd.concat([trial.train.treatments, trial.validation.treatments])
    factual = drawn.reindex(screen.outcomes.index).to_numpy()[:, None] == screen.smiles.to_numpy()
    scrambled = screen._replace(outcomes=screen.outcomes + noise * ~factual)
    other = draw_trial(scrambled, 0, preference=preference)  # the same draws
    assert (other.test.outcomes - trial.test.outcomes).abs().mean(axis=None) > 20

    model = getattr(gi, name)()
    small = {"max_epochs": 3, "gan_epochs": 2, "n_draws": 20, "max_trees": 5}
    model.set_params(**{key: small[key] for key in small.keys() & model.get_params().keys()})
    assert trial.predict(fit_on_one_thread(trial, model, 0)).equals(
        other.predict(fit_on_one_thread(other, model, 0))
    )


def test_fifths_run_from_the_most_drawn_drugs_to_the_least(screen):
    trial = draw_trial(screen, 0)
    draws = screen.smiles.map(trial.train.treatments.value_counts()).fillna(0)
    fifths = [draws[drugs] for drugs in popularity_fifths(trial, 0).values()]
    assert [len(fifth) for fifth in fifths] == [4] * 5
    assert all(a.min() >= b.max() for a, b in zip(fifths, fifths[1:], strict=False))


def test_the_papers_setting_is_one_task_in_every_experiment():
    (table2,), (_, bias) = settings_of({}), settings_of({"eta": [0, 40]})
    assert list(table2.items()) == list(bias.items())


def test_changes_reach_only_the_models_that_have_those_settings():
    methods = {"a": {"model": "GNN", "patience": 2}, "b": {"model": "Mean"}}
    models = build_models(methods, {"max_epochs": 7})
    assert (models["a"].patience, models["a"].max_epochs, models["b"].get_params()) == (2, 7, {})

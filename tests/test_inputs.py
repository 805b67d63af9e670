"""Awkward molecules, tables and model files, given to every model of many treatments."""

import json
import pickle
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from rdkit import Chem
from safetensors.numpy import save_file
from sklearn.exceptions import NotFittedError

import graphite as gi
from graphite.core.inputs import binary, check_rows, cluster_codes
from graphite.molecules.graphs import to_graph
from graphite.study.protocol import split_molecules

WITH_STRUCTURE = ["GraphGP", "GraphITE", "GNN", "GNNMMD", "SIN", "BoostedTrees"]
WITHOUT_STRUCTURE = ["DrugMean", "OLS", "BART", "TreatmentEmbedding", "TARNet", "CFR", "GANITE"]
WITHOUT_STRUCTURE += ["DrugRidge", "DrugForest"]
every_model = pytest.mark.parametrize("name", ["Mean", *WITH_STRUCTURE, *WITHOUT_STRUCTURE])
QUICK = {
    "max_epochs": 2,
    "gan_epochs": 2,
    "lambdas": 0.1,
    "n_draws": 20,
    "n_trees": 5,
    "n_estimators": 5,
    "max_trees": 10,
    "progress": False,
    "random_state": 0,
}
PLATINS = ["N.N.Cl[Pt]Cl", "N.N.Br[Pt]Br"]
DRUGS = ["C", "[Na+].[Br-]", "CCO", "c1ccccc1O", "CN(C)CCO", *PLATINS]

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {"age": rng.normal(size=56), "dose": rng.normal(size=56), "site": rng.choice(["a", "b"], 56)},
    index=[f"u{i}" for i in range(56)],
).assign(constant=0.1)
GIVEN = pd.Series(DRUGS * 8, X.index)
Y = X["age"] + 2 * (X["site"] == "a") + np.arange(56) % 7 + 0.1 * rng.normal(size=56)


def new(name):
    model = getattr(gi, name)()
    return model.set_params(**{key: QUICK[key] for key in model.get_params() if key in QUICK})


@cache
def fitted(name):
    return new(name).fit(X, GIVEN, Y)


@cache
def predicted(name):
    return fitted(name).predict(X, DRUGS)


@every_model
def test_molecules_without_bonds_fit_and_predict(name):
    bare = ["C", "[Na+].[Br-]"]
    assert np.isfinite(new(name).fit(X, bare * 28, Y).predict(X, bare)).all(axis=None)


@every_model
def test_spellings_and_salts_of_a_molecule_are_one_treatment(name):
    spelt = ["[CH4]", "[Br-].[Na+]", " OCC ", "OC1=CC=CC=C1", "CN(C)CCO.Cl", *PLATINS]
    assert_allclose(fitted(name).predict(X, spelt), predicted(name))
    assert_allclose(new(name).fit(X, DRUGS * 4 + spelt * 4, Y).predict(X, DRUGS), predicted(name))


@pytest.mark.parametrize(
    ("entry", "parent"),
    [
        ("CN(C)CCO.OC(=O)/C=C\\C(=O)O", "CN(C)CCO"),
        ("C[NH+](C)CCO.Cc1ccc(cc1)S(=O)(=O)[O-]", "CN(C)CCO"),
        ("CN(C)CCO.OC(=O)[C@H](O)[C@@H](O)C(=O)O.O", "CN(C)CCO"),
        ("[Na+].[O-]C(=O)c1ccccc1O", "OC(=O)c1ccccc1O"),
        ("[Na]OC(=O)c1ccccc1O", "OC(=O)c1ccccc1O"),
        ("CC(=O)[O-].CC(=O)[O-].[Ca+2]", "CC(=O)O"),
        ("[CH3:1]CO", "CCO"),
        (Chem.AddHs(Chem.MolFromSmiles("OCC")), "CCO"),
    ],
)
def test_a_salt_is_its_parent_whichever_part_is_larger(entry, parent):
    assert to_graph(entry).key == Chem.CanonSmiles(parent)


@pytest.mark.parametrize(
    "entry",
    [
        "Br.Br.N.N.[Pt]",
        "CC(=O)Oc1ccccc1C(=O)O.CC(=O)Nc1ccc(O)cc1",
        "Cn1cnc2c1c(=O)n(C)c(=O)n2C.OC(=O)c1ccccc1O",
        "O=[As]O[As]=O.CC(=O)Nc1ccc(O)cc1",
        "[Li+].[Li+].[O-]C([O-])=O",
        "[Li+].CC(=O)[O-]",
    ],
)
def test_complexes_minerals_and_mixtures_stay_whole(entry):
    assert to_graph(entry).key == Chem.CanonSmiles(entry)


@pytest.mark.parametrize("name", WITH_STRUCTURE + WITHOUT_STRUCTURE)
def test_a_metals_ligands_make_two_treatments(name):
    assert len(fitted(name).treatments_) == len(DRUGS)
    if name not in ("BART", "BoostedTrees"):  # a few small trees need not split on this
        assert not np.allclose(*predicted(name)[PLATINS].to_numpy().T, rtol=0, atol=1e-9)


@every_model
def test_every_bad_molecule_is_listed_with_its_row(name):
    bad = {"u1": "CN(C)(C)C", "u2": "", "u3": np.nan, "u4": "aspirin", "u5": "CCO\nC", "u6": "C CO"}
    given = GIVEN.copy()
    given[list(bad)] = list(bad.values())
    for call in [lambda: new(name).fit(X, given, Y), lambda: fitted(name).predict(X, given)]:
        with pytest.raises(ValueError) as error:
            call()
        assert all(f"row {row}: {entry!r}" in str(error.value) for row, entry in bad.items())


@pytest.mark.parametrize("name", WITH_STRUCTURE)
def test_an_unseen_element_gives_a_finite_prediction(name):
    assert np.isfinite(fitted(name).predict(X, ["C[Se]C", "[U]"])).all(axis=None)


def test_one_molecule_under_two_ids_stays_on_one_side():
    smiles = pd.Series([*DRUGS, "OCC.O"], list("abcdefgh"))
    for seed in range(20):
        sides = split_molecules(smiles, np.random.default_rng(seed))
        assert sorted(len({"c", "h"} & set(side)) for side in sides) == [0, 0, 2]


@pytest.mark.parametrize("name", WITHOUT_STRUCTURE)
def test_a_new_drug_without_structure_names_the_models_that_can(name):
    with pytest.raises(ValueError, match="new treatments propanol") as error:
        fitted(name).predict(X, {"propanol": "CCCO"})
    assert all(able in str(error.value) for able in WITH_STRUCTURE)


@every_model
def test_columns_are_matched_by_name(name):
    assert_frame_equal(fitted(name).predict(X.iloc[:, ::-1], DRUGS), predicted(name))
    with pytest.raises(ValueError, match="lacks columns.*dose"):
        fitted(name).predict(X.rename(columns={"dose": "mg"}), DRUGS)


@every_model
def test_series_in_another_order_are_refused(name):
    for arguments in [(GIVEN[::-1], Y), (GIVEN, Y[::-1])]:
        with pytest.raises(ValueError, match="indexes of X and .* differ"):
            new(name).fit(X, *arguments)


def test_ids_as_numbers_and_as_text_are_compared():
    numbered = pd.Series([0.0, 1.0], [7, 8])
    assert check_rows(a=numbered, b=numbered.set_axis(["7", "8"])) == 2
    with pytest.raises(ValueError, match="differ"):
        check_rows(a=numbered, b=numbered.set_axis(["8", "7"]))


@every_model
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_missing_outcome_or_covariate_is_named(name, value):
    is_bad = X.index == "u3"
    with pytest.raises(ValueError, match="y has missing.*row u3"):
        new(name).fit(X, GIVEN, Y.mask(is_bad, value))
    holed = X.assign(dose=X["dose"].mask(is_bad, value))
    if np.isnan(value) and new(name).allows_missing:
        assert np.isfinite(new(name).fit(holed, GIVEN, Y).predict(holed, "C")).all(axis=None)
        return
    for call in [lambda: new(name).fit(holed, GIVEN, Y), lambda: fitted(name).predict(holed, "C")]:
        with pytest.raises(ValueError, match="column dose .row u3"):
            call()


def test_a_missing_label_in_a_list_is_no_cluster():
    with pytest.raises(ValueError, match="missing in rows 1"):
        cluster_codes(["a", np.nan, "b"], 3)


@every_model
def test_text_is_encoded_the_same_way_at_predict(name):
    some = X[X["site"] == "b"].astype({"site": "category"})
    assert_allclose(fitted(name).predict(some, DRUGS), predicted(name).loc[some.index], atol=1e-4)
    with pytest.raises(ValueError, match="site has levels not seen at fit: c"):
        fitted(name).predict(X.assign(site="c"), DRUGS)


def test_numbers_and_durations_in_disguise_are_never_labels():
    exact = X.assign(age=X["age"].map(Decimal))
    assert_frame_equal(gi.OLS().fit(exact, GIVEN, Y).predict(X, DRUGS), predicted("OLS"))
    for column in [
        ["0.5", "1.5"] * 28,
        ["0,5", "1,5"] * 28,
        pd.timedelta_range(0, periods=56),
    ]:
        with pytest.raises(ValueError, match="column age holds .*Convert it"):
            gi.OLS().fit(X.assign(age=column), GIVEN, Y)


@every_model
def test_a_constant_column_has_no_say(name):
    assert_frame_equal(fitted(name).predict(X.assign(constant=1e3), DRUGS), predicted(name))


@every_model
@pytest.mark.parametrize("scale", [1e6, 1e-6])
def test_predictions_scale_with_the_outcome(name, scale):
    scaled = new(name).fit(X, GIVEN, Y * scale).predict(X, DRUGS)
    assert_allclose(scaled / scale, predicted(name), atol=1e-2)


def test_true_and_false_are_one_and_zero_and_other_codes_are_not_guessed():
    assert binary([True, False], "treatment").tolist() == [1, 0]
    for codes in [[1, 2], ["drug", "placebo"]]:
        with pytest.raises(ValueError, match="Say which value means 1"):
            binary(codes, "treatment")
    with pytest.raises(ValueError, match="row 1"):
        binary([1, np.nan], "treatment")


@every_model
def test_a_failed_fit_leaves_no_model(name):
    model = new(name)
    with pytest.raises(ValueError):
        model.fit(X, GIVEN, Y * np.nan)
    with pytest.raises(NotFittedError):
        model.predict(X, DRUGS)


@every_model
def test_a_whole_model_file_loads_and_a_truncated_one_does_not(name, tmp_path):
    path = tmp_path / "model"
    fitted(name).save(path)
    assert_frame_equal(gi.load(path).predict(X, DRUGS), predicted(name))
    content = path.read_bytes()
    for size in [0, 20, len(content) // 2, len(content) - 1]:
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match="damaged or cut short"):
            gi.load(path)


def test_foreign_and_newer_model_files(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(pickle.dumps(fitted("OLS")))
    with pytest.raises(ValueError, match="not a graphite model"):
        gi.load(path)
    save_file({"weights": np.ones(2)}, path)
    with pytest.raises(ValueError, match="not a graphite model"):
        gi.load(path)
    with monkeypatch.context() as future:
        future.setattr("graphite.core.saving.FORMAT_VERSION", 99)
        fitted("OLS").save(path)
    with pytest.raises(ValueError, match="newer format 99.*Upgrade"):
        gi.load(path)


@pytest.mark.parametrize(
    "state", [["list", "load", ["dict"], ["dict"]], ["record", "collections", "Counter"]]
)
def test_a_model_file_can_name_only_graphites_estimators_and_records(tmp_path, state):
    arrays = {"state": np.frombuffer(json.dumps(state).encode(), np.uint8)}
    save_file(arrays, tmp_path / "model", {"graphite_format": "1"})
    with pytest.raises(ValueError, match="not a graphite model"):
        gi.load(tmp_path / "model")

"""Saved estimators: every released format, damage, and what settings and labels may hold."""

import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file

import graphite as gi

FIXTURES = Path(__file__).parent / "fixtures" / "format1"
# PolicyTree's fit has other arguments, and tests of its own.
NAMES = [name for name in gi.__all__ if name[0].isupper() and name != "PolicyTree"]
SMALL = {
    "max_epochs": 3,
    "gan_epochs": 2,
    "lambdas": [1],
    "n_draws": 20,
    "n_trees": 5,
    "max_trees": 5,
}
SMALL |= {"n_estimators": 8, "random_state": 0}
ROW = np.arange(240)
X = pd.DataFrame({"dose": np.sin(ROW), "site": np.where(ROW % 7 < 3, "north", "south")})
Y, TREATED, DRUGS = 2 + np.cos(ROW / 3) + X["dose"] * (ROW % 2), ROW % 2, ["CCO", "CCN", "c1ccccc1"]


def fitted(name, X=X):
    model = gi.CausalSurvivalForest(horizon=2.5) if "Survival" in name else getattr(gi, name)()
    model.set_params(**{key: SMALL[key] for key in SMALL.keys() & model.get_params().keys()})
    if "Causal" not in name:
        return model.fit(X, DRUGS * 80, Y + ROW % 3)
    outcome = [Y.to_numpy(), ROW % 5 > 0] if "Survival" in name else [Y.to_numpy()]
    return model.fit(X, TREATED, *outcome, propensity=0.5)


def answers(model):
    name = type(model).__name__
    candidates = [] if "Causal" in name else [DRUGS]
    options = {"return_std": True} if "Causal" in name or name == "GraphGP" else {}
    return np.ravel(model.predict(X.head(5), *candidates, **options))


@pytest.mark.parametrize("name", sorted(path.stem for path in FIXTURES.glob("*.txt")))
def test_files_of_format_1_still_load(name, tmp_path):
    model = gi.load(FIXTURES / f"{name}.safetensors")
    assert type(model).__name__ == name
    assert answers(model) == pytest.approx(np.loadtxt(FIXTURES / f"{name}.txt"), abs=1e-4)
    model.save(tmp_path / "again")
    np.testing.assert_array_equal(answers(gi.load(tmp_path / "again")), answers(model))


@pytest.mark.parametrize("name", ["DrugMean", "BoostedTrees", "GNN", "GraphGP"])
def test_a_model_of_format_1_reads_molecules_as_it_was_taught_them(name):
    """It was fitted on two tautomers as two drugs, and on categories stored as floats."""
    model = gi.load(FIXTURES / "as_drawn" / f"{name}.safetensors")
    stored = pd.read_csv(FIXTURES / "as_drawn" / f"{name}.csv")
    units = pd.DataFrame({"dose": [*np.sin([0, 1, 2]), 0.5], "code": [0.0, 1.0, 2.0, 0.0]})
    tables = [model.predict(units, list(stored))]
    tables += model.predict_interval(units, list(stored)) if name == "GraphGP" else []
    np.testing.assert_allclose(pd.concat(tables), stored, atol=1e-4)


def test_a_forest_of_format_1_gives_its_average_and_says_what_it_lacks():
    forest = gi.load(FIXTURES / "CausalForest.safetensors")
    assert forest.ate()[:2] == pytest.approx(
        [forest.scores_.mean(), pd.Series(forest.scores_).sem()]
    )
    assert np.isfinite(gi.rate(forest, X["dose"]).summary).all(axis=None)
    with pytest.raises(ValueError, match="Fit it again"):
        forest.ate("treated")


def test_a_new_process_predicts_the_same(tmp_path):
    models = {name: fitted(name) for name in NAMES}
    for name, model in models.items():
        model.save(tmp_path / name)
    code = f"""from test_storage import *
np.savez("answers", **{{name: answers(gi.load(name)) for name in {NAMES}}})"""
    path = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    subprocess.run([sys.executable, "-c", path + code], cwd=tmp_path, check=True)
    with np.load(tmp_path / "answers.npz") as loaded:
        for name, model in models.items():
            np.testing.assert_array_equal(loaded[name], answers(model), err_msg=name)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-01", periods=240, tz="Europe/Paris", name="day"),
        pd.Index([date.fromordinal(730_000 + day) for day in range(240)]),
        pd.Index([UUID(int=number) for number in range(240)], name="patient"),
        pd.Index([Decimal(number) / 10 for number in range(240)]),
        pd.period_range("2000-01", periods=240, freq="M"),
        pd.timedelta_range("1 day", periods=240),
        pd.interval_range(0, 240),
        pd.CategoricalIndex(["a", "b"] * 120).astype("str"),
        pd.MultiIndex.from_product([["a", "b"], range(120)], names=["site", "patient"]),
    ],
)
def test_row_labels_survive(index, tmp_path):
    fitted("CausalForest", X.set_axis(index)).save(tmp_path / "forest")
    rows = gi.load(tmp_path / "forest").rows_.index
    assert rows.equals(index) and rows.names == index.names


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(arrays, path, metadata):
        path.write_bytes(b"half")
        raise OSError("no space left")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr("graphite.core.saving.save_file", full_disk)
    with pytest.raises(OSError, match="no space"):
        fitted("Mean").save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_flipped_bit_anywhere_is_refused(tmp_path):
    path = tmp_path / "model"
    fitted("DrugMean").save(path)
    content = path.read_bytes()
    header = 8 + int.from_bytes(content[:8], "little")
    bits = [*range(8 * header), *range(8 * header, 8 * len(content), 7)]
    for position, bit in (divmod(number, 8) for number in bits):
        flipped = bytearray(content)
        flipped[position] ^= 1 << bit
        path.write_bytes(flipped)
        with pytest.raises(ValueError, match="damaged"):
            gi.load(path)


@pytest.mark.parametrize("name", ["GraphGP", "GNN", "BART", "CausalForest"])
def test_a_file_names_fields_but_no_module_or_record(name, tmp_path):
    fitted(name).save(tmp_path / "model")
    state = load_file(tmp_path / "model")["state"].tobytes().decode()
    assert '"has_names"' in state and "graphite." not in state and "Schema" not in state


def test_a_generator_and_a_device_are_saved(tmp_path):
    settings = {"random_state": np.random.default_rng(0), "device": torch.device("cpu")}
    model = gi.TARNet(max_epochs=2, **settings).fit(X, DRUGS * 80, Y)
    model.save(tmp_path / "model")
    loaded = gi.load(tmp_path / "model")
    np.testing.assert_array_equal(answers(loaded), answers(model))
    assert loaded.random_state.random() == model.random_state.random()


def test_overwriting_keeps_the_mode_and_a_tilde_is_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    writers = {"model": fitted("Mean").save, "table.csv": lambda p: gi.files.write_table(X, p)}
    for name, write in writers.items():
        (tmp_path / name).touch(mode=0o600)
        write(f"~/{name}")
        status = (tmp_path / name).stat()
        assert status.st_mode & 0o777 == 0o600 and status.st_size
    assert type(gi.load("~/model")) is gi.Mean


def test_a_subclass_is_not_saved_as_its_parent(tmp_path):
    class Mean(gi.Mean):
        pass

    with pytest.raises(TypeError, match="Only graphite's own"):
        Mean().fit(X, DRUGS * 80, Y).save(tmp_path / "model")

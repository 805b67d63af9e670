"""Saved estimators. `python tests/test_storage.py` adds the fixture of any that lacks one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphite as gi

FIXTURES = Path(__file__).parent / "fixtures" / "models"
NAMES = [name for name in gi.__all__ if name[0].isupper()]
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
    if "Forest" not in name:
        return model.fit(X, DRUGS * 80, Y + ROW % 3)
    outcome = [Y.to_numpy(), ROW % 5 > 0] if "Survival" in name else [Y.to_numpy()]
    return model.fit(X, TREATED, *outcome, propensity=0.5)


def answers(model):
    name = type(model).__name__
    candidates = [] if "Forest" in name else [DRUGS]
    options = {"return_std": True} if "Forest" in name or name == "GraphGP" else {}
    return np.ravel(model.predict(X.head(5), *candidates, **options))


@pytest.mark.parametrize("name", NAMES)
def test_files_of_format_1_still_load(name):
    model = gi.load(FIXTURES / f"{name}.safetensors")
    assert type(model).__name__ == name
    assert answers(model) == pytest.approx(np.loadtxt(FIXTURES / f"{name}.txt"), abs=1e-4)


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
    monkeypatch.setattr("graphite.storage.save_file", full_disk)
    with pytest.raises(OSError, match="no space"):
        fitted("Mean").save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


if __name__ == "__main__":
    for name in NAMES:
        if not (FIXTURES / f"{name}.safetensors").exists():
            (model := fitted(name)).save(FIXTURES / f"{name}.safetensors")
            np.savetxt(FIXTURES / f"{name}.txt", answers(model), "%.6f")

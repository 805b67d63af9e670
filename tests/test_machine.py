"""Awkward machines: nowhere to write, a space in the path, an environment that has gone bad."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import environment
import pytest

ROOT = Path(__file__).parents[1]


def test_the_forests_work_with_no_writable_folder(tmp_path):
    # A file in a folder's place stops even root, which permissions would not.
    install, blocked = tmp_path / "graphite", tmp_path / "home"
    shutil.copytree(
        ROOT / "graphite", install, ignore=shutil.ignore_patterns("__pycache__", "*.gz")
    )
    for path in [blocked, *(folder / "__pycache__" for folder in [*install.glob("**/")])]:
        path.touch()
    code = f"""import graphite as gi, numpy as np
assert gi.__file__.startswith({str(tmp_path)!r})
x = np.random.default_rng(0).normal(size=(400, 2))
forest = gi.CausalForest(20, random_state=0).fit(x[:, :1], x[:, 1] > 0, 3.0 * (x[:, 1] > 0))
assert abs(forest.ate().estimate - 3) < 0.1"""
    homeless = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "NUMBA_CACHE_DIR": ""}
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | homeless, check=True
    )


def test_make_works_in_a_folder_with_a_space(tmp_path):
    clone = tmp_path / "my clone"
    (clone / "scripts").mkdir(parents=True)
    shutil.copy(ROOT / "Makefile", clone)
    venv.create(clone / ".venv", symlinks=True)
    for name in ["environment", "book"]:
        (clone / "scripts" / f"{name}.py").write_text("import sys; print(sys.prefix)")
    plain = {"PATH": os.environ["PATH"]}  # an outer make exports its own VENV and READY
    make = ["make", "--silent", "book", f"PYTHON={sys.executable}"]
    setup, book = subprocess.check_output(make, cwd=clone, env=plain, text=True).splitlines()
    assert Path(book) == clone / ".venv" != Path(setup)


def test_an_environment_is_rebuilt_when_its_python_is_gone_or_it_has_moved(tmp_path, monkeypatch):
    installs, folder = [], tmp_path / "first"
    monkeypatch.setattr(environment, "install", installs.append)
    (folder / "bin").mkdir(parents=True)
    (folder / "pyvenv.cfg").touch()
    (folder / "bin" / "python").symlink_to(tmp_path / "uninstalled-python")
    environment.update(folder)
    environment.update(folder)
    assert installs == [folder / "bin" / "python"] and environment.describe(installs[0])
    moved = folder.rename(tmp_path / "second")
    environment.update(moved)
    assert len(installs) == 2 and str(moved) in (moved / "bin" / "pip").read_text()


def test_a_folder_that_is_no_environment_is_never_cleared(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(SystemExit, match="no virtual environment"):
        environment.update(tmp_path)
    assert (tmp_path / "thesis.txt").exists()

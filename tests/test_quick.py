"""The quick run's order of stages, and its forked kernels."""

import os
from unittest.mock import patch

import nbformat
import pytest
import quick
from nbformat.v4 import new_code_cell, new_notebook
from quick import needs, read_stages, run_all

STAGES = read_stages()
KERNEL = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}


def test_each_stage_runs_once_and_after_what_it_reads():
    done, before = [], needs(STAGES)

    def run(name):
        assert set(before[name]) <= set(done)
        done.append(name)

    run_all(STAGES, run, 2)
    assert sorted(done) == sorted(STAGES) and "compare@table2" in before["03_table2"]


def test_nothing_starts_after_a_failure():
    started = []

    def fail(name):
        started.append(name)
        raise SystemExit("no luck")

    with pytest.raises(SystemExit, match="no luck"):
        run_all(STAGES, fail, 2)
    assert len(started) == 2


def test_a_forked_kernel_works_in_its_notebooks_folder_and_its_crash_is_reported(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(quick, "FOLDER", tmp_path)
    cells = [
        new_code_cell("open('was here', 'w').close()"),
        new_code_cell("import os; os._exit(1)"),
    ]
    nbformat.write(new_notebook(cells=cells, metadata=KERNEL), tmp_path / "crash.ipynb")
    with patch.dict(os.environ), pytest.raises(SystemExit, match="The stage crash failed"):
        quick.run("crash", {"cmd": "python scripts/execute.py crash.ipynb"}, solutions=False)
    assert (tmp_path / "was here").exists()

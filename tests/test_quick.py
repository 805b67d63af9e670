"""The quick run's order of stages, and its forked kernels."""

import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from quick import needs, read_stages, run_all

ROOT = Path(__file__).parents[1]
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


def test_forked_kernels_share_no_state_act_as_notebooks_and_report_a_crash(tmp_path):
    cells = {
        "first": "import numpy; numpy.left_behind = 1",
        "second": """import os, numpy, matplotlib.pyplot as plt, tqdm.auto, tqdm.notebook
assert not hasattr(numpy, "left_behind") and os.path.exists("first.ipynb")
assert issubclass(tqdm.auto.tqdm, tqdm.notebook.tqdm)
plt.plot([1, 2]);""",
        "crash": "import os; os._exit(1)",
    }
    for name, code in cells.items():
        notebook = new_notebook(cells=[new_code_cell(code)], metadata=KERNEL)
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    program = f"""import pathlib, quick
quick.FOLDER = pathlib.Path({str(tmp_path)!r})
quick.isolate()
quick.start_server()
for name in {list(cells)}:
    quick.run(name, {{"cmd": f"python execute.py {{name}}.ipynb"}}, False)"""
    command = [sys.executable, "-c", program]
    ran = subprocess.run(command, cwd=ROOT / "scripts", capture_output=True, text=True)
    assert ran.returncode and "The stage crash failed" in ran.stderr, ran.stderr
    (picture,) = nbformat.read(tmp_path / "second.ipynb", 4).cells[0].outputs
    assert "image/png" in picture.data

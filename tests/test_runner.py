import importlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from threading import Lock, Thread

import nbclient
import nbformat
import pandas as pd
import psutil
import pytest
from threadpoolctl import threadpool_limits

import graphite as gi
from graphite.models.networks import encoder
from graphite.pipeline.digest import Digester
from graphite.pipeline.runner import TasksFailed, cache_folder, run_tasks

WORK = """
import os
import time

import numpy as np

from toy_package import constants


def draw(shared, seed, method="a"):
    with open(os.environ["TOY_CALLS"], "a") as calls:
        calls.write(f"{seed} {os.getpid()}\\n")
    time.sleep(float(os.environ.get("TOY_DELAY", 0)))
    if method == "broken":
        raise ZeroDivisionError("no luck")
    return [{"value": constants.factor() * shared * np.random.default_rng(seed).random()}]


def late(seed):
    from toy_package import constants

    return [{"value": constants.factor()}]
"""
SCRIPT = "import toy_work, graphite as g; g.pipeline.run_tasks(toy_work.draw, {}, 2, workers={})"
TASKS = [{"seed": seed} for seed in range(12)]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy_work.py").write_text(WORK)
    (tmp_path / "toy_package").mkdir()
    (tmp_path / "toy_package" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("TOY_CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{Path(gi.__file__).parents[1]}")
    edit_factor("return 1")
    return restart()


def edit_factor(body):
    path = Path(os.environ["TOY_CALLS"]).parent / "toy_package" / "constants.py"
    path.write_text(f"def factor():\n    {body}\n")


def restart():
    """The toy module, as a new kernel would load it."""
    for name in ["toy_work", "toy_package", "toy_package.constants"]:
        sys.modules.pop(name, None)
    importlib.invalidate_caches()
    return importlib.import_module("toy_work")


def notebook(code):
    """What a notebook's cell defines."""
    exec(code, names := {"__name__": "__main__"})
    return names


def calls(toy):
    path = Path(toy.__file__).with_name("calls")
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


def expected(toy):
    return pd.DataFrame([task | toy.draw(2, **task)[0] for task in TASKS])


def test_results_ignore_order_and_worker_count(toy):
    backwards = run_tasks(toy.draw, TASKS[::-1], 2, workers=2)
    assert str(os.getpid()) not in {pid for _, pid in calls(toy)}
    assert backwards[::-1].reset_index(drop=True).equals(expected(toy))


def test_no_task_runs_twice_unless_its_data_or_code_changed(toy):
    def new_calls(module, shared):
        before = len(calls(toy))
        run_tasks(module.draw, TASKS, shared, workers=1)
        return len(calls(toy)) - before

    assert [new_calls(toy, 2), new_calls(toy, 2), new_calls(toy, 3)] == [12, 0, 12]
    edit_factor('"""Only prose changed."""\n\n    return 1  # here too')
    assert new_calls(restart(), 2) == 0
    edit_factor("return 10")
    assert new_calls(restart(), 2) == 12


def test_a_change_behind_an_import_inside_a_function_is_seen(toy):
    assert run_tasks(toy.late, TASKS[:1])["value"].item() == 1
    edit_factor("return 10")
    assert run_tasks(restart().late, TASKS[:1])["value"].item() == 10


def test_a_file_edited_while_a_kernel_runs_never_files_the_old_result_as_new(toy):
    edit_factor("return 10")
    with pytest.raises(TasksFailed, match="restart the kernel"):
        run_tasks(toy.draw, TASKS[:2], 2, workers=2)  # new workers would load the new file
    old = run_tasks(toy.draw, TASKS, 2, workers=1)["value"]
    assert old.equals(expected(toy)["value"])
    new = run_tasks(restart().draw, TASKS, 2, workers=1)["value"]
    assert new.to_list() == pytest.approx((10 * old).to_list())


CELL = """
import os
from typing import NamedTuple

import graphite as gi

SCALE = {scale}


class Point(NamedTuple):
    x: float

    def moved(self, by={by}):
        return SCALE * self.x + by + gi.DrugMean().prior_rows


def task(seed):
    return {{"points": [{{"x": Point(seed).moved()}}], "who": [{{"pid": os.getpid()}}] * 2}}
"""


def test_a_notebooks_code_is_cached_runs_on_workers_and_may_give_several_tables():
    def run(workers, scale=1, by=0):
        task = notebook(CELL.format(scale=scale, by=by))["task"]
        return run_tasks(task, TASKS[:3], workers=workers)

    first = run(workers=2)
    assert first["points"].to_dict("list") == {"seed": [0, 1, 2], "x": [1, 2, 3]}
    assert len(first["who"]) == 6 and os.getpid() not in set(first["who"]["pid"])
    assert run(workers=1)["who"].equals(first["who"])
    assert run(workers=1, scale=2)["points"]["x"].to_list() == [1, 3, 5]
    assert run(workers=1, by=10)["points"]["x"].to_list() == [11, 12, 13]


def test_a_kernel_and_its_workers_agree_on_the_code(tmp_path):
    cell = """import graphite as gi
def task(seed):
    return [{"n": len(gi.CausalForest().get_params()) + len(gi.GraphGP().get_params())}]
print(len(gi.pipeline.run_tasks(task, [{"seed": 0}, {"seed": 1}], workers=2, progress=False)))"""
    page = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    assert nbclient.execute(page, cwd=tmp_path).cells[0].outputs[-1].text == "2\n"


def test_closures_and_the_order_of_lambdas_are_part_of_the_code():
    def closure(value):
        return lambda: [{"v": value}]

    assert [run_tasks(closure(v), [{}])["v"][0] for v in (1, 2)] == [1, 2]
    cell = "steps = [lambda: {}, lambda: {}]\ndef task(): return steps[0]()"
    assert len({Digester()(notebook(cell.format(*pair))["task"]) for pair in ["12", "21"]}) == 2


def test_the_name_of_a_keyword_is_part_of_the_code():
    tasks = [notebook(f"def task(): return dict({name}=1)")["task"] for name in "ab"]
    assert Digester()(tasks[0]) != Digester()(tasks[1])


def test_what_cannot_be_read_is_never_cached():
    lock = Lock()
    with pytest.warns(UserWarning, match="will not be cached.*lock"):
        assert run_tasks(lambda: [{"v": lock.locked()}], [{}])["v"].to_list() == [False]
    assert not cache_folder().exists()


def test_digests_see_settings_labels_and_methods(monkeypatch):
    before = Digester()(gi.GNN())
    assert before == Digester()(gi.GNN()) != Digester()(gi.GNN(patience=3))
    assert Digester()(pd.Series([1], ["a"])) != Digester()(pd.Series([1], ["b"]))
    monkeypatch.setattr(encoder.GraphEncoder, "forward", lambda self, graphs: 0)
    assert Digester()(gi.GNN()) != before


@pytest.mark.parametrize("name", [name for name in gi.__all__ if name[0].isupper()])
def test_every_estimator_can_be_digested(name):
    assert Digester()(getattr(gi, name)) != Digester()(gi.rate)


def test_digests_see_the_pretrained_weights(tmp_path, monkeypatch):
    weights = Path(shutil.copytree(encoder.PRETRAINED, tmp_path / "pretrained"))
    before = Digester()(gi.GNN()), Digester()(gi.BART())
    monkeypatch.setattr(encoder.EncoderWeights.load.__func__, "__defaults__", (64, weights))
    assert Digester()(gi.GNN()) == before[0]
    old = encoder.EncoderWeights.load()
    old._replace(embedding=2 * old.embedding).save(weights)
    assert Digester()(gi.GNN()) != before[0] and Digester()(gi.BART()) == before[1]


@pytest.mark.parametrize("kept", [0, 20])
def test_an_empty_or_cut_entry_is_computed_again(toy, kept):
    whole = run_tasks(toy.draw, TASKS, 2, workers=1)
    entry = next(cache_folder().rglob("*.json"))
    entry.write_bytes(entry.read_bytes()[:kept])
    assert run_tasks(toy.draw, TASKS, 2, workers=1).equals(whole) and len(calls(toy)) == 13


def test_the_workers_of_a_killed_run_end_too(toy):
    code = SCRIPT.format(TASKS, 2)
    slow = os.environ | {"TOY_DELAY": "600"}
    with subprocess.Popen([sys.executable, "-c", code], env=slow) as run:
        wait_until(lambda: len(calls(toy)) == 2)
        workers = [psutil.Process(int(pid)) for _, pid in calls(toy)]
        run.kill()
    running = psutil.wait_procs(workers, timeout=5)[1]
    assert not [worker for worker in running if worker.status() != psutil.STATUS_ZOMBIE]


def test_a_failed_fit_is_named_and_the_rest_are_kept(toy):
    with pytest.raises(TasksFailed, match="(?s)1 of 13.*'seed': 7, 'method': 'broken'.*no luck"):
        run_tasks(toy.draw, [{"seed": 7, "method": "broken"}, *TASKS], 2, workers=1)
    run_tasks(toy.draw, TASKS, 2, workers=1)
    assert len(calls(toy)) == 13


def test_a_killed_run_loses_only_the_task_in_flight(toy):
    code = SCRIPT.format(TASKS, 1)
    with subprocess.Popen(
        [sys.executable, "-c", code], env=os.environ | {"TOY_DELAY": "0.3"}
    ) as run:
        wait_until(lambda: len(calls(toy)) >= 4)
        run.kill()
    assert len(calls(toy)) < 12
    resumed = run_tasks(toy.draw, TASKS, 2, workers=1)
    assert len(calls(toy)) <= 13
    assert resumed.equals(expected(toy))


def test_a_cluster_with_no_shared_cache_survives_losing_a_worker(toy, tmp_path):
    distributed = pytest.importorskip("distributed")

    def start_worker(name):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        options = ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        own = {"GRAPHITE_CACHE": str(tmp_path / name), "TOY_DELAY": "0.3"}
        return subprocess.Popen(command + options, env=os.environ | own)

    def kill_a_busy_worker():
        wait_until(lambda: len(calls(toy)) >= 3)
        os.kill(int(calls(toy)[-1][1]), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        workers = [start_worker(name) for name in ["first", "second"]]
        try:
            wait_until(lambda: len(cluster.scheduler.workers) == 2)
            Thread(target=kill_a_busy_worker).start()
            table = run_tasks(toy.draw, TASKS, 2, scheduler=cluster.scheduler_address)
            task = notebook(CELL.format(scale=2, by=0))["task"]
            tables = run_tasks(task, TASKS[:3], scheduler=cluster.scheduler_address)
            assert tables["points"]["x"].to_list() == [1, 3, 5]
            assert sorted(worker.poll() is None for worker in workers) == [False, True]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert table.equals(expected(toy))
    assert not (tmp_path / "first").exists() and not (tmp_path / "second").exists()


def test_every_estimator_has_the_same_digest_in_another_process(capsys):
    """Otherwise nothing is cached, and workers refuse the task."""
    program = """
import graphite as gi
from graphite.pipeline.digest import Digester
digest, exported = Digester(), [getattr(gi, name) for name in sorted(gi.__all__)]
print(*[(kind.__name__, digest(kind)) for kind in exported if hasattr(kind, "fit")], sep="\\n")
"""
    notebook(program)
    here = capsys.readouterr().out
    assert here == subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "GraphGP" in here


@pytest.mark.parametrize("workers", [1, 2])
def test_a_task_has_one_thread_for_linear_algebra(workers, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    cell = """import numpy, threadpoolctl
def task(seed):
    return [{"threads": pool["num_threads"]} for pool in threadpoolctl.threadpool_info()]"""
    with threadpool_limits(2):
        table = run_tasks(notebook(cell)["task"], TASKS[:2], workers=workers)
    assert set(table["threads"]) == {1}

import importlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest

import graphite as gi
from graphite.study import fingerprint as fingerprints
from graphite.study.fingerprint import fingerprint
from graphite.study.runner import TrialsFailed, run_trials

WORK = """
import os
import time
from pathlib import Path

import numpy as np

from toy_constants import FACTOR


def draw(shared, seed, method="a"):
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write(f"{seed} {os.getpid()}\\n")
    time.sleep(float(os.environ.get("TOY_DELAY", 0)))
    if method == "broken":
        raise ZeroDivisionError("no luck")
    return [{"value": FACTOR * shared * np.random.default_rng(seed).random()}]
"""
TASKS = [{"seed": seed} for seed in range(12)]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy_work.py").write_text(WORK)
    (tmp_path / "toy_constants.py").write_text("FACTOR = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{Path(gi.__file__).parents[1]}")
    return fresh_import()


def fresh_import():
    for name in ["toy_work", "toy_constants"]:
        sys.modules.pop(name, None)
    fingerprints._code.cache_clear()
    fingerprints._source.cache_clear()
    return importlib.import_module("toy_work")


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
    backwards = run_trials(toy.draw, TASKS[::-1], 2, workers=2)
    assert str(os.getpid()) not in {pid for _, pid in calls(toy)}
    assert backwards[::-1].reset_index(drop=True).equals(expected(toy))


def test_no_trial_runs_twice_unless_its_data_or_code_changed(toy, tmp_path):
    def new_calls(module, shared):
        before = len(calls(toy))
        run_trials(module.draw, TASKS, shared, workers=1)
        return len(calls(toy)) - before

    assert [new_calls(toy, 2), new_calls(toy, 2), new_calls(toy, 3)] == [12, 0, 12]
    (tmp_path / "toy_constants.py").write_text('"""Only prose changed."""\nFACTOR = 1  # here too')
    assert new_calls(fresh_import(), 2) == 0
    (tmp_path / "toy_constants.py").write_text("FACTOR = 10")
    assert new_calls(fresh_import(), 2) == 12


def test_code_without_a_file_is_never_served_from_the_cache():
    values = [run_trials(lambda v=v: [{"v": v}], [{}], workers=1)["v"][0] for v in (1, 2)]
    assert values == [1, 2]


def test_fingerprints_see_settings_labels_and_pretrained_weights():
    assert fingerprint(gi.GNN()) == fingerprint(gi.GNN()) != fingerprint(gi.GNN(patience=3))
    assert fingerprint(pd.Series([1], ["a"])) != fingerprint(pd.Series([1], ["b"]))
    assert "graphite.models.networks.encoder" in dict(fingerprints._code("graphite.models.neural"))


def test_a_failed_fit_is_named_and_the_rest_are_kept(toy):
    with pytest.raises(TrialsFailed, match="(?s)1 of 13.*'seed': 7, 'method': 'broken'.*no luck"):
        run_trials(toy.draw, [{"seed": 7, "method": "broken"}, *TASKS], 2, workers=1)
    run_trials(toy.draw, TASKS, 2, workers=1)
    assert len(calls(toy)) == 13


def test_a_killed_run_loses_only_the_trial_in_flight(toy):
    code = (
        f"import toy_work, graphite.study as s; s.run_trials(toy_work.draw, {TASKS}, 2, workers=1)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], env=os.environ | {"TOY_DELAY": "0.3"}
    ) as run:
        wait_until(lambda: len(calls(toy)) >= 4)
        run.kill()
    assert len(calls(toy)) < 12
    resumed = run_trials(toy.draw, TASKS, 2, workers=1)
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
            table = run_trials(toy.draw, TASKS, 2, scheduler=cluster.scheduler_address)
            assert sorted(worker.poll() is None for worker in workers) == [False, True]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert table.equals(expected(toy))
    assert not (tmp_path / "first").exists() and not (tmp_path / "second").exists()

"""Independent trials on every core or on a Dask cluster, cached as they finish."""

import json
import os
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import as_completed
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pooch
from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from graphite.atomic import replacing
from graphite.study.fingerprint import UnknownCode, fingerprint

Task = dict[str, Any]
Outcome = dict[str, Any]  # "rows" and "seconds", or else "error"
_THREAD_SETTINGS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]
_WORKER_ENVIRONMENT = dict.fromkeys(_THREAD_SETTINGS, "1") | {
    # glibc otherwise hands each step's tensors back to the system, and faults them in again.
    "MALLOC_TOP_PAD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}
_shared_in_worker: tuple[Any, ...] = ()


class TrialsFailed(RuntimeError):
    """Some trials raised an error. The others are cached, and a second run repeats none of them."""


def cache_folder() -> Path:
    return Path(os.environ.get("GRAPHITE_CACHE") or pooch.os_cache("graphite") / "trials")


def run_trials(
    function: Callable[..., Any],
    tasks: list[Task],
    shared: Any = None,
    *,
    workers: int = -1,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The rows of `function([shared,] **task)` for each task, in order, after the task's scalars.

    `attrs["seconds"]` of the table gives the CPU time that each task took, by its cache key.
    """
    arguments = () if shared is None else (shared,)
    data = fingerprint(shared)
    keys = [_key(function, task, data) for task in tasks]
    files = {i: cache_folder() / f"{key}.json" for i, key in enumerate(keys) if key}
    outcomes = {i: json.loads(file.read_bytes()) for i, file in files.items() if file.exists()}
    pending = {
        i: (function, task, data, keys[i]) for i, task in enumerate(tasks) if i not in outcomes
    }
    if pending:
        finished = (
            _on_cluster(pending, arguments, scheduler)
            if scheduler
            else _on_cores(pending, arguments, workers)
        )
        # Tasks differ in cost, so the time left comes from the mean pace, not the latest.
        pace = {"total": len(pending), "smoothing": 0, "mininterval": 5, "unit": "trial"}
        with closing(finished):  # type: ignore[type-var]
            for i, outcome in tqdm(finished, function.__name__, disable=not progress, **pace):
                outcomes[i] = outcome
                if i in files and "error" not in outcome:
                    with replacing(files[i]) as scratch:
                        scratch.write_text(json.dumps(outcome))
    failures = [f"{_labels(tasks[i])}\n{o['error']}" for i, o in outcomes.items() if "error" in o]
    if failures:
        raise TrialsFailed(
            f"{len(failures)} of {len(tasks)} trials failed.\n" + "\n".join(failures)
        )
    table = pd.DataFrame(
        [_labels(task) | row for i, task in enumerate(tasks) for row in outcomes[i]["rows"]]
    )
    table.attrs["seconds"] = {keys[i] or i: outcome["seconds"] for i, outcome in outcomes.items()}
    return table


def _key(function: Callable[..., Any], task: Task, data: str) -> str | None:
    """None for code whose changes cannot be seen: its results are never cached."""
    try:
        return fingerprint([function, task, data])
    except UnknownCode:
        return None


def _labels(task: Task) -> Task:
    return {name: value for name, value in task.items() if pd.api.types.is_scalar(value)}


def _attempt(job: tuple[Any, ...], arguments: tuple[Any, ...] | None = None) -> Outcome:
    function, task, data, key = job
    try:
        if key and key != _key(function, task, data):
            raise RuntimeError("This worker's code or library versions differ from the caller's.")
        start = time.process_time()
        with threadpool_limits(1):
            rows = function(*(_shared_in_worker if arguments is None else arguments), **task)
        return {
            "rows": pd.DataFrame(rows).to_dict("records"),
            "seconds": time.process_time() - start,
        }
    except Exception:
        return {"error": traceback.format_exc(limit=-2)}


def _receive(*arguments: Any) -> None:
    global _shared_in_worker
    _shared_in_worker = arguments


def _on_cores(
    jobs: dict[int, Any], arguments: tuple[Any, ...], workers: int
) -> Iterator[tuple[int, Outcome]]:
    n_workers = min(effective_n_jobs(workers), len(jobs))
    if n_workers == 1:
        yield from ((i, _attempt(job, arguments)) for i, job in jobs.items())
        return
    pool = ProcessPoolExecutor(
        n_workers, initializer=_receive, initargs=arguments, env=_WORKER_ENVIRONMENT
    )
    try:
        futures = {pool.submit(_attempt, job): i for i, job in jobs.items()}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    finally:
        pool.shutdown(kill_workers=True)


def _on_cluster(
    jobs: dict[int, Any], arguments: tuple[Any, ...], scheduler: str
) -> Iterator[tuple[int, Outcome]]:
    import distributed  # an optional dependency

    with distributed.Client(scheduler) as client:
        # Sent as a task, not scattered, so that the scheduler can replace it if its worker dies.
        data = client.submit(lambda: arguments, pure=False)
        futures = {
            client.submit(partial(_attempt, job), data, pure=False): i for i, job in jobs.items()
        }
        for future in distributed.as_completed(futures):
            error = future.exception()
            yield futures[future], {"error": repr(error)} if error else future.result()

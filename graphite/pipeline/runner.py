"""Independent tasks on every core or on a Dask cluster, cached as they finish."""

import json
import os
import time
import traceback
import warnings
from collections.abc import Callable, Generator
from concurrent.futures import as_completed
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

import cloudpickle
import pandas as pd
import pooch
from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from graphite.core.atomic import replacing
from graphite.pipeline.digest import Digester, Opaque

type Task = dict[str, Any]
type Outcome = dict[str, Any]  # "tables" and "seconds", or else "error"
type Finished = Generator[tuple[int, Outcome]]
UNNAMED = ""  # the name of the table of a task that returns just one
_THREAD_SETTINGS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]
_WORKER_ENVIRONMENT = dict.fromkeys(_THREAD_SETTINGS, "1") | {
    # glibc otherwise hands each step's tensors back to the system, and faults them in again.
    "MALLOC_TOP_PAD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}


class TasksFailed(RuntimeError):
    """Some tasks raised an error. The others are cached, and a second run repeats none of them."""


class Job(NamedTuple):
    task: Task
    code: str | None  # the digest of the function and the task; None if they have none


class Work:
    """A function and the data that its tasks share. Each worker gets one copy."""

    def __init__(self, function: Callable[..., Any], shared: Any) -> None:
        self.function, self.arguments = function, () if shared is None else (shared,)
        self.digest = Digester()

    def __reduce__(self) -> Any:
        """A copy digests the code that its own process has loaded."""
        return Work, (self.function, *(self.arguments or [None]))

    def attempt(self, job: Job) -> Outcome:
        try:
            if job.code and job.code != self.digest([self.function, job.task]):
                raise RuntimeError(
                    "This worker's code or libraries differ from the caller's. If a file was "
                    "edited, restart the kernel, and any workers of a cluster."
                )
            start = time.process_time()
            result = self.function(*self.arguments, **job.task)
            seconds = time.process_time() - start
            tables = result if isinstance(result, dict) else {UNNAMED: result}
            rows = {name: pd.DataFrame(table).to_dict("records") for name, table in tables.items()}
            return json.loads(json.dumps({"tables": rows, "seconds": seconds}))
        except Exception:
            return {"error": traceback.format_exc(limit=-2)}

    def attempt_on_one_thread(self, job: Job) -> Outcome:
        """For processes that we did not start. Ours are spared this search of their libraries."""
        with threadpool_limits(1):
            return self.attempt(job)


def cache_folder() -> Path:
    folder = os.environ.get("GRAPHITE_CACHE") or pooch.os_cache("graphite") / "tasks"
    return Path(folder).expanduser()


def run_tasks(
    function: Callable[..., Any],
    tasks: list[Task],
    shared: Any = None,
    *,
    workers: int = -1,
    scheduler: str | None = None,
    progress: bool = True,
    seconds: dict[Any, float] | None = None,
) -> Any:
    """The rows of `function([shared,] **task)` for each task, in order, after the task's scalars.

    `function` returns a table (a DataFrame or a list of dicts), or a dict of tables; so does this.
    `seconds`, if given, collects the CPU time that each task once took.
    """
    work = Work(function, shared)
    jobs, files = _plan(work, tasks)
    outcomes = {i: outcome for i, file in files.items() if (outcome := _cached(file))}
    if pending := {i: job for i, job in enumerate(jobs) if i not in outcomes}:
        finished = (
            _on_cluster(work, pending, scheduler)
            if scheduler
            else _on_cores(work, pending, workers)
        )
        # Tasks differ in cost, so the time left comes from the mean pace, not the latest.
        pace = {"total": len(pending), "smoothing": 0, "mininterval": 5, "unit": "task"}
        with closing(finished):
            for i, outcome in tqdm(finished, function.__name__, disable=not progress, **pace):
                outcomes[i] = outcome
                if i in files and "error" not in outcome:
                    with replacing(files[i]) as scratch:
                        scratch.write_text(json.dumps(outcome))
    failures = [f"{_labels(tasks[i])}\n{o['error']}" for i, o in outcomes.items() if "error" in o]
    if failures:
        raise TasksFailed(f"{len(failures)} of {len(tasks)} tasks failed.\n" + "\n".join(failures))
    if seconds is not None:
        seconds |= {files.get(i, i): outcome["seconds"] for i, outcome in outcomes.items()}
    return _gather(tasks, outcomes)


def _plan(work: Work, tasks: list[Task]) -> tuple[list[Job], dict[int, Path]]:
    """The jobs, and the file in which each one's outcome is cached."""
    try:
        data = work.digest(work.arguments)
        jobs = [Job(task, work.digest([work.function, task])) for task in tasks]
    except Opaque as error:
        warnings.warn(f"These tasks will not be cached: they use {error}.", stacklevel=3)
        return [Job(task, None) for task in tasks], {}
    return jobs, {i: cache_folder() / data[:32] / f"{job.code}.json" for i, job in enumerate(jobs)}


def _cached(file: Path) -> Outcome | None:
    try:
        return json.loads(file.read_bytes())
    except FileNotFoundError, ValueError:  # absent, or cut short by a crash
        return None


def _gather(tasks: list[Task], outcomes: dict[int, Outcome]) -> Any:
    rows: dict[str, list[Task]] = {}
    for i, task in enumerate(tasks):
        for name, table in outcomes[i]["tables"].items():
            rows.setdefault(name, []).extend(_labels(task) | row for row in table)
    tables = {name: pd.DataFrame(table) for name, table in rows.items()}
    return tables.get(UNNAMED, tables) if tables else pd.DataFrame()


def _labels(task: Task) -> Task:
    return {name: value for name, value in task.items() if pd.api.types.is_scalar(value)}


_work_of_this_worker: list[Work] = []


def _start_worker(work: bytes, parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    Thread(target=end_with_parent, daemon=True).start()
    _work_of_this_worker.append(cloudpickle.loads(work))


def _attempt_in_worker(job: bytes) -> Outcome:
    return _work_of_this_worker[0].attempt(cloudpickle.loads(job))


def _on_cores(work: Work, jobs: dict[int, Job], workers: int) -> Finished:
    n_workers = min(effective_n_jobs(workers), len(jobs))
    if n_workers == 1:
        yield from ((i, work.attempt_on_one_thread(job)) for i, job in jobs.items())
        return
    # cloudpickle sends the functions of a notebook whole, as no worker could import them.
    start = cloudpickle.dumps(work), os.getpid()
    pool = ProcessPoolExecutor(
        n_workers, initializer=_start_worker, initargs=start, env=_WORKER_ENVIRONMENT
    )
    try:
        futures = {pool.submit(_attempt_in_worker, cloudpickle.dumps(jobs[i])): i for i in jobs}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    finally:
        pool.shutdown(kill_workers=True)


def _attempt_on_cluster(job: bytes, work: Work) -> Outcome:
    return work.attempt_on_one_thread(cloudpickle.loads(job))


def _on_cluster(work: Work, jobs: dict[int, Job], scheduler: str) -> Finished:
    import distributed  # an optional dependency

    with distributed.Client(scheduler) as client:
        # Sent as a task, not scattered, so that the scheduler can replace it if its worker dies.
        sent = client.submit(partial(cloudpickle.loads, cloudpickle.dumps(work)), pure=False)
        futures = {
            client.submit(_attempt_on_cluster, cloudpickle.dumps(job), sent, pure=False): i
            for i, job in jobs.items()
        }
        for future in distributed.as_completed(futures):
            error = future.exception()
            yield futures[future], {"error": repr(error)} if error else future.result()

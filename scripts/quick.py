"""Run every stage of dvc.yaml at a small scale, offline, in build/quick/."""

import argparse
import json
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import yaml
from execute import KERNEL_ENVIRONMENT, execute
from kernels import Manager, start_server

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "quick"


def read_yaml(name: str) -> dict[str, Any]:
    return yaml.safe_load((ROOT / name).read_bytes())


def read_stages() -> dict[str, Any]:
    """The stages of dvc.yaml, with each `foreach` written out."""
    stages = {}
    for name, entry in read_yaml("dvc.yaml")["stages"].items():
        for item in entry.get("foreach", []):
            stages[f"{name}@{item}"] = json.loads(json.dumps(entry["do"]).replace("${item}", item))
        if "foreach" not in entry:
            stages[name] = entry
    return stages


def overlaid(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: overlaid(base.get(key), value) for key, value in changes.items()}


def prepare() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    left_out = shutil.ignore_patterns("output", ".*")
    shutil.copytree(ROOT / "notebooks", FOLDER / "notebooks", ignore=left_out)
    params = overlaid(read_yaml("params.yaml"), read_yaml("params.quick.yaml"))
    shutil.copy(ROOT / "dvc.yaml", FOLDER)
    (FOLDER / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))


def isolate() -> None:
    """Leave the kernels none of the caller's settings, and a cache of their own."""
    for name in [name for name in os.environ if name.startswith("GRAPHITE_")]:
        del os.environ[name]
    os.environ.update(KERNEL_ENVIRONMENT, GRAPHITE_CACHE=str(FOLDER / "cache"))


def run(name: str, stage: dict[str, Any], solutions: bool) -> None:
    notebook, *rest = stage["cmd"].split()[2:]
    setting = rest[0] if rest else None
    start = time.perf_counter()
    try:
        execute(FOLDER / notebook, setting, solutions, kernel_manager_class=Manager)
    except (Exception, SystemExit) as error:
        raise SystemExit(f"{error}\nThe stage {name} failed.") from error
    print(f"{name:<30}{time.perf_counter() - start:4.0f} s", flush=True)


def needs(stages: dict[str, Any]) -> dict[str, list[str]]:
    """The stages whose results each stage reads."""
    maker = {
        path: name
        for name, stage in stages.items()
        for entry in stage.get("outs", []) + stage.get("metrics", [])
        for path in entry
        if path.startswith("results/")
    }
    return {name: [maker[d] for d in stage["deps"] if d in maker] for name, stage in stages.items()}


def run_all(stages: dict[str, Any], run_one: Callable[[str], None], n_at_once: int) -> None:
    """Stages with forests run beside those without, or two would compile the same loops at once."""
    with_forests = {name for name, stage in stages.items() if "graphite/forests" in stage["deps"]}
    order = TopologicalSorter(needs(stages))
    order.prepare()
    ready: list[str] = []
    running: dict[Future[None], str] = {}
    with ThreadPoolExecutor(n_at_once) as pool:
        while order.is_active():
            ready += order.get_ready()
            while ready and len(running) < n_at_once:
                wants_forests = with_forests.isdisjoint(running.values())
                name = next((n for n in ready if (n in with_forests) == wants_forests), ready[0])
                ready.remove(name)
                running[pool.submit(run_one, name)] = name
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                order.done(running.pop(future))


def main(solutions: bool) -> None:
    prepare()
    isolate()
    start_server()
    stages = read_stages()
    run_all(stages, lambda name: run(name, stages[name], solutions), min(4, os.cpu_count() or 1))
    print("Done, with few trials and stand-in data. See build/quick/{notebooks,results,figures}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solutions", action="store_true", help="run the exercises' solutions too")
    main(parser.parse_args().solutions)

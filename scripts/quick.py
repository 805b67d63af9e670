"""Run every stage of dvc.yaml at a small scale, offline, in build/quick/."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import yaml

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
    for name in ["notebooks", "scripts"]:
        shutil.copytree(ROOT / name, FOLDER / name, ignore=shutil.ignore_patterns("output", ".*"))
    params = overlaid(read_yaml("params.yaml"), read_yaml("params.quick.yaml"))
    shutil.copy(ROOT / "dvc.yaml", FOLDER)
    (FOLDER / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))


def run(name: str, stage: dict[str, Any]) -> str:
    own = {"GRAPHITE_CACHE": str(FOLDER / "cache"), "OMP_NUM_THREADS": "1"}
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("GRAPHITE_")}
    command = [sys.executable, *stage["cmd"].split()[1:], *sys.argv[1:]]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=FOLDER, env=inherited | own, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stderr[-4000:]}\nThe stage {name} failed.")
    print(f"{name:<30}{time.perf_counter() - start:4.0f} s", flush=True)
    return name


def main() -> None:
    prepare()
    stages = read_stages()
    maker = {
        path: name
        for name, stage in stages.items()
        for entry in stage.get("outs", []) + stage.get("metrics", [])
        for path in entry
        if path.startswith("results/")
    }
    needs = {
        name: [maker[d] for d in stage["deps"] if d in maker] for name, stage in stages.items()
    }
    order = TopologicalSorter(needs)
    order.prepare()
    running: set[Future[str]] = set()
    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
    try:
        while order.is_active():
            running |= {pool.submit(run, name, stages[name]) for name in order.get_ready()}
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            order.done(*(future.result() for future in finished))
    finally:
        pool.shutdown(cancel_futures=True)
    print("Done, with few trials and stand-in data. See build/quick/{notebooks,results,figures}.")


if __name__ == "__main__":
    main()

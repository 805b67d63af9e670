"""One `dvc repro`, timed by stage: python benchmarks/pipeline.py {figures,all}.

`figures` deletes figures/ first, and `all` runs every stage from an empty cache of tasks. Both
work in this folder, and end by naming any figure that differs from before.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

HERE = Path(__file__).resolve().parent
FIGURES = HERE.parent / "figures"


def read_figures() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in FIGURES.glob("*")}


def repro(*options: str, **environment: str) -> pd.Series:
    """The seconds from each stage's start to the next one's, with DVC's own work."""
    command, starts = [sys.executable, "-m", "dvc", "repro", *options], {}
    environment = {**os.environ, **environment, "PYTHONUNBUFFERED": "1"}
    starts["DVC, before the first stage"] = time.perf_counter()
    with subprocess.Popen(
        command, cwd=HERE.parent, env=environment, stdout=subprocess.PIPE, text=True
    ) as run:
        for line in run.stdout or ():
            if stage := re.match("Running stage '(.+)'", line):
                starts[stage[1]] = time.perf_counter()
                print(stage[1], flush=True)
    if run.returncode:
        raise SystemExit("dvc repro failed. `git restore figures` brings back any that are gone.")
    times = pd.Series(starts, name="seconds").rename_axis("stage")
    return times.shift(-1, fill_value=time.perf_counter()) - times


def main(what: str) -> None:
    before = read_figures()
    if what == "figures":
        shutil.rmtree(FIGURES)
        seconds = repro()
    else:
        with tempfile.TemporaryDirectory() as cache:
            seconds = repro("--force", GRAPHITE_CACHE=cache)
    seconds.to_csv(HERE / "results" / f"pipeline_{what}.csv", float_format="%.1f")
    changed = sorted({name for name, _ in before.items() ^ read_figures().items()})
    print(seconds.round(1).to_string())
    print(f"{seconds.sum() / 60:.1f} minutes. Changed figures: {', '.join(changed) or 'none'}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["figures", "all"])
    main(parser.parse_args().what)

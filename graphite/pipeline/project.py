"""A notebook's view of the repository: its parameters, results and figures."""

import json
import os
import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from graphite.core.atomic import replacing
from graphite.pipeline.display import say
from graphite.pipeline.runner import Task, run_tasks
from graphite.pipeline.stages import load_stage

_MOST_LINES_SHOWN = 20
_LIBRARIES = [
    "numba",
    "numpy",
    "pandas",
    "rdkit",
    "scikit-learn",
    "scipy",
    "stochtree",
    "torch",
    "torch-geometric",
]


class Project:
    """The nearest folder, from the current one upwards, that holds params.yaml."""

    def __init__(self) -> None:
        folders = [f for f in (Path.cwd(), *Path.cwd().parents) if (f / "params.yaml").exists()]
        if not folders:
            raise FileNotFoundError("No params.yaml was found. Run this inside the repository.")
        self.root = folders[0]
        self.params = yaml.safe_load((self.root / "params.yaml").read_bytes())
        self._seconds: dict[Any, float] = {}

    def run(
        self, stage: str, function: Callable[..., Any], tasks: list[Task], shared: Any = None
    ) -> Any:
        """Run tasks as `runner` in params.yaml says, and record their cost in results/runs/."""
        runner = self.params["runner"]
        workers = int(os.environ.get("GRAPHITE_WORKERS") or runner["workers"])
        scheduler = os.environ.get("GRAPHITE_SCHEDULER") or runner["scheduler"]
        result = run_tasks(
            function, tasks, shared, workers=workers, scheduler=scheduler, seconds=self._seconds
        )
        self.record(stage)
        return result

    def stage(self, name: str) -> Any:
        """The functions that notebooks/stages/NAME.ipynb defines."""
        return load_stage(self.root / "notebooks" / "stages" / f"{name}.ipynb")

    def show_stages(self, *stages: str) -> None:
        """Show the methods and grid of these stages, and the command that runs them again."""
        pipeline = yaml.safe_load((self.root / "dvc.yaml").read_bytes())["stages"]
        names = {name: name for name in pipeline} | {
            item: f"{name}@{item}"
            for name, entry in pipeline.items()
            for item in entry.get("foreach", [])
        }
        copies = json.loads(json.dumps({stage: self.params.get(stage) for stage in stages}))
        chosen = {stage: settings for stage, settings in copies.items() if settings}
        settings = yaml.safe_dump(
            chosen, sort_keys=False, default_flow_style=None, width=96, allow_unicode=True
        )
        targets = " ".join(names[stage] for stage in stages)
        command = f"To compute it again:\n\n```sh\ndvc repro {targets}\n```"
        details = "details" if settings.count("\n") > _MOST_LINES_SHOWN else "details open"
        title = "<summary>The settings, from <code>params.yaml</code></summary>"
        folded = f"<{details}>{title}\n\n```yaml\n{settings}```\n\n</details>\n\n"
        say(folded + command if chosen else command)

    def describe(self, scores: pd.DataFrame) -> None:
        """Say how many trials are behind these scores, and on which data."""
        data = (
            "**stand-ins** cut from the bundled screen"
            if self.params["stand_in"]
            else "the real screens"
        )
        say(f"These results come from {scores['seed'].nunique()} trials on {data}.")

    def record(self, stage: str) -> None:
        """Note the stage's cost so far. A cached task counts with the time that it once took."""
        record = {
            "tasks": len(self._seconds),
            "cpu_seconds": round(sum(self._seconds.values()) or time.process_time(), 1),
            "hardware": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
            "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        }
        self.write_json(record, f"runs/{stage}")

    def read(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.root / "results" / f"{name}.csv")

    def write(self, table: pd.DataFrame, name: str) -> None:
        text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        self.write_text(text, f"{name}.csv")

    def write_json(self, values: dict[str, Any], name: str) -> None:
        self.write_text(json.dumps(values, indent=2) + "\n", f"{name}.json")

    def write_text(self, text: str, file_name: str) -> None:
        with replacing(self.root / "results" / file_name) as scratch:
            scratch.write_bytes(text.encode())

    def save(self, figure: Any, name: str) -> None:
        """Write figures/NAME.png and .pdf, undated, so that equal figures are equal files."""
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # or each file, and the notebook, would lay it out again
        for suffix, metadata in [("png", None), ("pdf", {"CreationDate": None})]:
            with replacing(self.root / "figures" / f"{name}.{suffix}") as scratch:
                figure.savefig(scratch, dpi=150, bbox_inches="tight", metadata=metadata)

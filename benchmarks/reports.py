"""From a file to a saved report, with the defaults: python benchmarks/reports.py [--small].

Each time runs from reading the CSV file to writing the page and its tables. Compiling, which
happens once after installing, is left out.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import graphite as gi

HERE = Path(__file__).parent


def trial(n: int, arms: int, censored: bool) -> tuple[pd.DataFrame, dict]:
    """A simulated trial with 16 covariates. A third arm is drawn from both of the others."""
    X, treatment, days, event, effect = gi.datasets.simulate_trial(n, random_state=0)
    rng, arm = np.random.default_rng(1), np.where(treatment, "intensive", "standard")
    table = X.assign(arm=arm, days=days, event=event, score=rng.normal(treatment * effect, 200))
    settings = {"outcome": "days", "event": "event", "horizon": 1095}
    settings = settings if censored else {"outcome": "score"}
    if arms == 3:
        table["arm"] = np.where(rng.random(n) < 1 / 3, "stepped", arm)
        settings |= {"cost": {"stepped": 1000, "intensive": 2000}, "worth": 100}
    return table, settings | {"covariates": list(X), "priorities": ["SBP"], "subgroups": ["Age"]}


def timed(case: str, rows: int, analyse: Callable[[Path], Any], table: pd.DataFrame) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder) / "table.csv", index=False)
        start, cpu = time.perf_counter(), time.process_time()
        page = analyse(file).save(Path(folder) / "report.html")
        return {
            "case": case,
            "rows": rows,
            "seconds": time.perf_counter() - start,
            "cpu_seconds": time.process_time() - cpu,
            "page_kb": page.stat().st_size / 1000,
        }


def measure_trial(n: int, arms: int, censored: bool) -> dict:
    table, settings = trial(n, arms, censored)
    settings |= {"treatment": "arm", "control_value": "standard", "higher_is_better": True}
    case = f"trial, {arms} arms, {'censored times' if censored else 'a measurement'}"
    return timed(case, n, partial(gi.analyse_trial, **settings), table)


def measure_screen(units: int, drugs: int) -> dict:
    """A corner of the bundled screen, with all of its covariates."""
    screen = gi.datasets.load_screen("gdsc17")
    smiles = screen.smiles.drop_duplicates().head(drugs)
    outcomes = screen.outcomes[smiles.index].head(units).rename_axis("unit")
    tables = {
        "covariates": screen.covariates.head(units).rename_axis("unit").reset_index(),
        "smiles": smiles.rename_axis("drug").reset_index(name="smiles"),
    }
    analyse = partial(gi.analyse_screen, **tables, higher_is_better=True)
    return timed(f"screen, {drugs} drugs", units, analyse, outcomes.reset_index())


if __name__ == "__main__":
    small = "--small" in sys.argv
    cases = [(2, False), (2, True), (3, True)]
    for case in cases:
        measure_trial(400, *case)  # Compile, or load from the cache.
    sizes = [600] if small else [2_000, 20_000]
    rows = [measure_trial(n, *case) for case in cases for n in sizes]
    screens = [(40, 5)] if small else [(100, 20), (500, 50)]
    table = pd.DataFrame(rows + [measure_screen(*size) for size in screens])
    if not small:
        table.to_csv(HERE / "results" / "reports.csv", index=False, float_format="%.4g")
    print(table.to_string(index=False))

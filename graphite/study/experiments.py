"""From an experiment in params.yaml to its screens, its estimators and their scores."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from sklearn.model_selection import ParameterGrid

from graphite.datasets.screens import Screen, load_screen
from graphite.models.lookup import build_model
from graphite.pipeline.project import Project
from graphite.pipeline.runner import Task, run_tasks

run_trials = run_tasks  # for tasks that are trials of the paper's protocol
_MAIN_SETTING = {"eta": [40], "drug_share": [1.0], "zero_shot": [False]}
_STAND_IN_SHAPES = {"ccle": (100, 20), "gdsc": (120, 24), "gdsc17": (110, 22)}


def small_screen(n_units: int = 300, n_drugs: int = 30) -> Screen:
    """A corner of the bundled screen, on which every method fits in a moment."""
    screen = load_screen("gdsc17")
    outcomes = screen.outcomes.iloc[:n_units, :n_drugs]
    return Screen(screen.covariates.iloc[:n_units, :n_units], outcomes, screen.smiles[:n_drugs])


def build_models(
    methods: dict[str, dict[str, Any]], changes: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The estimator of each method, with those of the `changes` that are among its settings."""
    models = {name: build_model(**entry) for name, entry in methods.items()}
    for model in models.values():
        model.set_params(**{k: v for k, v in (changes or {}).items() if k in model.get_params()})
    return models


def settings_of(experiment: dict[str, Any]) -> Iterable[dict[str, Any]]:
    """The arguments of `draw_trial` at each point of the experiment's grid.

    Each is spelt out whole, so that equal fits in two experiments share a cache entry.
    """
    return ParameterGrid({name: experiment.get(name, main) for name, main in _MAIN_SETTING.items()})


def trials_of(
    experiment: dict[str, Any], models: dict[str, Any], seeds: Iterable[int]
) -> list[Task]:
    """The arguments of `score_method`, for each seed, setting and model."""
    return [
        {"method": name, "model": model, "seed": seed, **setting}
        for seed in seeds
        for setting in settings_of(experiment)
        for name, model in models.items()
    ]


def run_on_screens(
    project: Project,
    stage: str,
    function: Callable[..., Any],
    tasks: list[Task] | dict[str, list[Task]],
) -> pd.DataFrame:
    """`project.run` on each of the stage's screens, with a column that names the screen.

    `tasks` are the same for every screen, or a dict of each screen's own.
    """
    tables = {}
    for name in project.params[stage]["screens"]:
        stand_in = project.params["stand_in"]
        screen = small_screen(*_STAND_IN_SHAPES[name]) if stand_in else load_screen(name)
        own = tasks[name] if isinstance(tasks, dict) else tasks
        tables[name] = project.run(stage, function, own, screen)
    return pd.concat(tables, names=["screen"]).reset_index("screen").reset_index(drop=True)

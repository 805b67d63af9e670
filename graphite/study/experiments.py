"""From the entries of params.yaml to screens, estimators and lists of trials."""

from typing import Any

from sklearn.model_selection import ParameterGrid

import graphite
from graphite.datasets.screens import Screen, load_screen

_PAPER_SETTING = {"eta": [40], "drug_share": [1.0], "zero_shot": [False]}
_STAND_IN_SHAPES = {"ccle": (100, 20), "gdsc": (120, 24), "gdsc17": (110, 22)}


def study_screen(name: str, stand_in: bool) -> Screen:
    """The named screen or, for a run without downloads, a corner of the bundled one."""
    if not stand_in:
        return load_screen(name)
    screen, (n_units, n_drugs) = load_screen("gdsc17"), _STAND_IN_SHAPES[name]
    outcomes = screen.outcomes.iloc[:n_units, :n_drugs]
    return Screen(screen.covariates.iloc[:n_units, :n_units], outcomes, screen.smiles[:n_drugs])


def build_model(model: str, **settings: Any) -> Any:
    """The estimator that an entry of `methods` describes."""
    return getattr(graphite, model)(**settings)


def experiment_tasks(
    experiment: dict[str, Any], methods: dict[str, Any], seeds: range
) -> list[dict[str, Any]]:
    """One task for each seed, setting and method.

    Every task spells out its whole setting, so equal fits in two experiments share a cache entry.
    """
    grid = {name: experiment.get(name, default) for name, default in _PAPER_SETTING.items()}
    models = {name: build_model(**methods[name]) for name in experiment["methods"]}
    return [
        {"method": name, "model": model, "seed": seed, **setting}
        for seed in seeds
        for setting in ParameterGrid(grid)
        for name, model in models.items()
    ]


def tuning_methods(grids: dict[str, Any], methods: dict[str, Any]) -> dict[str, Any]:
    """An entry of `methods` for each point of each method's grid, named `method: settings`."""
    return {
        f"{name}: " + ", ".join(f"{key}={value}" for key, value in point.items()): methods[name]
        | point
        for name, grid in grids.items()
        for point in ParameterGrid(grid)
    }

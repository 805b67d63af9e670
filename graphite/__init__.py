"""Who benefits from which treatment. Names load on first use, so that forests never load torch."""

from importlib import import_module
from typing import Any

_SUBPACKAGES = ["datasets", "evaluation", "files", "forests", "models", "plots", "report", "study"]
_HOMES = {
    "load": "storage",
    "Mean": "models.simple",
    "DrugMean": "models.simple",
    "OLS": "models.simple",
    "BART": "models.bart",
    "TreatmentEmbedding": "models.neural",
    "TARNet": "models.neural",
    "CFR": "models.neural",
    "GNN": "models.neural",
    "GNNMMD": "models.neural",
    "GraphITE": "models.neural",
    "GANITE": "models.ganite",
    "SIN": "models.sin",
    "BoostedTrees": "models.boosting",
    "GraphGP": "models.graphgp",
    "CausalForest": "forests.causal",
    "CausalSurvivalForest": "forests.survival",
    "rate": "evaluation.rate",
    "aipw_scores": "evaluation.aipw",
    "sequential_test": "evaluation.sequential",
}
__all__ = [*_SUBPACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"graphite.{name}")
    if name in _HOMES:
        return getattr(import_module(f"graphite.{_HOMES[name]}"), name)
    raise AttributeError(f"graphite has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Outcome models by their public names, as params.yaml and notebook 13 give them."""

from typing import Any

import graphite
from graphite.models.base import OutcomeModel


def build_model(model: str, **settings: Any) -> Any:
    """`graphite.<model>(**settings)`."""
    kind = getattr(graphite, model, None)
    if not (isinstance(kind, type) and issubclass(kind, OutcomeModel)):
        raise ValueError(f"{model!r} is not a model of outcomes, such as GraphGP or GraphITE.")
    return kind(**settings)

"""Copies of an estimator that a rerun agrees with."""

from typing import Any, SupportsInt

from sklearn.base import clone


def seeded(estimator: Any, seed: SupportsInt, keep_own: bool = False) -> Any:
    """A clone with no progress bar, and `seed` as every `random_state`, nested ones too.

    With `keep_own`, a `random_state` that is already set stays.
    """
    changes: dict[str, Any] = {}
    for name, value in estimator.get_params().items():
        if name.endswith("random_state") and (value is None or not keep_own):
            changes[name] = int(seed)
        elif name == "progress":
            changes[name] = False
    return clone(estimator).set_params(**changes)

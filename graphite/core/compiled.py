"""The one way in which a loop is compiled."""

from typing import Any

from numba import njit


def compiled(function: Any) -> Any:
    """numba's version of `function`, which frees the GIL and is kept on disk between runs."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return njit(**options)(function)

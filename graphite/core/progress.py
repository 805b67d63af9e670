"""The progress bar of a long fit."""

from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def progress_bar(steps: Iterable[Any] | None, label: str, show: bool, **options: Any) -> Any:
    """A bar that appears only once the work has lasted a few seconds, and then leaves no trace."""
    return tqdm(steps, desc=label, disable=not show, **{"delay": 3, "leave": False, **options})

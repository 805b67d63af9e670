"""The progress bar of a long fit."""

from collections.abc import Iterable
from typing import Any

from tqdm import auto  # not its class, which would make a task's digest differ inside a notebook


def progress_bar(steps: Iterable[Any] | None, label: str, show: bool, **options: Any) -> Any:
    """A bar that appears only once the work has lasted a few seconds, and then leaves no trace."""
    return auto.tqdm(steps, desc=label, disable=not show, **{"delay": 3, "leave": False, **options})

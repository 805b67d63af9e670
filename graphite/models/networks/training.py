"""Algorithm 1 with early stopping: the one training loop of every neural model."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from graphite.core.progress import progress_bar
from graphite.models.networks.optimiser import StackedAdamW

MAX_STEPS_BETWEEN_CHECKS = 100


class Schedule(NamedTuple):
    learning_rate: float
    treatment_pace: float
    weight_decay: float
    batch_size: int
    max_epochs: int
    patience: int
    progress: bool


def train(
    network: nn.Module,
    loss: Callable[[np.ndarray, np.ndarray], Tensor],
    validation_error: Callable[[], Tensor] | None,
    n_rows: int,
    schedule: Schedule,
    rng: np.random.Generator,
    n_members: int = 1,
) -> np.ndarray:
    """Grow `network` to `n_members`, train them, and leave each at its best validation error.

    `loss(rows, members)` gives one value for each member still training. A member leaves the stack
    after `patience` checks without gain. Returns the (checks, members) errors, NaN once it left.
    """
    state = list(network.state_dict(keep_vars=True).values())
    _keep_members(state, np.zeros(n_members, int))
    best = [value.detach().clone() for value in state]
    optimisers = _optimisers(network, schedule)
    members, errors = np.arange(n_members), []
    for batches in _rounds(n_rows, schedule, rng):
        for rows in batches:
            loss(rows, members).sum().backward()
            for optimiser in optimisers:
                optimiser.step()
        if validation_error is None:
            continue
        errors.append(np.full(n_members, np.nan))
        with torch.no_grad():
            errors[-1][members] = validation_error().cpu().numpy()
        if not np.isfinite(errors[-1][members]).all():
            raise FloatingPointError("Training diverged. Lower learning_rate.")
        waited = (len(errors) - 1 - np.nanargmin(errors, axis=0))[members]
        for i in np.flatnonzero(waited == 0).tolist():
            member = int(members[i])
            for kept, value in zip(best, state, strict=True):
                kept[member] = value.data[i]
        staying = np.flatnonzero(waited < schedule.patience)
        if len(staying) == 0:
            break
        if len(staying) < len(members):
            members = members[staying]
            _keep_members(state, staying)
            for optimiser in optimisers:
                optimiser.keep(staying)
    if validation_error is not None:
        for kept, value in zip(best, state, strict=True):
            value.data = kept
    return np.array(errors)


def _rounds(
    n_rows: int, schedule: Schedule, rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """The batches between two checks: an epoch, or a part of a long one."""
    # Batches of equal size, because a penalty estimated from a few leftover rows is mostly noise.
    n_batches = -(-n_rows // schedule.batch_size)
    for _ in progress_bar(range(schedule.max_epochs), "epochs", schedule.progress):
        batches = np.array_split(rng.permutation(n_rows), n_batches)
        for start in range(0, n_batches, MAX_STEPS_BETWEEN_CHECKS):
            yield batches[start : start + MAX_STEPS_BETWEEN_CHECKS]


def _optimisers(network: nn.Module, schedule: Schedule) -> list[StackedAdamW]:
    """One for each learning rate."""
    by_pace: dict[float, list[Tensor]] = {}
    for name, weights in network.named_parameters():
        if weights.requires_grad:
            pace = schedule.treatment_pace if name.startswith("psi.") else 1
            by_pace.setdefault(pace, []).append(weights)
    return [
        StackedAdamW(weights, schedule.learning_rate * pace, schedule.weight_decay)
        for pace, weights in by_pace.items()
    ]


def _keep_members(state: list[Tensor], members: np.ndarray) -> None:
    for value in state:
        value.data = value.data[members]

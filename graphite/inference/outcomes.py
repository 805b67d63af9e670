"""A study's outcomes, fully observed or censored, and whether the follow-up can bear a horizon."""

import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import mode

from graphite.core.inputs import binary, numbers
from graphite.inference.arms import Arms

TARGETS = ("rmst", "survival_probability")
FEW_EVENTS = 20


class Outcome(NamedTuple):
    """What `observed` or `censored` read."""

    given: dict[str, Any]  # the user's own arguments, whose rows must match the others'
    y: np.ndarray  # the outcome, or the time
    event: np.ndarray | None = None
    horizon: float = np.inf
    target: str = "rmst"

    @property
    def columns(self) -> list[np.ndarray]:
        return [self.y] if self.event is None else [self.y, self.event]

    @property
    def telling(self) -> np.ndarray:
        """The units with an event within the horizon, or with any but the commonest outcome."""
        return unusual(self.y) if self.event is None else self.event & (self.y <= self.horizon)

    def check_follow_up(self, arms: Arms, used: np.ndarray) -> None:
        if self.event is None:
            return
        time, event = self.y[used], self.event[used]
        if not event.any():
            raise ValueError("event shows no events. Use 1 for an event and 0 for censoring.")
        # An arm whose last patient had the event is known beyond that time: no one is left.
        last = [np.where(in_arm, time, -1).argmax() for in_arm in arms.indicators[used].T]
        limit = min([time.argmax(), *(unit for unit in last if not event[unit])], key=time.take)
        if self.horizon > time[limit]:
            raise ValueError(
                f"horizon={self.horizon} is beyond all follow-up in "
                f"{arms.spoken(arms.codes[used][limit])}. The longest usable horizon is "
                f"{time[limit]}; a shorter one, that many units reach, is more reliable."
            )
        n_events = np.count_nonzero(self.telling[used])
        if n_events == 0:
            raise ValueError(
                f"There are no events within horizon={self.horizon}. "
                f"Choose a horizon beyond the first event, at time {time[event].min()}."
            )
        if n_events < FEW_EVENTS:
            warnings.warn(
                f"Only {n_events} events fall within horizon={self.horizon}: too rare to learn "
                "from, whatever a forest's min_child_share and min_samples_leaf allow. Differences "
                "between predicted effects will be mostly noise.",
                stacklevel=4,
            )


def observed(y: Any) -> Outcome:
    return Outcome({"y": y}, numbers(y, "y"))


def censored(time: Any, event: Any, horizon: Any, target: str) -> Outcome:
    times, events = numbers(time, "time"), binary(event, "event").astype(bool)
    if target not in TARGETS:
        raise ValueError(f"target must be one of {TARGETS}, not {target!r}.")
    if not isinstance(horizon, Real) or not float(horizon) > 0:
        raise ValueError(f"horizon must be a positive number, not {horizon!r}.")
    if (times < 0).any():
        raise ValueError(
            f"time is negative for {np.sum(times < 0)} units (first at position "
            f"{np.argmax(times < 0)}). Measure it from each unit's entry to the study."
        )
    return Outcome({"time": time, "event": event}, times, events, horizon, target)  # type: ignore[arg-type]


def unusual(y: np.ndarray) -> np.ndarray:
    """Where the outcome is any but the commonest."""
    return y != mode(y).mode

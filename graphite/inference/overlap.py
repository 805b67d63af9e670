"""Whether the units of one arm can speak for a population."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphite.inference.arms import Arms

POOR_OVERLAP = 0.05  # for two arms: a tenth of an even chance
# An arm is absent where its chance is under 1% and under a tenth of its overall share, and
# fewer than 20 of its units turn up. A rare arm, spread evenly, is absent nowhere.
NO_CHANCE, FEW_UNITS = 0.01, 20
MOST_UNREPRESENTED = 0.1


class NoOverlap(ValueError):
    """The effect for a population is not identified, as an arm is absent from too much of it."""


class Assignment(NamedTuple):
    """Who got which arm, and each unit's chance of every arm."""

    arms: Arms
    chances: np.ndarray  # (units, arms)

    @property
    def inverse(self) -> np.ndarray:
        """(units, arms): 1 / chance in each unit's own arm, and 0 in the others."""
        return self.arms.indicators / self.chances

    def arm_scores(self, means: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(units, arms): μ_k + 1{W = k} (Y - μ_k) / e_k, whose mean is that of arm k's outcome."""
        return means + self.inverse * (y[:, None] - means)

    def spread(self, arms: list[int]) -> np.ndarray:
        """How much each unit's score, for these arms, magnifies the noise in its outcome."""
        return np.maximum(self.inverse[:, arms].sum(axis=1), 1)

    def require_overlap(
        self, weights: np.ndarray, arms: Iterable[int], population: int | None = None
    ) -> None:
        """Refuse a population that one of the arms cannot stand for: all units, or one arm's."""
        within = weights * (population is None or self.arms.codes == population)
        for arm in arms:
            share = within @ self._lacks(arm, weights > 0) / (within.sum() or 1)
            if arm != population and share > MOST_UNREPRESENTED:
                who = "these units"
                if population is not None:
                    who = f"the {self.arms.names[population]} units"
                raise NoOverlap(
                    f"The effect for {who} is not identified, for lack of overlap: {share:.0%} of "
                    f"them are of a kind that is almost never in {self.arms.spoken(arm)}. "
                    + self._remedy(arm if population is None else None)
                )

    def _remedy(self, scarce: int | None) -> str:
        target = "treated" if scarce else "control"
        other = "" if scarce is None else f"ate(target={target!r}) or "
        return (
            f"Ask a forest for {other}ate(target='overlap'), or analyse only the units whose "
            f"propensity is at least {poor_chance(self.chances):.2g} for every arm."
        )

    def _lacks(self, arm: int, used: np.ndarray) -> np.ndarray:
        in_arm = self.arms.codes == arm
        thin = used & (self.chances[:, arm] < min(NO_CHANCE, in_arm.mean() / 10))
        found, if_even = np.sum(thin & in_arm), thin.sum() * in_arm.mean()
        return thin & (found + 2 < min(FEW_UNITS, if_even / 3))


def poor_chance(chances: np.ndarray) -> float:
    return 2 * POOR_OVERLAP / chances.shape[1]


def usable_chances(chances: np.ndarray, estimated: bool, stacklevel: int) -> np.ndarray:
    """Refuse a stated chance of 0 or 1, and keep an estimated one just clear of both."""
    outside = ((chances <= 0) | (chances >= 1)).any(axis=1)
    if outside.any() and not estimated:
        raise ValueError(
            f"propensity is not strictly between 0 and 1 for {outside.sum()} units (first at "
            f"position {outside.argmax()}). Effects need overlap: every unit must have had a "
            "chance of every arm. Leave out the kinds of unit that had none."
        )
    if poor := np.count_nonzero(chances.min(axis=1) < poor_chance(chances)):
        warnings.warn(
            f"{'The estimated propensity' if estimated else 'propensity'} gives some arm a chance "
            f"under {poor_chance(chances):.2g} for {poor} of {len(chances)} units. With such poor "
            "overlap a few units can dominate the scores, which widens the intervals.",
            stacklevel=stacklevel + 1,
        )
    if not estimated:
        return chances
    chances = chances.clip(1 / len(chances) ** 1.5)
    return chances / chances.sum(axis=1, keepdims=True)

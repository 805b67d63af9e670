"""Whether the units of one arm can speak for a population."""

import warnings
from typing import NamedTuple

import numpy as np

POOR_OVERLAP = 0.05
# An arm is absent where its chance is under 1% and under a tenth of its overall share, and
# fewer than 20 of its units turn up. A rare arm, spread evenly, is absent nowhere.
NO_CHANCE, FEW_UNITS = 0.01, 20
MOST_UNREPRESENTED = 0.1
ARMS = ("control", "treated")


class NoOverlap(ValueError):
    """The effect for a population is not identified, as an arm is absent from too much of it."""


class Assignment(NamedTuple):
    """Who was treated, and with what chance."""

    treated: np.ndarray
    propensity: np.ndarray

    @property
    def spread(self) -> np.ndarray:
        """How much each unit's score magnifies the noise in its outcome."""
        return 1 / np.where(self.treated, self.propensity, 1 - self.propensity)

    def require_overlap(self, weights: np.ndarray, target: str = "all") -> None:
        """Refuse a target, among the units of positive weight, that an arm cannot stand for."""
        population = weights * (target == "all" or self.treated == (target == "treated"))
        for arm, name in enumerate(ARMS):
            share = population @ self._lacks(arm, weights > 0) / (population.sum() or 1)
            if name != target and share > MOST_UNREPRESENTED:
                who = "these units" if target == "all" else f"the {target} units"
                other = "" if target != "all" else f"ate(target={name!r}) or "
                raise NoOverlap(
                    f"The effect for {who} is not identified, for lack of overlap: {share:.0%} of "
                    f"them are of a kind that is almost never in the {name} arm. Ask a forest for "
                    f"{other}ate(target='overlap'), or analyse only the units whose propensity is "
                    f"between {POOR_OVERLAP} and {1 - POOR_OVERLAP}."
                )

    def _lacks(self, arm: int, used: np.ndarray) -> np.ndarray:
        in_arm, chance = self.treated == arm, self.propensity if arm else 1 - self.propensity
        thin = used & (chance < min(NO_CHANCE, in_arm.mean() / 10))
        found, if_even = np.sum(thin & in_arm), thin.sum() * in_arm.mean()
        return thin & (found + 2 < min(FEW_UNITS, if_even / 3))


def usable_propensity(propensity: np.ndarray, estimated: bool) -> np.ndarray:
    """Refuse a stated chance of 0 or 1, and keep an estimated one just clear of both."""
    outside = (propensity <= 0) | (propensity >= 1)
    if outside.any() and not estimated:
        raise ValueError(
            f"propensity is not strictly between 0 and 1 for {outside.sum()} units (first at "
            f"position {outside.argmax()}). Effects need overlap: every unit must have had a "
            "chance of either arm. Leave out the kinds of unit that had none."
        )
    if poor := np.count_nonzero(np.minimum(propensity, 1 - propensity) < POOR_OVERLAP):
        warnings.warn(
            f"{'The estimated propensity' if estimated else 'propensity'} is within "
            f"{POOR_OVERLAP} of 0 or 1 for {poor} of {len(propensity)} units. With such poor "
            "overlap a few units can dominate the scores, which widens the intervals.",
            stacklevel=4,
        )
    least = 1 / len(propensity) ** 1.5
    return propensity.clip(least, 1 - least) if estimated else propensity

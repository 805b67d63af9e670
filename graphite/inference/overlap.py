"""The check that every unit had a real chance of either arm."""

import warnings

import numpy as np

POOR_OVERLAP = 0.05


def check_overlap(propensity: np.ndarray, estimated: bool) -> None:
    """Refuse a propensity of 0 or 1, and warn of those near it."""
    source = "The estimated propensity" if estimated else "propensity"
    outside = (propensity <= 0) | (propensity >= 1)
    if outside.any():
        raise ValueError(
            f"{source} is not strictly between 0 and 1 for {outside.sum()} units (first at "
            f"position {outside.argmax()}). Effects need overlap: every unit must have had a "
            "chance of either arm. Leave out the kinds of unit that had none or, in a "
            "randomised trial, pass the chance of treatment as propensity."
        )
    if poor := np.count_nonzero(np.minimum(propensity, 1 - propensity) < POOR_OVERLAP):
        warnings.warn(
            f"{source} is within {POOR_OVERLAP} of 0 or 1 for {poor} of {len(propensity)} units. "
            "With such poor overlap a few units can dominate the scores, the ATE and the RATE.",
            stacklevel=3,
        )

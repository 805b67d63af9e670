"""The scale on which outcomes are modelled: logarithms, an assay's caps, and yes-or-no answers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr
from scipy.stats import norm

from graphite.core.scaling import mean_and_scale

SCALES = ("auto", "linear", "log")
LOG_RANGE, LOG_GAIN = 30, 0.05  # the least ratio of the outcomes, and gain in log likelihood a row
MIN_PILE = 5
CEILINGS = (1, 100)  # of shares and percentages, which a log scale would otherwise overshoot
FAR = 40  # standard deviations, beyond which a cap changes nothing


class Scale(NamedTuple):
    """An outcome is `recorded(z)`, for a standardised z that the process models."""

    log_sign: int  # 0 for a linear scale; otherwise the sign that all outcomes have
    mean: float
    std: float
    caps: np.ndarray  # (2, treatments + 1): what the assay can report; the last is for new ones
    is_binary: bool

    @property
    def is_plain(self) -> bool:
        """Whether the expected outcome follows from the expected z alone."""
        return self.is_binary or not (self.log_sign or np.isfinite(self.caps).any())

    def latent(self, y: np.ndarray) -> np.ndarray:
        sign = self.log_sign
        if self.is_binary and not np.isin(y, [0, 1]).all():
            raise ValueError("This model was fitted on outcomes of 0 and 1, so give only those.")
        if sign and (sign * y <= 0).any():
            raise ValueError(
                f"These outcomes are modelled on a log scale, so {y[sign * y <= 0][0]} cannot be "
                f"one. Give it as a bound, such as '<0.001', or fit with scale='linear'."
            )
        return ((sign * np.log(sign * y) if sign else y) - self.mean) / self.std

    def sides(self, y: np.ndarray, treatment: np.ndarray) -> np.ndarray:
        """1 at the upper cap, where the truth is at least y, and -1 at the lower."""
        low, high = self.caps[:, treatment]
        return 1.0 * (y == high) - (y == low)

    def recorded(self, z: np.ndarray, treatment: np.ndarray) -> np.ndarray:
        y, sign = z * self.std + self.mean, self.log_sign
        if self.is_binary:
            return y.clip(0, 1)
        return (sign * np.exp(sign * y) if sign else y).clip(*self.caps[:, treatment])

    def moments(
        self, mean: np.ndarray, variance: np.ndarray, treatment: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of the outcome, from those of z."""
        centre = self.recorded(mean, treatment)
        if self.is_binary:
            return centre, np.sqrt(centre * (1 - centre))
        if self.is_plain:
            return centre, np.sqrt(variance) * self.std
        mean, std, sign = mean * self.std + self.mean, np.sqrt(variance) * self.std, self.log_sign
        low, high = self.caps[:, treatment]
        if not sign:
            first, second = _clipped_normal(std, low - mean, high - mean)
            return (mean + first).clip(low, high), np.sqrt((second - first**2).clip(0))
        ends = np.sort([sign * low, sign * high], axis=0).clip(0)
        first, second = (_clipped_lognormal(k * sign * mean, k * std, *ends**k) for k in (1, 2))
        return (sign * first).clip(low, high), np.sqrt((second - first**2).clip(0))


def _clipped_normal(std: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first two moments of a centred normal, cut off at two ends."""
    a, b = (low / std).clip(-FAR, FAR), (high / std).clip(-FAR, FAR)
    below, above, at_a, at_b = ndtr(a), ndtr(-b), norm.pdf(a), norm.pdf(b)
    first = a * below + b * above + at_a - at_b
    second = a**2 * below + b**2 * above + 1 - below - above + a * at_a - b * at_b
    return first * std, second * std**2


def _clipped_lognormal(
    mean: np.ndarray, std: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The mean of exp(normal), cut off at two ends, which may be 0 and infinity."""
    with np.errstate(divide="ignore"):
        a, b = (np.log(low) - mean) / std, (np.log(high) - mean) / std
    between = np.exp(mean + std**2 / 2) * (ndtr(b - std) - ndtr(a - std))
    return low * ndtr(a) + between + np.where(np.isinf(high), 0, high) * ndtr(-b)


def learn_scale(y: np.ndarray, side: np.ndarray, treatment: np.ndarray, scale: str) -> Scale:
    """`treatment` holds the codes 0 to T - 1. `side` marks the bounds that were typed as such."""
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {SCALES}, not {scale!r}.")
    is_binary = set(np.unique(y)) == {0, 1} and not side.any()
    caps = np.array([-_upper_caps(-y, side, treatment), _upper_caps(y, side, treatment)])
    plain = Scale(0, 0.0, 1.0, caps, is_binary)
    sign = int(np.sign(y[0])) if (np.sign(y) == np.sign(y[0])).all() else 0
    if scale == "log" and not sign:
        raise ValueError("scale='log' needs outcomes that are all above 0, or all below.")
    side = sign * np.where(side, side, plain.sides(y, treatment))
    if scale == "log" or (scale == "auto" and sign and _prefers_log(sign * y, side, treatment)):
        plain, largest = plain._replace(log_sign=sign), np.abs(y).max()
        for ceiling in CEILINGS if not side.any() else ():
            if 0.8 * ceiling < largest <= ceiling:
                caps[int(sign > 0)] = sign * ceiling
    mean, std = mean_and_scale(plain.latent(y), if_constant=1.0)
    return plain._replace(mean=float(mean), std=float(std))


def _upper_caps(y: np.ndarray, side: np.ndarray, treatment: np.ndarray) -> np.ndarray:
    """Each treatment's top dose, or failing that the screen's, where outcomes pile up at it."""
    caps = np.full(treatment.max() + 2, np.inf)
    if len(np.unique(y)) > 2 * MIN_PILE and (plain := side == 0).any():
        values = pd.Series(y[plain])
        caps[:] = _pile(values)
        own = values.groupby(treatment[plain]).agg(_pile)
        caps[own.index] = np.minimum(own, caps[-1])
    return caps


def _pile(values: pd.Series) -> float:
    """The highest value, if it is far commoner than those just below it; otherwise infinity."""
    distinct, counts = np.unique(values, return_counts=True)
    is_pile = counts[-1] >= max(MIN_PILE, 3 * counts[-4:-1].max(initial=0)) and len(counts) > 1
    return distinct[-1] if is_pile else np.inf


def _prefers_log(y: np.ndarray, side: np.ndarray, treatment: np.ndarray) -> bool:
    """Box and Cox's comparison of normal likelihoods about each treatment's mean, with bounds."""
    if y.max() < LOG_RANGE * y.min() or np.sum(side == 0) < 2 * MIN_PILE:
        return False
    counts = np.bincount(treatment)

    def log_likelihood(z: np.ndarray) -> float:
        z = z - ((np.bincount(treatment, z) + z.mean()) / (counts + 1))[treatment]
        size = z.std()

        def loss(guess: np.ndarray) -> float:
            t = (z / size - guess[0]) / np.exp(guess[1])
            return -np.where(side, log_ndtr(-side * t), -(t**2) / 2 - guess[1]).mean()

        return -minimize(loss, [0.0, 0.0]).fun * len(z) - np.log(size) * np.sum(side == 0)

    gain = log_likelihood(np.log(y)) - np.log(y[side == 0]).sum() - log_likelihood(y)
    return bool(gain > LOG_GAIN * np.sum(side == 0))

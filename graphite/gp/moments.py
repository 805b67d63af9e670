"""The kernel from many pairs, with a covariance between treatments that is learned, not given.

Each round solves for the weights, and then moves every variance towards what the posterior says
of it. A unit's own effects are integrated out exactly, and the weights' uncertainty is counted
in the residuals, so features that memorise the units are not taken for an absence of noise.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import nnls

from graphite.gp.evidence import FLOOR, PRIOR, Variances
from graphite.gp.kernels import orthogonalise, treatment_kernel
from graphite.gp.pairs import Pairs, stand_in
from graphite.gp.process import Covariances, Process

ROUNDS = 10
MAX_FACTORS = 32
MAX_FACTOR_VALUES = 10_000_000
PRIOR_PAIRS = 10  # how many pairs it takes to move a treatment's spread from the usual
UNIT_TAILS = 10  # Student's degrees of freedom for a unit, so that an erratic one counts less
SLOPES_APART = 0.3  # the share of a treatment's own noise that recurs in its slopes


class Learned(NamedTuple):
    variances: Variances
    prior: Covariances
    spread: np.ndarray  # of each treatment's noise, relative to the usual
    pairs: Pairs  # with stand-ins for the bounds
    new_unit: float  # the variance that a new unit's factors need, to give the residuals' spread
    optimism: float  # by how much the fitted covariance understates the errors that are to come


class Learner:
    """`switched_on` marks the parts of `PRIOR` that are in use."""

    def __init__(
        self,
        pairs: Pairs,
        sides: np.ndarray,
        features: np.ndarray,
        knobs: np.ndarray,
        similarity: np.ndarray,
        switched_on: np.ndarray,
        own_scales: bool,
    ) -> None:
        self.given = self.pairs = pairs
        self.sides, self.raw_features, self.knobs = sides, features, knobs
        self.similarity, self.own_scales = similarity, own_scales
        (n, size), t = pairs.shape, pairs.treatment
        self.counts, per_unit = np.bincount(t), np.bincount(pairs.unit)
        self.gram = (features.T * per_unit) @ features
        self.switched_on = switched_on
        self.usual_row = per_unit @ per_unit / len(t)
        supported = min(size - 1, 2 * self.usual_row - 2, np.sqrt(MAX_FACTOR_VALUES / n))
        self.n_factors = int(np.clip(supported, 1, MAX_FACTORS))

        residuals = pairs.y - (np.bincount(t, pairs.y) / (self.counts + 1e-3))[t]
        usual = (residuals @ residuals + PRIOR["noise"]) / (len(t) - size + 1)
        own = (np.bincount(t, residuals**2) + PRIOR_PAIRS * usual) / (self.counts + PRIOR_PAIRS)
        scale = np.sqrt(own if own_scales else np.full(size, usual))
        self.together = (0.2 + 0.6 * np.eye(size)) * np.outer(scale, scale)
        self.loading = scale / np.sqrt(usual)
        self.uniqueness = 0.6 * scale**2
        self.level_start = np.array([PRIOR["drug"], PRIOR["structure"]]) * switched_on[:2]
        self.slopes_start = 0.05 * usual * np.append(switched_on[2:5], switched_on[3])
        self.level, self.slopes = self.level_start, self.slopes_start
        self.theta = np.zeros(knobs.shape[1])
        self.raw_weights: np.ndarray | None = None
        self.new_unit = 1.0
        self._factorise()

    def run(self, rng: np.random.Generator, rounds: Iterable[int]) -> Learned:
        for _ in rounds:
            self._round(rng)
        prior, noise = self._covariances(), np.average(self.uniqueness, weights=self.counts)
        slopes = structured(prior.slopes, self.similarity, self.switched_on[1])
        unit = float(np.mean(np.sum(prior.factors**2, axis=1)))
        level, features = np.append(1.0, self.level + FLOOR[0]), np.exp(self.knobs @ self.theta)
        variances = Variances(level, slopes, unit, float(noise), features)
        optimism = 1 + 1.5 * self.usual_row / (self.pairs.shape[0] + 2 * self.usual_row)
        return Learned(
            variances, prior, np.sqrt(self.uniqueness / noise), self.pairs, self.new_unit, optimism
        )

    def _round(self, rng: np.random.Generator) -> None:
        scale = np.exp(self.knobs @ self.theta / 2)
        rotation = orthogonalise(self.gram, scale)
        features = self.raw_features @ (scale[:, None] * rotation)
        noise = self.uniqueness[self.pairs.treatment] + self.pairs.error
        process = Process(self.pairs, features, self._covariances(), noise, is_exact=False)
        start = self.raw_weights
        if start is not None:
            start = np.column_stack([start[:, 0], start[:, 1:] / scale @ rotation])
        weights = process.solve(self.pairs.y, 0.01, start)
        self.raw_weights = np.column_stack([weights[:, 0], weights[:, 1:] @ rotation.T * scale])

        n_rehearsals = int(np.clip(8_000 // len(noise), 1, 4))
        truths, estimates = np.stack([process.rehearse(rng) for _ in range(n_rehearsals)], axis=1)
        self._update_weights_prior(process, weights[None], estimates, rotation)
        self._update_together(process, weights, truths - estimates)
        if self.sides.any():
            self.pairs = with_stand_ins(self.given, self.sides, process, weights)

    def _covariances(self) -> Covariances:
        level = treatment_kernel(np.append(1.0, self.level + FLOOR[0]), self.similarity)
        slopes = np.tensordot(self.slopes + FLOOR[0], self._slope_parts(), 1)
        return Covariances(level, slopes, self.factors, self.loading)

    def _slope_parts(self) -> np.ndarray:
        """Slopes may be shared, a treatment's own, follow structure, or follow the factors."""
        size, apart = len(self.loading), SLOPES_APART * self.uniqueness / self.loading**2
        together = self.factors @ self.factors.T + np.diag(apart)
        like_factors = together * size / together.trace()
        return np.array([np.ones((size, size)), np.eye(size), self.similarity, like_factors])

    def _update_weights_prior(
        self, process: Process, real: np.ndarray, rehearsed: np.ndarray, rotation: np.ndarray
    ) -> None:
        """MacKay's rule: a variance grows as far as its real weights outdo the rehearsed ones."""
        whites = [
            np.array([*map(process.in_prior_units, w)]) / len(w) ** 0.5 for w in (real, rehearsed)
        ]
        for_level, for_slopes = process.inverse_roots
        parts, slopes = self._slope_parts(), [white[..., 1:] for white in whites]
        # The levels are too few for one rehearsal, and nearly independent of the slopes.
        levels = whites[0][..., :1], np.diag(np.sqrt(1 - process.whitening.scale[:, 0] ** 2))[None]
        self.level = _mackay(self.level, self.level_start, parts[1:3], for_level, levels)
        self.slopes = _mackay(self.slopes, self.slopes_start, parts, for_slopes, slopes)

        squares, counts = (np.sum((white @ rotation.T) ** 2, axis=(0, 1)) for white in slopes)
        squares *= counts.sum() / (squares.sum() or 1)  # the overall size has just been updated
        gradient = self.knobs.T @ (squares - counts) / 2 - self.theta
        information = (self.knobs.T * (squares + counts) / 4) @ self.knobs + np.eye(len(gradient))
        self.theta = self.theta + np.linalg.solve(information, gradient).clip(-1.5, 1.5)

    def _update_together(self, process: Process, weights: np.ndarray, draws: np.ndarray) -> None:
        """A step of EM for the covariance of a unit's residuals, shrunk towards structure."""
        pairs, (n, size) = process.pairs, process.pairs.shape
        residuals = [pairs.y - process.fitted(weights)]
        residuals += [process.fitted(draw) / np.sqrt(len(draws)) for draw in draws]
        # Shrinking the correlations keeps the fit within a unit, and loses some overall spread.
        plain = pairs.error <= process.noise / 2  # which leaves out the vaguer stand-ins
        beyond_noise = np.sum((np.sum(np.square(residuals), axis=0) - process.noise)[plain])
        of_factors = np.sum(process.factors**2, axis=1)[pairs.treatment[plain]].sum()
        self.new_unit = float(np.clip(beyond_noise / (of_factors or 1), 1, 2))
        pulls = np.array([process.denoise(values) for values in residuals])
        distance = np.bincount(pairs.unit, np.sum(pulls * residuals, axis=0))
        trust = (UNIT_TAILS + np.bincount(pairs.unit)) / (UNIT_TAILS + distance)
        pulls *= np.sqrt(trust * distance.sum() / (trust @ distance or 1))[pairs.unit]
        scatter: Any = sum((table := pairs.table(pull)).T @ table for pull in pulls)
        gradient = (scatter if pairs.is_dense else scatter.toarray()) - process.information
        old = self.together
        new = old + old @ gradient @ old / n

        scale = self._rescaled(gradient, process.information)
        correlation = new / np.sqrt(np.outer(np.diag(new), np.diag(new)))
        weights = structured(correlation, self.similarity, self.switched_on[1])
        target = treatment_kernel(weights, self.similarity)
        correlation = _shrunk(correlation, target, (size + 10) / (size + 10 + 0.7 * n))
        self.together = correlation * np.outer(scale, scale)
        self._factorise()

    def _rescaled(self, gradient: np.ndarray, information: np.ndarray) -> np.ndarray:
        """Each treatment's spread, after a Newton step. EM barely moves one that few units took."""
        old, size = self.together, len(self.together)
        logs, pooling = np.log(np.diag(old)) / 2, PRIOR_PAIRS if self.own_scales else 1e9
        prior = pooling * (np.eye(size) - 1 / size) + np.eye(size) / size
        curvature = np.diag(self.counts) + old * information + prior
        step = np.linalg.solve(
            curvature, np.sum(old * gradient, axis=1) - pooling * (logs - logs.mean())
        )
        # Logarithms would shrink a variance that is far too large only slowly.
        return np.sqrt(np.maximum(np.diag(old) * (1 + 2 * step).clip(0.05, 20), FLOOR[-1]))

    def _factorise(self) -> None:
        """Split `together` into factors and each treatment's own noise."""
        variances, size = np.diag(self.together), len(self.together)
        noise = 0.9 / np.diag(np.linalg.inv(self.together))
        for _ in range(3):
            root = np.sqrt(noise)
            values, vectors = linalg.eigh(self.together / np.outer(root, root), driver="evd")
            top = slice(size - self.n_factors, size)
            factors = root[:, None] * vectors[:, top] * np.sqrt((values[top] - 1).clip(0))
            noise = np.maximum(variances - np.sum(factors**2, axis=1), 1e-3 * variances)
        self.together = factors @ factors.T + np.diag(noise)
        self.factors, self.uniqueness = factors / self.loading[:, None], noise


def with_stand_ins(given: Pairs, sides: np.ndarray, process: Process, weights: np.ndarray) -> Pairs:
    """The given pairs, with a Gaussian stand-in for each bound under what the others predict."""
    current = process.pairs
    errors, variances = process.left_out(current.y, weights)
    variances = np.maximum(variances - (current.error - given.error), FLOOR[-1])
    y, error = stand_in(given.y, sides, current.y - errors, variances)
    return given._replace(y=y, error=given.error + error)


def structured(covariance: np.ndarray, similarity: np.ndarray, use_structure: bool) -> np.ndarray:
    """The weights of the `treatment_kernel` that is nearest to a covariance."""
    apart, variance = ~np.eye(len(similarity), dtype=bool), np.diag(covariance).mean()
    if not apart.any():
        return variance * np.array([0.5, 0.5, 0])
    design = np.column_stack([np.ones(apart.sum()), similarity[apart] * use_structure])
    weights = nnls(design, covariance[apart])[0]
    shared, structural = weights * min(1, (1 - 1e-6) * variance / (weights.sum() or 1))
    return np.array([shared, variance - shared - structural, structural])


def _shrunk(sample: np.ndarray, target: np.ndarray, share: float) -> np.ndarray:
    """A correlation moved towards the target, direction by direction.

    Chance can shrink a variance only by some factor, so one far below the target's is believed.
    """
    values, vectors = linalg.eigh(sample, target)
    values = values.clip(1e-6)  # fewer units than treatments leave some directions empty
    values += share * (1 - values) * np.minimum(1, 3 * values)
    basis = target @ vectors
    moved = basis * values @ basis.T
    return moved / np.sqrt(np.outer(np.diag(moved), np.diag(moved)))


def _mackay(
    variances: np.ndarray,
    start: np.ndarray,
    parts: np.ndarray,
    inverse_root: np.ndarray,
    whites: Iterable[np.ndarray],
) -> np.ndarray:
    """New weights for the parts of a covariance. Each has one made-up observation, its start."""
    pulls = (inverse_root.T @ np.hstack([*white]) for white in whites)
    real, rehearsed = (variances * np.tensordot(parts, pull @ pull.T) for pull in pulls)
    return (variances * real + start) / (rehearsed + 1)

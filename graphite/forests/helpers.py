"""The forests that any estimator of effects leans on: for chances, outcomes and censoring."""

import warnings

import numpy as np
from scipy.linalg import helmert

from graphite.forests.binning import bin_codes, learn_cuts
from graphite.forests.censoring import Adjusted, adjust_for_censoring, follow_up
from graphite.forests.engine import Sample, Workers
from graphite.forests.ratio import regress
from graphite.inference.design import Design
from graphite.inference.outcomes import Outcome
from graphite.inference.overlap import usable_chances

MIN_NODE_PER_ARM = 5
LOW_CHANCE_FOR_UNIT, LOW_CHANCE_FOR_ARM = 0.05, 0.15  # of being still uncensored


class HelperForests:
    """Out-of-bag estimates for a design, from forests of `n_trees`, an even number.

    chances : (units, arms), as stated or else estimated.
    """

    def __init__(
        self,
        design: Design,
        n_trees: int,
        rng: np.random.Generator,
        workers: Workers,
        max_features: int | None = None,
        min_child_share: float = 0.05,
    ) -> None:
        self.design, self.n_trees, self.rng = design, n_trees, rng
        self.cuts, p = learn_cuts(design.x), design.x.shape[1]
        codes, weights = bin_codes(design.x, self.cuts), design.weights / design.weights.max()
        tried = min(max_features or np.ceil(np.sqrt(p)) + 20, p)
        self.sample = Sample(codes, weights, design.clusters, tried, min_child_share, workers)
        self.chances = self._estimate_chances() if design.chances is None else design.chances

    def expected(self, y: np.ndarray, by_arm: bool) -> np.ndarray:
        """m = E[Y | X], from one forest or, `by_arm`, as Σ e_k μ_k from a forest for each arm.

        One forest for all echoes which arms a unit's neighbours happened to get. Leaving out a
        randomised cluster ties that to the cluster's own arm, which is a bias.
        """
        sample, offset = self.sample, np.median(y)  # so that a large offset costs no precision
        arms = sample.weights * self.design.arms.indicators.T
        # An arm's only cluster would never be out of bag.
        if not by_arm or min(len(np.unique(sample.clusters[w > 0])) for w in arms) < 2:
            return offset + regress(sample, y - offset, self.n_trees, self.rng)
        means = [
            regress(sample._replace(weights=w), y - offset, self.n_trees, self.rng) for w in arms
        ]
        return offset + np.sum(self.chances.T * means, axis=0)

    def uncensored(self, times: Outcome) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The outcome V that stands in for f(T), its m, and the units whose f(T) was seen."""
        assert times.event is not None
        data = follow_up(times.y, times.event, times.horizon, times.target)
        arm = self.design.arms.codes
        adjusted = adjust_for_censoring(self.sample, arm, data, self.n_trees, self.rng)
        self._warn_of_heavy_censoring(adjusted, times.horizon)
        return adjusted.outcome, np.sum(self.chances * adjusted.by_arm, axis=1), data.seen

    def _estimate_chances(self) -> np.ndarray:
        """The arms' indicators sum to 1, so a basis with one column fewer holds them all alike."""
        n_arms = len(self.design.arms.names)
        basis, min_node = helmert(n_arms), MIN_NODE_PER_ARM * (n_arms - 1)
        found = regress(
            self.sample, basis.T[self.design.arms.codes], self.n_trees, self.rng, min_node
        )
        return usable_chances(1 / n_arms + found @ basis, estimated=True, stacklevel=5)

    def _warn_of_heavy_censoring(self, adjusted: Adjusted, horizon: float) -> None:
        arms = self.design.arms
        by_arm = [adjusted.uncensored_at_horizon[in_arm].mean() for in_arm in arms.indicators.T]
        unlikely = np.count_nonzero(adjusted.uncensored_at_exit < LOW_CHANCE_FOR_UNIT)
        if min(by_arm) < LOW_CHANCE_FOR_ARM or unlikely:
            warnings.warn(
                f"Few patients are left uncensored at horizon={horizon}: the chance is "
                f"{min(by_arm):.0%} in {arms.spoken(int(np.argmin(by_arm)))}, and {unlikely} "
                f"patients stand in for over {1 / LOW_CHANCE_FOR_UNIT:.0f} others each. Choose a "
                "shorter horizon.",
                stacklevel=4,
            )

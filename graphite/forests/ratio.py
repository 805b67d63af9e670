"""Forests that estimate θ(x) = (Σ α_i(x) B_i)⁻¹ Σ α_i(x) A_i (Athey, Tibshirani and Wager 2019)."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from graphite.forests.descent import sum_means, sum_pair_squares
from graphite.forests.engine import Rule, Sample, Trees, Workers, blocks, grow_forest


class RatioForest(NamedTuple):
    """Trees, and the mean (A, B) of each leaf. A last row of zeros serves as leaf -1."""

    trees: Trees
    means: np.ndarray  # (nodes + 1, columns): A, then B
    width: int = 1  # of A and θ

    def estimate(self, leaves: np.ndarray, with_error: bool) -> np.ndarray:
        """(units, 1, width): θ for each column of `leaves`; or (units, 2, width), with errors."""
        several = self.width if self.width > 1 else None
        a, b = np.hsplit(sum_means(leaves, self.means, several), [self.width])
        is_matrix = b.shape[1] > 1
        b = b.reshape(-1, self.width, self.width) if is_matrix else b[:, None]
        if np.min(np.linalg.matrix_rank(b, hermitian=True) if is_matrix else b != 0) < b.shape[1]:
            raise ValueError(
                "Some units share leaves with too few units of positive weight. "
                "Raise n_estimators, or give more clusters a positive sample_weight."
            )
        theta = np.linalg.solve(b, a[..., None])[..., 0] if is_matrix else a / b[:, 0]
        if not with_error:
            return theta[:, None]
        # The two trees of a pair share a half-sample, so their difference is the trees' own noise.
        used = 2 * np.count_nonzero(leaves[::2] >= 0, axis=0)[:, None]
        inverse = np.linalg.inv(b / used[..., None])
        between, within = sum_pair_squares(leaves, self.means, theta, inverse, several) / (2 * used)
        variance = positive_mean(between - within, np.hypot(between, within) * np.sqrt(4 / used))
        return np.stack([theta, np.sqrt(variance)], axis=1)

    def predict(self, codes: np.ndarray, workers: Workers, with_error: bool) -> np.ndarray:
        def predict_block(block: slice) -> np.ndarray:
            return self.estimate(self.trees.leaf_of(codes[:, block]), with_error)

        return np.concatenate(workers.map(predict_block, blocks(codes.shape[1]), "predicting"))


def fit_ratio_forest(
    sample: Sample, rule: Rule, n_trees: int, rng: np.random.Generator, paired: bool = False
) -> tuple[RatioForest, np.ndarray]:
    """The forest, and its out-of-bag `estimate` for the training units: with errors, if paired."""
    pair = np.ascontiguousarray(rule.weighted(sample.weights).T)

    def leaf_means(rows: np.ndarray, leaves: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(leaves, v[rows], len(sizes)) / sizes for v in pair])

    trees, means, unseen = grow_forest(sample, rule, leaf_means, n_trees, rng, paired)
    forest = RatioForest(trees, np.concatenate([*means, np.zeros((1, len(pair)))]), rule.width)

    def out_of_bag(block: slice) -> np.ndarray:
        leaves = trees.leaf_of(sample.codes[:, block], unseen.take(sample.clusters[block], axis=1))
        return forest.estimate(leaves, with_error=paired)

    return forest, np.concatenate(sample.workers.map(out_of_bag, blocks(len(rule.a)), "predicting"))


def regress(
    sample: Sample, y: np.ndarray, n_trees: int, rng: np.random.Generator, min_node: int = 5
) -> np.ndarray:
    """Out-of-bag estimates of E[y | X] from a regression forest. y may have several columns."""
    rule = Rule(a=y, b=np.ones(len(y)), min_node=min_node)
    return fit_ratio_forest(sample, rule, n_trees, rng)[1].reshape(y.shape)


def positive_mean(estimate: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The mean of N(estimate, noise²) given that it is positive: a flat prior on a variance."""
    z = np.divide(estimate, noise, out=np.zeros_like(noise), where=noise > 0)
    return estimate + noise * np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))

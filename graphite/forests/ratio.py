"""Forests that estimate θ(x) = Σ α_i(x) A_i / Σ α_i(x) B_i (Athey, Tibshirani and Wager 2019)."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from graphite.forests.descent import sum_means, sum_pair_squares
from graphite.forests.engine import Rule, Sample, Trees, Workers, blocks, grow_forest


class RatioForest(NamedTuple):
    """Trees, and the mean (A, B) of each leaf. A last row of zeros serves as leaf -1."""

    trees: Trees
    means: np.ndarray  # (nodes + 1, 2)

    def estimate(self, leaves: np.ndarray, with_error: bool) -> np.ndarray:
        """(units, 1): θ for each column of `leaves`; or (units, 2), with its standard error."""
        a, b, used = sum_means(leaves, self.means).T
        if not b.all():
            raise ValueError(
                "Some units share no leaf with a unit of positive weight. "
                "Raise n_estimators, or give more clusters a positive sample_weight."
            )
        theta = a / b
        if not with_error:
            return theta[:, None]
        # The two trees of a pair share a half-sample, so their difference is the trees' own noise.
        between, within = sum_pair_squares(leaves, self.means, theta).T / (2 * used)
        variance = positive_mean(between - within, np.hypot(between, within) * np.sqrt(4 / used))
        return np.column_stack([theta, np.sqrt(variance) / (b / used)])

    def predict(self, codes: np.ndarray, workers: Workers, with_error: bool) -> np.ndarray:
        def predict_block(block: slice) -> np.ndarray:
            return self.estimate(self.trees.leaf_of(codes[:, block]), with_error)

        return np.concatenate(workers.map(predict_block, blocks(codes.shape[1]), "predicting"))


def fit_ratio_forest(
    sample: Sample, rule: Rule, n_trees: int, rng: np.random.Generator, paired: bool = False
) -> tuple[RatioForest, np.ndarray]:
    """The forest, and its out-of-bag `estimate` for the training units: with errors, if paired."""
    pair = rule.a * sample.weights, rule.b * sample.weights

    def leaf_means(rows: np.ndarray, leaves: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(leaves, v[rows], len(sizes)) / sizes for v in pair])

    trees, means, unseen = grow_forest(sample, rule, leaf_means, n_trees, rng, paired)
    forest = RatioForest(trees, np.concatenate([*means, np.zeros((1, 2))]))

    def out_of_bag(block: slice) -> np.ndarray:
        leaves = trees.leaf_of(sample.codes[:, block], unseen.take(sample.clusters[block], axis=1))
        return forest.estimate(leaves, with_error=paired)

    return forest, np.concatenate(sample.workers.map(out_of_bag, blocks(len(rule.a)), "predicting"))


def regress(sample: Sample, y: np.ndarray, n_trees: int, rng: np.random.Generator) -> np.ndarray:
    """Out-of-bag estimates of E[y | X] from a regression forest."""
    return fit_ratio_forest(sample, Rule(a=y, b=np.ones(len(y))), n_trees, rng)[1][:, 0]


def positive_mean(estimate: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The mean of N(estimate, noise²) given that it is positive: a flat prior on a variance."""
    z = np.divide(estimate, noise, out=np.zeros_like(noise), where=noise > 0)
    return estimate + noise * np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))

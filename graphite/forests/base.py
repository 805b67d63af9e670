"""What the causal forests share: checks, the propensity, the effect forest and its summaries."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from graphite.core.estimator import Estimator
from graphite.core.inputs import binary, check_rows, check_size, cluster_codes, numbers, weights
from graphite.forests.binning import bin_codes, learn_cuts
from graphite.forests.engine import Rule, Sample, Workers
from graphite.forests.ratio import RatioForest, fit_ratio_forest, regress
from graphite.forests.tree import FEATURE, LEFT
from graphite.inference.overlap import check_overlap
from graphite.inference.projection import Estimate, linear_projection, linear_terms

MAX_UNITS = 1_000_000  # the trees' packed counts hold 2**20
MAX_UNIT_TREES = 2_000_000_000
MIN_CLUSTERS = 8


class EffectForest(Estimator):
    """A forest of treatment effects. Subclasses turn their outcomes into centred ones."""

    allows_missing = True
    forest_: RatioForest

    def __init__(
        self,
        n_estimators: int = 2000,
        *,
        min_samples_leaf: int = 5,
        min_child_share: float = 0.05,
        max_features: int | None = None,
        n_jobs: int | None = -1,
        random_state: int | None = None,
        progress: bool = True,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.min_child_share = min_child_share
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The effect for each row of `X`, or (effects, standard errors).

        For the training units use `oob_effects_`, which leaves out each unit's own outcome.
        """
        values = self._covariates(X)
        workers = Workers(self.n_jobs, self.progress)
        result = self.forest_.predict(bin_codes(values, self.cuts_), workers, return_std)
        return tuple(result.T) if return_std else result

    def ate(self) -> Estimate:
        """The average treatment effect: the weighted mean of the doubly robust scores."""
        return Estimate(*self.best_linear_projection().iloc[0])

    def best_linear_projection(self, X: Any = None) -> pd.DataFrame:
        """The best linear summary of the effect in the columns of `X`, a row per training unit.

        Returns a row per term: estimate, std_err, ci_low, ci_high and p_value. A text column
        becomes contrasts with its first level.
        """
        check_is_fitted(self)
        if X is None:
            terms = pd.DataFrame(index=range(len(self.scores_)))
        else:
            check_rows(forest=self.rows_, X=X)
            terms = linear_terms(X)
        return linear_projection(self.scores_, terms, self.sample_weight_, self.clusters_)

    def variable_importance(self, max_depth: int = 4) -> pd.Series:
        """Each column's share of the splits at depths 1 to `max_depth`, weighted by 1 / depth².

        It describes the forest and is no test: columns with many distinct values get more splits.
        """
        check_is_fitted(self)
        _require_count("max_depth", max_depth, 1)
        nodes, roots = self.forest_.trees
        level, shares = roots, np.zeros(len(self.cuts_))
        for depth in range(1, max_depth + 1):
            splits = nodes[level, LEFT] > 0
            if not splits.any():
                break
            level, roots = level[splits], roots[splits]
            counts = np.bincount(nodes[level, FEATURE], minlength=len(shares))
            shares += counts / counts.sum() / depth**2
            left = roots + nodes[level, LEFT]
            level, roots = np.r_[left, left + 1], np.r_[roots, roots]
        by_column = pd.Series(shares / (shares.sum() or 1), list(self.schema_.sources))
        by_column = by_column.groupby(level=0, sort=False).sum().rename("importance")
        return by_column.sort_values(ascending=False, kind="stable")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scores_")

    def _check_design(
        self, X: Any, treatment: ArrayLike, sample_weight: Any, clusters: Any, **columns: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Check settings and sizes; return who is treated, the weights and the cluster codes."""
        _require_count("n_estimators", self.n_estimators, 4)
        _require_count("min_samples_leaf", self.min_samples_leaf, 1)
        if self.max_features is not None:
            _require_count("max_features", self.max_features, 1)
        if not 0 < self.min_child_share < 0.5:
            raise ValueError(f"min_child_share must lie in (0, 0.5), not {self.min_child_share!r}.")
        columns = {name: values for name, values in columns.items() if np.ndim(values)}
        n = check_rows(
            X=X, treatment=treatment, sample_weight=sample_weight, clusters=clusters, **columns
        )
        check_size(n, MAX_UNITS, "rows of X")
        check_size(n * self.n_estimators, MAX_UNIT_TREES, "rows of X times n_estimators")
        treated = binary(treatment, "treatment").astype(bool)
        weight, codes = weights(sample_weight, n), cluster_codes(clusters, n).astype(np.int64)
        if len(np.unique(treated[weight > 0])) < 2:
            raise ValueError(
                "treatment puts everyone in one arm. Effects need treated and control units, "
                "both with positive sample_weight."
            )
        if len(np.unique(codes[weight > 0])) < MIN_CLUSTERS:
            what = "rows" if clusters is None else "clusters"
            raise ValueError(f"An honest forest needs at least {MIN_CLUSTERS} {what}.")
        return treated, weight, codes

    def _begin(self, X: Any, weight: np.ndarray, clusters: np.ndarray) -> Sample:
        """Bin the covariates, and gather what every forest of this fit shares."""
        values = self._learn_covariates(X)
        self.cuts_, self.sample_weight_, self.clusters_ = learn_cuts(values), weight, clusters
        rows = np.zeros(len(values), dtype=bool)  # carries X's index, to check later tables against
        self.rows_ = pd.Series(rows, X.index) if isinstance(X, pd.DataFrame | pd.Series) else rows
        p = values.shape[1]
        tried = min(self.max_features or np.ceil(np.sqrt(p)) + 20, p)
        workers = Workers(self.n_jobs, self.progress)
        codes, relative = bin_codes(values, self.cuts_), weight / weight.max()
        return Sample(codes, relative, clusters, tried, self.min_child_share, workers)

    @property
    def _helper_trees(self) -> int:
        """The size of the forests for the propensity, the outcome and censoring."""
        return 2 * max(25, self.n_estimators // 8)

    def _fit_propensity(
        self, sample: Sample, treated: np.ndarray, known: Any, rng: np.random.Generator
    ) -> np.ndarray:
        if known is None:
            e = regress(sample, treated.astype(float), self._helper_trees, rng)
        else:
            e = numbers(known if np.ndim(known) else np.full(len(treated), known), "propensity")
        check_overlap(e, estimated=known is None)
        self.propensity_ = e
        return e

    def _fit_effects(
        self,
        sample: Sample,
        treated: np.ndarray,
        centred: np.ndarray,
        rng: np.random.Generator,
        seen: np.ndarray | bool = True,
    ) -> None:
        """Grow the effect forest on A = (W - e) x centred outcome and B = (W - e)², then score."""
        e, leaf = self.propensity_, self.min_samples_leaf
        a, b = (treated - e) * centred, (treated - e) ** 2
        rule = Rule(a, b, treated, seen, min_node=leaf, min_arm=min(leaf, len(a)))
        n_trees = 4 * -(-self.n_estimators // 4)  # two pairs of trees per draw
        self.forest_, theta = fit_ratio_forest(sample, rule, n_trees, rng, paired=True)
        self.oob_effects_, self.scores_ = theta, theta + (a - b * theta) / (e * (1 - e))

        nodes, roots = self.forest_.trees
        stumps = np.mean(nodes[roots, LEFT] == 0)
        if stumps > 0.5:
            warnings.warn(
                f"{stumps:.0%} of the trees could not split, so effects will look constant. Each "
                f"child needs min_samples_leaf={leaf} units of each arm, and uncensored outcomes "
                f"for min_child_share={self.min_child_share} of its parent. Lower these settings, "
                "or check that the covariates and outcomes vary.",
                stacklevel=3,
            )


def _require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")

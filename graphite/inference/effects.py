"""What every estimator of one treatment's effects shares: checks, scores, and their averages."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from graphite.core.covariates import row_keys
from graphite.core.estimator import Estimator
from graphite.core.inputs import (
    binary,
    check_rows,
    check_size,
    cluster_codes,
    numbers,
    row_labels,
    weights,
)
from graphite.inference.design import Design
from graphite.inference.intervals import Estimate
from graphite.inference.overlap import ARMS, Assignment, usable_propensity
from graphite.inference.regression import linear_terms, regress_on_terms

TARGETS = ("all", "treated", "control", "overlap")
MIN_CLUSTERS, MIN_CLUSTERS_PER_ARM = 8, 3
MIN_EVENTS = 5
CARRIED = "one or two clusters (or rows) carry it, so its error cannot be estimated"


class EffectEstimator(Estimator):
    """A subclass writes `_predict`, and a `fit` that runs from `_begin` to `_score`."""

    allows_missing = True
    oob_effects_: np.ndarray
    oob_std_errs_: np.ndarray
    telling_: np.ndarray  # the units with an event, or with any but the commonest outcome

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The effect for each row of `X`, or (effects, standard errors).

        A training unit gets its out-of-bag effect, so its own outcome never flatters its rank.
        """
        values = self._covariates(X)
        position = self._training_positions(values, X)
        is_new, result = position < 0, np.empty((1 + return_std, len(values)))
        if is_new.any():
            result[:, is_new] = self._predict(values[is_new], return_std).T
        for row, own in zip(result, [self.oob_effects_, self.oob_std_errs_], strict=False):
            row[~is_new] = own[position[~is_new]]
        return tuple(result) if return_std else result[0]

    def ate(self, target: str = "all", subset: ArrayLike | None = None) -> Estimate:
        """The average effect for "all", the "treated", the "control" units, or the "overlap".

        The last weights each unit by e (1 - e), which favours those who could have got either arm.
        `subset` is a mask of the training units that make up a subgroup.
        """
        if target not in TARGETS:
            raise ValueError(f"target must be one of {TARGETS}, not {target!r}.")
        weight = self._weights_within(subset)
        self.check_overlap(weight, target)
        if (count := np.sum(self.telling_ & (weight > 0))) < MIN_EVENTS:
            raise ValueError(
                f"Only {count} of these units had an event, or any but the commonest outcome. An "
                f"interval needs at least {MIN_EVENTS}, so choose a larger group."
            )
        y, terms, weight, spread = self._as_regression(target, weight)
        found = regress_on_terms(y, pd.DataFrame(terms), weight, self.clusters_, spread).iloc[-1]
        if np.isnan(found["std_err"]):
            raise ValueError(
                f"There is no interval for this average: {CARRIED}. Look for a huge sample_weight "
                "or cluster; to weigh clusters equally, pass 1 / cluster size as sample_weight."
            )
        return Estimate(*found)

    def best_linear_projection(
        self, X: Any = None, subset: ArrayLike | None = None
    ) -> pd.DataFrame:
        """The best linear summary of the effect in the columns of `X`, a row per training unit.

        Returns a row per term: estimate, std_err, ci_low, ci_high and p_value. A text column
        becomes contrasts with its first level. A term that gets no error has a `note` on why.
        """
        weight = self._weights_within(subset)
        self.check_overlap(weight)
        if X is None:
            terms = pd.DataFrame({"intercept": np.ones(len(weight))})
        else:
            check_rows(fitted=self.rows_, X=X)
            terms = linear_terms(X, weight > 0)
        table = regress_on_terms(self.scores_, terms, weight, self.clusters_, self._spread)
        is_carried = table["std_err"].isna()
        return table.assign(note=np.where(is_carried, CARRIED, "")) if is_carried.any() else table

    def check_overlap(self, weight: np.ndarray, target: str = "all") -> None:
        """Refuse a population, given as a weight for each training unit, with no known effect."""
        if not len(self.treated_):  # format 1 kept no arms
            if target != "all":
                raise ValueError(f"This model's file lacks what {target=} needs. Fit it again.")
            return
        if target != "overlap":
            Assignment(self.treated_, self.propensity_).require_overlap(weight, target)
        for arm, name in enumerate(ARMS):
            count = len(np.unique(self.clusters_[(self.treated_ == arm) & (weight > 0)]))
            if count < MIN_CLUSTERS_PER_ARM:
                raise ValueError(
                    f"An effect needs at least {MIN_CLUSTERS_PER_ARM} clusters (or rows) in each "
                    f"arm, and these units have {count} in the {name} arm. Choose a larger group."
                )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scores_")

    def _predict(self, values: np.ndarray, with_error: bool) -> np.ndarray:
        """(units, 1) effects of new units, or (units, 2) with their standard errors."""
        raise NotImplementedError

    def _read_arms(
        self, X: Any, treatment: Any, sample_weight: Any, clusters: Any, limit: int, **columns: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Who is treated, the weights and the cluster codes, once all lengths are found equal."""
        columns = {name: values for name, values in columns.items() if np.ndim(values)}
        n = check_rows(
            X=X, treatment=treatment, sample_weight=sample_weight, clusters=clusters, **columns
        )
        check_size(n, limit, "rows of X")
        treated = binary(treatment, "treatment").astype(bool)
        weight, codes = weights(sample_weight, n), cluster_codes(clusters, n).astype(np.int64)
        if len(np.unique(treated[weight > 0])) < 2:
            raise ValueError(
                "treatment puts everyone in one arm. Effects need treated and control units, "
                "both with positive sample_weight."
            )
        if len(np.unique(codes[weight > 0])) < MIN_CLUSTERS:
            what = "rows" if clusters is None else "clusters"
            raise ValueError(f"Effects and their errors need at least {MIN_CLUSTERS} {what}.")
        return treated, weight, codes

    def _begin(
        self, X: Any, arms: tuple[np.ndarray, ...], outcomes: list[np.ndarray], propensity: Any
    ) -> np.ndarray:
        """Check the design against the data, and keep it. Returns the covariates as a matrix."""
        values = self._learn_covariates(X)
        if propensity is not None:
            known = propensity if np.ndim(propensity) else np.full(len(values), propensity)
            known = numbers(known, "propensity")
            known[(arms[1] == 0) & ((known == 0) | (known == 1))] = 0.5  # such rows take no part
            self.propensity_ = usable_propensity(known, estimated=False)
        design = Design(values, self.schema_.sources, row_labels(X), *arms)
        design.check(outcomes, None if propensity is None else self.propensity_)
        self.treated_, self.sample_weight_, self.clusters_ = arms
        self.row_keys_ = row_keys(values, rounded=True)
        rows = np.zeros(len(values), dtype=bool)  # carries X's index, to check later tables against
        self.rows_ = pd.Series(rows, X.index) if isinstance(X, pd.DataFrame | pd.Series) else rows
        return values

    def _score(self, centred: np.ndarray, effects: np.ndarray, std_errs: np.ndarray) -> None:
        """Keep the out-of-sample results: Y - m, θ and its error, and the scores Γ."""
        e, surprise = self.propensity_, self.treated_ - self.propensity_
        self.centred_, self.oob_effects_, self.oob_std_errs_ = centred, effects, std_errs
        self.scores_ = effects + surprise * (centred - surprise * effects) / (e * (1 - e))

    @property
    def _spread(self) -> np.ndarray:
        if not len(self.treated_):
            return np.ones(len(self.scores_))
        return Assignment(self.treated_, self.propensity_).spread

    def _weights_within(self, subset: ArrayLike | None) -> np.ndarray:
        check_is_fitted(self)
        if subset is None:
            return self.sample_weight_
        check_rows(fitted=self.rows_, subset=subset)
        return self.sample_weight_ * binary(subset, "subset")

    def _as_regression(self, target: str, weight: np.ndarray) -> tuple[Any, ...]:
        """The outcome, terms, weights and spread of a regression whose last term is the average."""
        ones = np.ones(len(weight))
        if target == "all":
            return self.scores_, ones, weight, self._spread
        treated, e = self.treated_, self.propensity_
        if target == "overlap":
            return self.centred_, treated - e, weight, ones
        # The target's own arm counts as it is. The other is weighted to resemble it, and its
        # modelled outcome is taken from both.
        own, chance = (treated, e) if target == "treated" else (~treated, 1 - e)
        y = self.centred_ + (e if target == "treated" else e - 1) * self.oob_effects_
        balanced = weight * np.where(own, 1, chance / (1 - chance))
        return y, np.column_stack([ones, treated]), balanced, ones

    def _training_positions(self, values: np.ndarray, X: Any) -> np.ndarray:
        """Which training unit each row is, or -1.

        Covariates that only one training cluster has identify it. Those that several share need
        the whole table, or the index labels, to tell which is meant.
        """
        keys, known, labels = row_keys(values, rounded=True), self.row_keys_, row_labels(self.rows_)
        if np.array_equal(keys, known):
            return np.arange(len(keys))
        if len(known) and labels.is_unique and isinstance(X, pd.DataFrame | pd.Series):
            position = labels.to_flat_index().get_indexer(X.index.to_flat_index())
            if position.min() >= 0 and np.array_equal(known[position], keys):
                return position
        owners = pd.DataFrame({"key": known, "cluster": self.clusters_[: len(known)]})
        unique = owners.drop_duplicates().drop_duplicates("key", keep=False)
        return np.append(unique.index, -1)[pd.Index(unique["key"]).get_indexer(keys)]

"""What every estimator of effects shares: checks, scores, and their averages."""

from typing import Any, ClassVar, Self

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
    row_labels,
    weights,
)
from graphite.inference.arms import (
    MIN_CLUSTERS_PER_ARM,
    Arms,
    chances_by_row,
    read_arms,
    read_chances,
)
from graphite.inference.design import Design
from graphite.inference.intervals import Estimate
from graphite.inference.outcomes import Outcome, unusual
from graphite.inference.overlap import Assignment, usable_chances
from graphite.inference.provenance import arguments_of, remember
from graphite.inference.regression import linear_terms, regress_on_terms

TARGETS = ("all", "treated", "control", "overlap")
MAX_UNITS = 1_000_000  # the trees' packed counts hold 2**20
MIN_CLUSTERS, MIN_EVENTS = 8, 5
CARRIED = "one or two clusters (or rows) carry it, so its error cannot be estimated"
EVENTLESS = f"under {MIN_EVENTS} of its units had an event, or any but the commonest outcome"


class EffectEstimator(Estimator):
    """A subclass writes `_predict`, and a `fit` that runs from `_begin` to `_score`.

    Inside, arms are numbered from the control's 0, and effects have a column for each other arm.
    Users get those columns by name or, without `control`, the only one as a vector.
    """

    allows_missing = True
    max_units: ClassVar[int] = MAX_UNITS
    treatment_: np.ndarray  # each unit's place in `arms_`
    telling_: np.ndarray  # the units with an event, or with any but the commonest outcome

    def __new__(cls, *args: Any, **settings: Any) -> Self:
        return remember(super().__new__(cls))  # here, so that loaded and unpickled ones count too

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The effect for each row of `X`, or (effects, standard errors).

        A training unit gets its out-of-bag effect, so its own outcome never flatters its rank.
        """
        values = self._covariates(X)
        position = self._training_positions(values, X)
        is_new, result = position < 0, np.empty((1 + return_std, len(values), len(self.arms_) - 1))
        if is_new.any():
            result[:, is_new] = self._predict(values[is_new], return_std).swapaxes(0, 1)
        for table, own in zip(result, [self.oob_effects_, self.oob_std_errs_], strict=False):
            table[~is_new] = _columns(own)[position[~is_new]]
        named = [self._arms.by_name(table, row_labels(X)) for table in result]
        return tuple(named) if return_std else named[0]

    def ate(
        self, target: str = "all", subset: ArrayLike | None = None, *, versus: Any = None
    ) -> Any:
        """The average effect for "all", the "treated", the "control" units, or the "overlap".

        The last weights each unit by e (1 - e), which favours those who could have got either arm.
        `subset` is a mask of the training units that make up a subgroup.

        With named arms, a table with a row for each other arm against `versus`, by default the
        control. The "treated" are then the units of the row's arm, and the "control" units those
        of `versus`.
        """
        if target not in TARGETS:
            raise ValueError(f"target must be one of {TARGETS}, not {target!r}.")
        weight = self._weights_within(subset)
        found = {name: self._average(pair, target, weight) for name, pair in self._pairs(versus)}
        if self.control_ is None:
            return found[self.arms_[1]]
        return pd.DataFrame(found.values(), pd.Index(list(found), name="arm"))

    def arm_means(self, subset: ArrayLike | None = None) -> pd.DataFrame:
        """The mean outcome if all units got an arm: a row for each arm, the control's first.

        The columns are estimate, std_err, ci_low and ci_high. An arm that gets no error has a
        `note` on why.
        """
        weight = self._weights_within(subset)
        scores, ones = _columns(self.arm_scores()), pd.DataFrame(np.ones(len(weight)))
        self.check_overlap(weight)
        rows, notes = [], []
        for arm, in_arm in enumerate(self._arms.indicators.T & (weight > 0)):
            spread = self._assignment.spread([arm])
            row = regress_on_terms(scores[:, arm], ones, weight, self.clusters_, spread)
            few = min(self.telling_[in_arm].sum(), unusual(self.outcome_[in_arm]).sum())
            rows.append(row[["estimate"]] if few < MIN_EVENTS else row)
            notes.append(EVENTLESS if few < MIN_EVENTS else CARRIED)
        table = pd.concat(rows).reindex(columns=Estimate._fields[:-1])
        return _with_notes(table.set_axis(pd.Index(self.arms_, name="arm")), notes)

    def arm_scores(self) -> pd.DataFrame:
        """Doubly robust scores of each unit's outcome in every arm, the control included.

        Their means are `arm_means`, and their differences from the control's are `scores_`.
        """
        check_is_fitted(self)
        self._require_arms("the arms' own outcomes need")
        scores = self._assignment.arm_scores(self._offsets(), self.centred_)
        expected = self.outcome_ - self.centred_
        table = pd.DataFrame(scores + expected[:, None], row_labels(self.rows_), self.arms_)
        table.attrs["control"] = self.arms_[0]  # so that a policy charges it no cost
        return table

    def best_linear_projection(
        self, X: Any = None, subset: ArrayLike | None = None, *, versus: Any = None
    ) -> pd.DataFrame:
        """The best linear summary of the effect in the columns of `X`, a row per training unit.

        Returns a row per term: estimate, std_err, ci_low, ci_high and p_value. A text column
        becomes contrasts with its first level. A term that gets no error has a `note` on why.
        With named arms there is a row per other arm and term, against `versus` as in `ate`.
        """
        weight = self._weights_within(subset)
        self.check_overlap(weight)
        if X is None:
            terms = pd.DataFrame({"intercept": np.ones(len(weight))})
        else:
            check_rows(fitted=self.rows_, X=X)
            terms = linear_terms(X, weight > 0)
        tables = {
            name: regress_on_terms(
                self._contrast(pair), terms, weight, self.clusters_, self._spread(pair)
            )
            for name, pair in self._pairs(versus)
        }
        table = pd.concat(tables.values(), keys=list(tables), names=["arm", "term"])
        return _with_notes(tables[self.arms_[1]] if self.control_ is None else table, CARRIED)

    def check_overlap(self, weight: np.ndarray, target: str = "all") -> None:
        """Refuse a population, given as a weight for each training unit, with no known effect."""
        for _, pair in self._pairs():
            self._check_pair(pair, target, weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scores_")

    def _predict(self, values: np.ndarray, with_error: bool) -> np.ndarray:
        """(units, 1, other arms): the effects of new units; or (units, 2, ...), with errors."""
        raise NotImplementedError

    def _begin(
        self,
        X: Any,
        treatment: Any,
        outcome: Outcome,
        control: Any,
        propensity: Any,
        sample_weight: Any,
        clusters: Any,
    ) -> Design:
        """Read the arguments of `fit`, check the design against the data, and keep it."""
        options = {"sample_weight": sample_weight, "clusters": clusters}
        stated = chances_by_row(propensity, control, X)
        n = check_rows(X=X, treatment=treatment, **options, **outcome.given, propensity=stated)
        check_size(n, self.max_units, "rows of X")
        weight, codes = weights(sample_weight, n), cluster_codes(clusters, n).astype(np.int64)
        arms = read_arms(treatment, control, weight, codes)
        if len(np.unique(codes[weight > 0])) < MIN_CLUSTERS:
            what = "rows" if clusters is None else "clusters"
            raise ValueError(f"Effects and their errors need at least {MIN_CLUSTERS} {what}.")
        outcome.check_follow_up(arms, weight > 0)
        chances = None
        if propensity is not None:
            chances = usable_chances(read_chances(propensity, arms, weight), False, stacklevel=3)

        values = self._learn_covariates(X)
        design = Design(values, self.schema_.sources, row_labels(X), arms, weight, codes, chances)
        design.check(outcome.columns)
        remember(self, arguments_of(X, design, outcome, clusters is not None))
        self.treatment_, self.arms_, self.control_ = arms
        self.sample_weight_, self.clusters_, self.telling_ = weight, codes, outcome.telling
        self.row_keys_ = row_keys(values, rounded=True)
        rows = np.zeros(n, dtype=bool)  # carries X's index, to check later tables against
        self.rows_ = pd.Series(rows, X.index) if isinstance(X, pd.DataFrame | pd.Series) else rows
        return design

    def _score(
        self,
        chances: np.ndarray,
        outcome: np.ndarray,
        expected: np.ndarray,
        effects: np.ndarray,
        std_errs: np.ndarray,
    ) -> None:
        """Keep e (units, arms), Y and m, θ and its error (units, other arms), and the scores Γ.

        m, θ and an estimated e must be out of sample: fitted without the unit's own cluster.
        """
        arms, rows = self._arms, row_labels(self.rows_)
        self.outcome_, self.centred_ = outcome, outcome - expected
        self.propensity_: Any = chances[:, 1].copy()
        if self.control_ is not None:
            self.propensity_ = pd.DataFrame(chances, rows, self.arms_)
        self.oob_effects_, self.oob_std_errs_ = (arms.by_name(v, rows) for v in (effects, std_errs))
        scores = self._assignment.arm_scores(self._offsets(), self.centred_)
        self.scores_ = arms.by_name(scores[:, 1:] - scores[:, :1], rows)

    @property
    def _arms(self) -> Arms:
        return Arms(self.treatment_, self.arms_, self.control_)

    @property
    def _assignment(self) -> Assignment:
        return Assignment(self._arms, self._arms.completed(_columns(self.propensity_)))

    def _offsets(self) -> np.ndarray:
        """(units, arms): μ_k - m, which is θ_k - e·θ."""
        effects = _with_control(self.oob_effects_)
        return effects - np.sum(self._assignment.chances * effects, axis=1, keepdims=True)

    def _pairs(self, versus: Any = None) -> list[tuple[Any, list[int]]]:
        """Each other arm's name, with two places in `arms_`: that of `versus`, and its own."""
        base = 0 if versus is None else self._arms.place(versus, "versus")
        return [(name, [base, arm]) for arm, name in enumerate(self.arms_) if arm != base]

    def _contrast(self, pair: list[int]) -> np.ndarray:
        return np.diff(_with_control(self.scores_)[:, pair])[:, 0]

    def _spread(self, pair: list[int]) -> np.ndarray:
        return self._assignment.spread(pair) if len(self.treatment_) else np.ones(len(self.rows_))

    def _require_arms(self, what: str) -> None:
        if not len(self.treatment_):  # format 1 kept no arms
            raise ValueError(f"This model's file lacks what {what}. Fit it again.")

    def _weights_within(self, subset: ArrayLike | None) -> np.ndarray:
        check_is_fitted(self)
        if subset is None:
            return self.sample_weight_
        check_rows(fitted=self.rows_, subset=subset)
        return self.sample_weight_ * binary(subset, "subset")

    def _check_pair(self, pair: list[int], target: str, weight: np.ndarray) -> None:
        if target == "all" and not len(self.treatment_):
            return
        self._require_arms(f"{target=} needs")
        if target != "overlap":
            population = {"control": pair[0], "treated": pair[1]}.get(target)
            self._assignment.require_overlap(weight, pair, population)
        for arm in pair:
            count = len(np.unique(self.clusters_[(self.treatment_ == arm) & (weight > 0)]))
            if count < MIN_CLUSTERS_PER_ARM:
                raise ValueError(
                    f"An effect needs at least {MIN_CLUSTERS_PER_ARM} clusters (or rows) in each "
                    f"arm, and these units have {count} in {self._arms.spoken(arm)}. Choose a "
                    "larger group."
                )

    def _average(self, pair: list[int], target: str, weight: np.ndarray) -> Estimate:
        self._check_pair(pair, target, weight)
        compared, which = weight > 0, ""
        if len(self.arms_) > 2:
            compared &= np.isin(self.treatment_, pair)
            which = f" in {' and '.join(map(self._arms.spoken, pair))}"
        if (count := np.sum(self.telling_ & compared)) < MIN_EVENTS:
            raise ValueError(
                f"Only {count} of these units{which} had an event, or any but the commonest "
                f"outcome. An interval needs at least {MIN_EVENTS}, so choose a larger group."
            )
        y, terms, weight, spread = self._as_regression(pair, target, weight)
        found = regress_on_terms(y, pd.DataFrame(terms), weight, self.clusters_, spread).iloc[-1]
        if np.isnan(found["std_err"]):
            raise ValueError(
                f"There is no interval for this average{which}: {CARRIED}. Look for a huge "
                "sample_weight or cluster; to weigh clusters equally, pass 1 / cluster size as "
                "sample_weight."
            )
        return Estimate(*found)

    def _as_regression(self, pair: list[int], target: str, weight: np.ndarray) -> tuple[Any, ...]:
        """The outcome, terms, weights and spread of a regression whose last term is the average."""
        ones = np.ones(len(weight))
        if target == "all":
            return self._contrast(pair), ones, weight, self._spread(pair)
        # The units of these two arms make a study of their own, with the chance e of the second.
        treated, weight = self.treatment_ == pair[1], weight * np.isin(self.treatment_, pair)
        chances = self._assignment.chances[:, pair]
        e = chances[:, 1] / chances.sum(axis=1)
        less_first, less_second = self.centred_ - self._offsets()[:, pair].T  # Y - μ of each arm
        if target == "overlap":
            return (1 - e) * less_first + e * less_second, treated - e, weight, ones
        # The target's own arm counts as it is. The other is weighted to resemble it, and its
        # modelled outcome is taken from both.
        own, chance = (treated, e) if target == "treated" else (~treated, 1 - e)
        y = less_first if target == "treated" else less_second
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


def _columns(values: Any) -> np.ndarray:
    """A vector or a table, as (units, columns)."""
    array = np.asarray(values)
    return array if array.ndim == 2 else array[:, None]


def _with_control(effects: Any) -> np.ndarray:
    """(units, arms), with the control's effect of 0 first."""
    return np.column_stack([np.zeros(len(effects)), effects])


def _with_notes(table: pd.DataFrame, notes: Any) -> pd.DataFrame:
    lacks_error = table["std_err"].isna()
    return table.assign(note=np.where(lacks_error, notes, "")) if lacks_error.any() else table

"""Who benefits more, by CausalGP: each fold is ranked, and given arms, from the folds before it."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphite.analysis.trials.averages import Study, adjusted
from graphite.analysis.trials.messages import cause_of
from graphite.analysis.trials.plan import TrialPlan
from graphite.analysis.trials.table import OwnTrial
from graphite.causalgp.model import CausalGP
from graphite.evaluation.folds import assign_folds
from graphite.evaluation.policy_tree import PolicyTree
from graphite.evaluation.scores import MIN_CLUSTERS
from graphite.evaluation.sequential import grade_folds

TREE_COVARIATES = 6
MIN_LEAF, MIN_LEAF_SHARE = 20, 0.05
WORTH_A_LEVEL = 0.1  # A second level must add this share to what the first gains.


class NoRule(ValueError):
    """The patients suffice for an average, but not for learning a rule and grading it."""


class LearnedRule(NamedTuple):
    """What all patients teach, and what earlier folds said of later ones (NaN in the first)."""

    model: CausalGP
    importance: pd.Series  # of each arm and covariate
    tree: PolicyTree
    fold: np.ndarray
    held_out: pd.DataFrame  # the predicted benefit of each arm
    chosen: pd.Series  # the tree's arm

    @property
    def scored(self) -> np.ndarray:
        return self.chosen.notna().to_numpy()


class GradedRules(NamedTuple):
    """The sequential test, and RATE of the learned rule beside the analyst's, for each arm."""

    heterogeneity: pd.DataFrame
    rules: pd.DataFrame
    toc: pd.DataFrame
    ranks: pd.DataFrame  # patients x arms


def learn(study: Study, plan: TrialPlan, price: pd.Series, n_jobs: int) -> LearnedRule:
    """`price` is each arm's cost, in units of benefit."""
    trial, forest = study
    count = len(np.unique(forest.clusters_))
    if count < MIN_CLUSTERS * plan.n_folds:
        raise NoRule(
            f"n_folds={plan.n_folds} needs {MIN_CLUSTERS * plan.n_folds} clusters or patients, "
            f"and there are {count}. A lower n_folds needs fewer."
        )
    fold = assign_folds(forest.clusters_, plan.n_folds, np.random.default_rng(plan.seed))
    X = trial.covariates
    held_out = pd.DataFrame(np.nan, X.index, trial.arms[1:])
    chosen = pd.Series(None, X.index, dtype="str")

    problem = ""
    for k in range(1, plan.n_folds):
        test = (fold == k) & (forest.sample_weight_ > 0)
        if len(np.unique(forest.clusters_[test])) < MIN_CLUSTERS:
            continue
        try:
            model, _, tree = fit_rule(trial.rows(fold < k), plan, price, n_jobs)
        except ValueError as error:  # Too few so far, so this fold only trains, as the first does.
            problem = cause_of(error)
            continue
        held_out.loc[test] = plan.sign * model.predict(X[test]).to_numpy()
        chosen.loc[test] = tree.predict(X[test]).to_numpy()
    if chosen.isna().all():
        raise NoRule(f"No model could be fitted to a part of the patients. {problem}")
    return LearnedRule(*fit_rule(trial, plan, price, n_jobs), fold, held_out, chosen)


def fit_rule(
    trial: OwnTrial, plan: TrialPlan, price: pd.Series, n_jobs: int
) -> tuple[CausalGP, pd.Series, PolicyTree]:
    """CausalGP, how much it relies on each covariate, and a tree that follows its predictions.

    These hold far less noise than the scores, which are left to grade the tree.
    """
    horizon = None if trial.event is None else plan.horizon
    model = CausalGP(horizon, plan.target, n_jobs=n_jobs, random_state=plan.seed, progress=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The forest gave them, for the whole study.
        trial.fit(model)
    importance = model.effect_importance(trial.covariates)["importance"]
    leading = importance.groupby(level=1, sort=False).max().nlargest(TREE_COVARIATES).index
    rewards = (plan.sign * model.oob_effects_).reindex(columns=trial.arms, fill_value=0) - price
    return model, importance, small_tree(trial.covariates[leading], rewards, trial.weight, n_jobs)


def small_tree(
    X: pd.DataFrame, rewards: pd.DataFrame, weight: np.ndarray | None, n_jobs: int
) -> PolicyTree:
    """The best tree of one level, unless a second is worth reading."""
    leaf = min(max(MIN_LEAF, int(MIN_LEAF_SHARE * len(X))), len(X))
    alike, trees, gains = np.average(rewards, axis=0, weights=weight).max(), [], []
    for depth in (1, 2):
        tree = PolicyTree(depth, min_samples_leaf=leaf, n_jobs=n_jobs, progress=False)
        trees.append(tree.fit(X, rewards, sample_weight=weight))
        got = rewards.to_numpy()[np.arange(len(X)), rewards.columns.get_indexer(tree.predict(X))]
        gains.append(np.average(got, weights=weight) - alike)
    return trees[int(gains[1] > (1 + WORTH_A_LEVEL) * gains[0])]


def grade_ranking(study: Study, learned: LearnedRule, plan: TrialPlan, n_jobs: int) -> GradedRules:
    trial, forest = study
    design = learned.fold, forest.sample_weight_, forest.clusters_
    tests, rates = {}, {}
    for arm in trial.arms[1:]:
        scores, rng = plan.sign * forest.scores_[arm].to_numpy(), np.random.default_rng(plan.seed)
        tests[arm] = grade_folds(scores, learned.held_out[arm], *design, rng=rng)
        own = trial.priorities if plan.priorities else None
        rates[arm] = tests[arm].rate(own, random_state=plan.seed, n_jobs=n_jobs)
    found = [(test.statistic, test.p_value) for test in tests.values()]
    index = pd.Index(list(tests), name="arm")
    return GradedRules(
        adjusted(pd.DataFrame(found, index, ["statistic", "p_value"])),
        pd.concat({arm: rate.summary for arm, rate in rates.items()}, names=["arm"]),
        pd.concat({arm: rate.toc for arm, rate in rates.items()}, names=["arm"]).droplevel(1),
        pd.DataFrame({arm: test.priorities.to_numpy() for arm, test in tests.items()}),
    )

"""Whom to give what: the tree only if, on patients that it never saw, it beats every single arm."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.analysis.trials.averages import Study, adjusted
from graphite.analysis.trials.plan import TrialPlan
from graphite.analysis.trials.rules import LearnedRule
from graphite.evaluation.policy_value import policy_value
from graphite.evaluation.qini import QiniCurve, qini_curve
from graphite.inference.arms import Arms
from graphite.inference.effects import MIN_EVENTS
from graphite.inference.overlap import Assignment
from graphite.inference.regression import regress_on_terms

LEVEL, VERSUS = 0.05, "versus_everyone_on"
SPENDS = np.array([0.1, 0.25, 0.5, 0.75])  # of what it costs to give everyone the dearest arm


class Decision(NamedTuple):
    """Values are mean benefits per patient, less the arms' prices."""

    contenders: list[str]  # the best single arm, then those that are not clearly worse
    lead: pd.DataFrame  # of the best single arm over each other, on all patients
    value: pd.DataFrame  # of the tree over each single arm, on held-out patients
    leaves: pd.DataFrame  # the rule, arm and patients of each
    arms: pd.Series  # what the tree gives each patient
    varies: bool = False  # whether the test finds that some arm's benefit does

    @property
    def has_tree(self) -> bool:
        return self.arms.nunique() > 1

    @property
    def targets(self) -> bool:
        """That every comparison must hold is why none needs adjusting."""
        return self.has_tree and bool((self.value["ci_low"] > 0).all())

    @property
    def doubts_everyone(self) -> bool:
        """The benefit varies, so a tree that falls short of proof is still no noise to dismiss."""
        return self.varies and self.has_tree and not self.targets

    @property
    def recommended(self) -> pd.Series:
        """Each patient's arm, or a gap if the data do not decide."""
        if self.targets:
            return self.arms
        only = self.contenders[0] if len(self.contenders) == 1 else None
        alike = pd.Series(only, self.arms.index, dtype="str")
        return alike.where(self.arms == only) if self.doubts_everyone else alike


def decide(
    study: Study, learned: LearnedRule | None, plan: TrialPlan, price: pd.Series
) -> Decision:
    trial, forest = study
    net = plan.sign * forest.arm_scores() - price
    means = pd.Series(np.average(net, axis=0, weights=trial.weight), trial.arms)

    best, *others = means.sort_values(ascending=False, kind="stable").index
    leads = [_lead(forest, net, best, other) for other in others]
    lead = adjusted(pd.concat(leads).set_axis(pd.Index(others, name=VERSUS)))
    contenders = [best, *lead.index[~(lead["p_adjusted"] < LEVEL)]]
    if learned is None:
        return Decision(
            contenders, lead, pd.DataFrame(), pd.DataFrame(), pd.Series(best, net.index)
        )
    weight = forest.sample_weight_ * learned.scored
    graded = policy_value(
        net,
        learned.chosen.fillna(best),
        sample_weight=weight,
        clusters=trial.cluster,
        allow_own_rule=True,  # Held out, though a clear marker gives the final tree's very choices.
    )
    value = graded.summary.loc[[f"policy - all: {arm}" for arm in trial.arms]]
    return Decision(
        contenders,
        lead,
        value.set_axis(pd.Index(trial.arms, name=VERSUS)),
        learned.tree.leaves().rename(columns={"action": "arm", "units": "patients"}),
        learned.tree.predict(trial.covariates),
    )


def _lead(forest: Any, net: pd.DataFrame, best: str, other: str) -> pd.DataFrame:
    """As the forest's `ate` would give it, but for the prices. Too few events give no interval."""
    pair = [forest.arms_.index(arm) for arm in (best, other)]
    arms = Arms(forest.treatment_, forest.arms_, forest.control_)
    spread = Assignment(arms, forest.propensity_.to_numpy()).spread(pair)
    gap, ones = (net[best] - net[other]).to_numpy(), pd.DataFrame(np.ones(len(net)))
    row = regress_on_terms(gap, ones, forest.sample_weight_, forest.clusters_, spread)
    if np.sum(forest.telling_ & np.isin(forest.treatment_, pair)) < MIN_EVENTS:
        row.iloc[0, 1:] = np.nan
    return row


def spending(
    study: Study, learned: LearnedRule, plan: TrialPlan, cost: pd.Series, n_jobs: int
) -> QiniCurve | None:
    """What a budget buys on held-out patients. None unless the control is the cheapest arm."""
    trial, forest = study
    if (cost.iloc[1:] <= 0).any():
        return None
    return qini_curve(
        plan.sign * forest.scores_,
        {"learned": learned.held_out.fillna(0)},
        cost.iloc[1:].to_dict(),
        spend=SPENDS * cost.max(),
        targeted="both",
        sample_weight=forest.sample_weight_ * learned.scored,
        clusters=trial.cluster,
        random_state=plan.seed,
        n_jobs=n_jobs,
    )

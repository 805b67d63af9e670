"""The steps of a trial's analysis, in order, and all that they find."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from graphite.analysis.trials import averages as means
from graphite.analysis.trials.decision import LEVEL, Decision, decide, spending
from graphite.analysis.trials.messages import cause_of
from graphite.analysis.trials.plan import TrialPlan
from graphite.analysis.trials.rules import GradedRules, LearnedRule, NoRule, grade_ranking, learn
from graphite.analysis.trials.table import OwnTrial, TrialReading
from graphite.evaluation.qini import QiniCurve

PATIENT_TREES, TREES = 20_000_000, (500, 2000)  # An average of many scores needs fewer trees.


class TrialFindings(NamedTuple):
    """Tables have an outer level, `arm`. What is None could not be studied: see `why_not`."""

    plan: TrialPlan
    reading: TrialReading
    trial: OwnTrial
    chances: pd.DataFrame  # of each arm
    comparable: np.ndarray  # the patients whom all after `contrasts` is about
    arms: pd.DataFrame
    arm_means: pd.DataFrame | None
    average: pd.DataFrame
    contrasts: pd.DataFrame | None
    subgroups: pd.DataFrame | None = None
    covariates: pd.DataFrame | None = None
    learned: LearnedRule | None = None
    ranking: GradedRules | None = None
    spending: QiniCurve | None = None
    decision: Decision | None = None
    why_not: str = ""

    @property
    def varying(self) -> list[str]:
        """The arms whose benefit the test finds to vary."""
        if self.ranking is None:
            return []
        tests = self.ranking.heterogeneity
        return tests.index[(tests["statistic"] > 0) & (tests["p_adjusted"] < LEVEL)].tolist()


def find(trial: OwnTrial, reading: TrialReading, plan: TrialPlan, n_jobs: int) -> TrialFindings:
    plan = plan._replace(trees=plan.trees or int(np.clip(PATIENT_TREES // len(trial.arm), *TREES)))
    study = means.fit_forest(trial, plan, n_jobs)
    forest, average = study.forest, means.averages(study.forest, plan)
    comparable = means.comparable_patients(forest)
    for_all = comparable.all() and plan.population == "all"
    found = TrialFindings(
        plan,
        reading,
        trial,
        forest.propensity_,
        comparable,
        means.arm_sizes(trial, plan),
        forest.arm_means() if for_all else None,
        average,
        means.contrasts(forest, plan) if for_all else None,
    )
    if not comparable.all():
        if comparable.sum() < means.MIN_COMPARABLE:
            count = comparable.sum()
            return found._replace(why_not=f"Only {count} patients had a fair chance of every arm.")
        try:
            study = means.fit_forest(trial.rows(comparable), plan, n_jobs)
            study.forest.ate()
        except ValueError as problem:
            return found._replace(
                why_not=f"That needs the patients who could have had any arm. {cause_of(problem)}"
            )
    return _who_benefits(found, study, n_jobs)


def _who_benefits(found: TrialFindings, study: means.Study, n_jobs: int) -> TrialFindings:
    plan, cost = found.plan, found.reading.cost
    price = (
        pd.Series(0.0, found.trial.arms) if cost is None or not plan.worth else cost / plan.worth
    )
    slopes = means.covariate_slopes(study, plan)
    found = found._replace(subgroups=means.subgroups(study, plan), covariates=slopes)
    try:
        learned = learn(study, plan, price, n_jobs)
    except NoRule as problem:
        return found._replace(decision=decide(study, None, plan, price), why_not=str(problem))
    keys = pd.MultiIndex.from_arrays([slopes.index.get_level_values("arm"), slopes["column"]])
    slopes.insert(3, "importance", learned.importance.reindex(keys).to_numpy())
    found = found._replace(
        covariates=means.by_arm(
            slopes.sort_values("importance", ascending=False, kind="stable"), found.trial.arms
        ),
        learned=learned,
        ranking=grade_ranking(study, learned, plan, n_jobs),
        spending=None if cost is None else spending(study, learned, plan, cost, n_jobs),
    )
    decision = decide(study, learned, plan, price)._replace(varies=bool(found.varying))
    return found._replace(decision=decision)


def patients(found: TrialFindings) -> pd.DataFrame:
    """A row per patient. With many arms, a column's name ends in its arm's."""
    trial, places = found.trial, np.flatnonzero(found.comparable)
    columns: dict[str, pd.Series] = {}
    for arm in trial.arms[1:]:
        known = {"propensity": pd.Series(found.chances[arm].to_numpy())}
        if found.learned and found.ranking:
            benefit = found.plan.sign * found.learned.model.oob_effects_[arm].to_numpy()
            margin = ndtri(1 - LEVEL / 2) * found.learned.model.oob_std_errs_[arm].to_numpy()
            values = {
                "predicted_benefit": benefit,
                "benefit_low": benefit - margin,
                "benefit_high": benefit + margin,
                "held_out_rank": found.ranking.ranks[arm].to_numpy(),
            }
            known |= {name: pd.Series(column, places) for name, column in values.items()}
        suffix = f": {arm}" if len(trial.arms) > 2 else ""
        columns |= {name + suffix: column for name, column in known.items()}
    if found.decision:
        columns["recommended"] = found.decision.recommended.set_axis(places)
    return pd.DataFrame(columns).set_axis(trial.covariates.index)

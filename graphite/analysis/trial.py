"""The whole analysis of a two-arm study: arms, average effect, heterogeneity, rules, covariates."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.analysis.trial_file import OwnTrial
from graphite.core.covariates import as_matrix, learn_schema
from graphite.evaluation.folds import take
from graphite.evaluation.sequential import sequential_test
from graphite.forests.causal import CausalForest
from graphite.forests.survival import CausalSurvivalForest
from graphite.inference.overlap import POOR_OVERLAP, NoOverlap

EVERYONE = "average benefit"
MIN_COMPARABLE = 100
RARE = 30  # A slope needs this many patients away from a covariate's commonest value.


class TrialReport(NamedTuple):
    """Tables in which an effect is a benefit: above 0, treatment helps.

    If overlap is too poor for an average over everyone, `average` has a row for each group that
    has one, and the later tables are about the patients who could have had either arm.
    """

    arms: pd.DataFrame  # sizes and outcomes
    average: pd.DataFrame  # the ATE
    heterogeneity: pd.DataFrame  # the sequential test
    rules: pd.DataFrame  # each rule's AUTOC on held-out patients, and paired differences
    toc: pd.DataFrame
    covariates: pd.DataFrame  # balance, importance, and the slope of the benefit
    patients: pd.DataFrame  # the only table with a row per patient


def analyse_trial(
    trial: OwnTrial,
    *,
    higher_is_better: bool,
    horizon: float | None = None,
    trees: int = 2000,
    n_folds: int = 5,
    seed: int = 0,
    n_jobs: int = -1,
) -> TrialReport:
    """Fit a forest and report on it. For censored times, effects are in RMST up to `horizon`."""
    if not isinstance(higher_is_better, bool):
        raise ValueError(f"higher_is_better must be True or False, not {higher_is_better!r}.")
    forest: Any = CausalForest()
    if trial.event is not None:
        if horizon is None:
            raise ValueError("Censored times need a horizon: a time that many patients reach.")
        forest = CausalSurvivalForest(horizon)
    forest.set_params(n_estimators=trees, random_state=seed, n_jobs=n_jobs, progress=False)

    forest.fit(*_arguments(trial, higher_is_better), **_design(trial, higher_is_better))
    chance = forest.propensity_ if higher_is_better else 1 - forest.propensity_
    patients = pd.DataFrame({"propensity": chance}, trial.covariates.index)
    average, comparable = _averages(forest, higher_is_better)
    studied = trial
    if not comparable.all():
        studied = OwnTrial(*(take(values, comparable) for values in trial))
        forest.fit(*_arguments(studied, higher_is_better), **_design(studied, higher_is_better))
    test = sequential_test(
        forest,
        *_arguments(studied, higher_is_better),
        **_design(studied, higher_is_better),
        scores=forest,
        n_folds=n_folds,
        random_state=seed,
        progress=False,
    )
    comparison = test.rate(studied.priorities, random_state=seed, n_jobs=n_jobs)
    patients.loc[comparable, "predicted_benefit"] = forest.oob_effects_
    patients.loc[comparable, "held_out_rank"] = test.priorities.to_numpy()
    return TrialReport(
        _arms(trial, horizon),
        average,
        pd.DataFrame({"statistic": [test.statistic], "p_value": [test.p_value]}),
        comparison.summary,
        comparison.toc,
        _covariates(studied, forest),
        patients,
    )


def _arguments(trial: OwnTrial, higher_is_better: bool) -> list[Any]:
    """Swapping the arms turns the effect on a bad outcome into a benefit, censored or not."""
    treatment = trial.treatment if higher_is_better else 1 - trial.treatment
    event = [] if trial.event is None else [trial.event]
    return [trial.covariates, treatment, trial.outcome, *event]


def _design(trial: OwnTrial, higher_is_better: bool) -> dict[str, Any]:
    chance = trial.propensity
    return {
        "propensity": chance if higher_is_better or chance is None else 1 - chance,
        "sample_weight": trial.sample_weight,
        "clusters": trial.clusters,
    }


def _averages(forest: Any, higher_is_better: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """The averages that the data identify, and the patients whose arms can be compared."""
    e = forest.propensity_
    try:
        found, comparable = {EVERYONE: forest.ate()}, np.full(len(e), True)
    except NoOverlap as problem:
        arms = ["treated", "control"] if higher_is_better else ["control", "treated"]
        groups = zip(
            ["the treated", "the controls", "the overlap"], [*arms, "overlap"], strict=True
        )
        found, comparable = {}, np.minimum(e, 1 - e) >= POOR_OVERLAP
        for name, target in groups:
            with suppress(NoOverlap):
                found[f"benefit for {name}"] = forest.ate(target)
        problem.add_note("Too few patients are left to study who benefits.")
        if comparable.sum() < MIN_COMPARABLE:
            raise
    return pd.DataFrame(found.values(), pd.Index(list(found), name="term")), comparable


def _arms(trial: OwnTrial, horizon: float | None) -> pd.DataFrame:
    arm = pd.Index(np.where(trial.treatment, "treated", "control"), name="arm")
    table = pd.DataFrame({"patients": 1}, arm)
    if trial.event is None or horizon is None:
        means = table.assign(mean_outcome=trial.outcome).groupby("arm")
        return means.agg({"patients": "sum", "mean_outcome": "mean"})
    table["events"] = (trial.event == 1) & (trial.outcome <= horizon)
    table["censored_early"] = (trial.event == 0) & (trial.outcome < horizon)
    table["reached_horizon"] = ~table["events"] & ~table["censored_early"]
    return table.groupby("arm").sum()


def _covariates(trial: OwnTrial, forest: Any) -> pd.DataFrame:
    """Each covariate on its own, with gaps at its median.

    A slope is the change in benefit per standard deviation or, for a column of two values, from
    the lower to the higher. `p_adjusted` is Bonferroni's, for the number of covariates.
    """
    schema = learn_schema(trial.covariates)
    values = pd.DataFrame(as_matrix(trial.covariates, schema, True), columns=schema.names)
    importance, rows = forest.variable_importance(), {}
    for (name, column), source in zip(values.items(), schema.sources, strict=True):
        levels = schema.levels.get(source, [])
        if len(levels) == 2 and name == f"{source}={levels[0]}":
            continue  # It mirrors the other level.
        by_arm = column.groupby(trial.treatment).mean()
        rows[name] = {
            "missing": column.isna().sum(),
            "imbalance": (by_arm[1] - by_arm[0]) / (column.std() or 1),
            "importance": importance[source],
        }
        counted = column[forest.sample_weight_ > 0]
        if counted.count() - counted.value_counts().max() >= RARE:
            scale = column.max() - column.min() if column.nunique() == 2 else column.std()
            term = (column.fillna(column.median()) / scale).to_numpy()[:, None]
            rows[name] |= forest.best_linear_projection(term).iloc[1].to_dict()
        else:
            rows[name]["note"] = f"fewer than {RARE} patients differ from the rest"
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("covariate")
    slopes = ["estimate", "std_err", "ci_low", "ci_high", "p_value"]
    table = table.reindex(columns=["missing", "imbalance", "importance", *slopes, "note"])
    table.insert(8, "p_adjusted", (table["p_value"] * table["p_value"].count()).clip(upper=1))
    table["note"] = table["note"].fillna("")
    return table.sort_values("importance", ascending=False, kind="stable")

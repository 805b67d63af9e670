"""An analyst's own screen, from its tables to a report: which model to trust, and who gets what."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from graphite.analysis.page import Page, describe_input
from graphite.analysis.reports import Report
from graphite.analysis.screens.findings import ScreenFindings
from graphite.analysis.screens.folds import BASELINE, cross_validate, make_models
from graphite.analysis.screens.ranking import coverage, rank_drugs
from graphite.analysis.screens.scores import best_models, compare, first_choice, normalised
from graphite.analysis.screens.sections import screen_sections
from graphite.analysis.screens.task import MIN_UNITS, ScreenTask, make_task
from graphite.analysis.screens.verdict import screen_verdict
from graphite.datasets.screens import Screen
from graphite.files.reading import TABLE_OPTIONS, Source
from graphite.files.screens.assembly import assemble_screen
from graphite.files.screens.sources import ScreenFileError, ScreenOptions
from graphite.models.graphgp.outcomes import SCALES

MODELS: dict[str, dict[str, Any]] = {"GraphGP": {}, "DrugRidge": {}, "DrugForest": {}}


@dataclass(frozen=True, repr=False, eq=False)
class ScreenReport(Report):
    """docs/your-data.md explains the tables' columns."""

    ranking: pd.DataFrame  # every unit's drugs in order, with intervals
    models: pd.DataFrame  # each model's held-out scores
    coverage: pd.DataFrame  # of the chosen model's intervals
    drugs: pd.DataFrame  # each drug's outcomes, and how often it comes first
    matching: pd.DataFrame | None  # the ids that were respelt or left out, if any
    best: str  # the model behind the ranking of tested drugs
    screen: Screen  # as it was read


def analyse_screen(
    outcomes: Source,
    covariates: Source,
    smiles: Source | None = None,
    *,
    higher_is_better: bool,
    options: Mapping[str, Any] | None = None,
    models: Mapping[str, Mapping[str, Any]] | None = None,
    scale: str = "auto",
    n_folds: int = 5,
    folds_by: str | None = None,
    level: float = 0.9,
    seed: int = 0,
    progress: bool = False,
    **more_options: Any,
) -> ScreenReport:
    """Does any model beat the per-drug mean, and which drug should each unit get?

    outcomes, covariates, smiles: paths or DataFrames. With no `smiles`, drugs are only names.
    higher_is_better: False ranks the lowest outcome first, as for an IC50.
    options: keywords for `read_screen`, such as {"outcome": "AUC"}. They may also be given singly.
    models: each model's name and settings; by default GraphGP, DrugRidge and DrugForest.
    scale: "linear", "log", or "auto" for logarithms if they make the outcomes more nearly normal.
    n_folds, seed: each model is fitted once a fold, and the best once more.
    folds_by: a column of the covariates or the outcomes, such as tissue. Its groups are held out
        whole, so that the scores for new units are those for a new group.
    level: the share of outcomes that the intervals should hold.
    """
    models = MODELS if models is None else models
    settings: dict[str, Any] = dict(higher_is_better=higher_is_better, scale=scale, n_folds=n_folds)
    settings |= dict(folds_by=folds_by, level=level, seed=seed, options=options)
    _check(settings)
    settings |= {"options": {**(options or {}), **more_options}, "models": models}
    rivals = make_models(models, seed)
    try:
        reading = assemble_screen(outcomes, covariates, smiles, settings["options"], folds_by)
    except ScreenFileError as error:
        raise ValueError(_in_options(error)) from None
    task = make_task(reading.screen, higher_is_better, scale, reading.groups)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        held_out = cross_validate(task, rivals, n_folds, seed, progress)
        comparison = compare(held_out).merge(normalised(task, held_out), how="left")
        structural = [name for name, model in rivals.items() if model.predicts_unseen]
        best, for_new = best_models(comparison, structural)
        errors = held_out[held_out["model"] == np.where(held_out["new_molecule"], for_new, best)]
        ranking = rank_drugs(task, rivals[best], errors, level, rivals[for_new])
    cautions = {str(caution.message): caution.category for caution in caught}
    for message, category in cautions.items():
        warnings.warn(message, category, stacklevel=2)

    choice = None if best == BASELINE else first_choice(held_out, best)
    tables = comparison, coverage(errors, level).reset_index(), _by_drug(task, ranking)
    found = ScreenFindings(
        reading,
        task,
        *tables,
        best,
        for_new if for_new in structural else None,
        choice,
        settings,
        list(cautions),
    )
    sources = {"outcomes": outcomes, "covariates": covariates, "smiles": smiles}
    page = Page(
        "Which drug for which unit" + f": {reading.outcome}" * (reading.outcome != "outcome"),
        screen_verdict(found),
        screen_sections(found),
        {name: describe_input(source) for name, source in sources.items() if source is not None},
        settings | {"models": models if any(models.values()) else list(models)},
        packages=["rdkit", "torch"],
    )
    matching = reading.matching if len(reading.matching) else None
    return ScreenReport(page, ranking, *tables, matching, best, reading.screen)


def _check(settings: dict[str, Any]) -> None:
    def require(name: str, kind: Any, what: str, holds: Any = lambda _: True) -> None:
        if not (isinstance(settings[name], kind) and holds(settings[name])):
            raise ValueError(f"{name} must be {what}, not {settings[name]!r}.")

    require("higher_is_better", bool | np.bool_, "True or False")
    require("scale", str, f"one of {SCALES}", SCALES.__contains__)
    require("n_folds", Integral, f"from 2 to {MIN_UNITS}", lambda n: 2 <= n <= MIN_UNITS)
    require("folds_by", str | None, "the name of a column")
    require("level", Real, "between 0 and 1, such as 0.9", lambda level: 0 < level < 1)
    require("seed", Integral, "a whole number from 0", lambda seed: seed >= 0)
    require("options", Mapping | None, "a dict, such as {'unit': 'cell line'}")


def _in_options(error: ScreenFileError) -> str:
    """The reader's message, and where in our parameters the keywords that it offers belong."""
    offered = re.findall(r"\b(\w+)=", str(error))
    for name in offered:
        if name in ("by_file", *ScreenOptions._fields[2:]):
            return f"{error} Such keywords go in options, as in options={{{name!r}: ...}}."
        if name in (*ScreenOptions._fields, *TABLE_OPTIONS):
            own = f"{{'by_file': {{{error.role!r}: {{{name!r}: ...}}}}}}"
            return f"{error} Such keywords go in options: for this table alone, options={own}."
    return str(error)


def _by_drug(task: ScreenTask, ranking: pd.DataFrame) -> pd.DataFrame:
    """Best first. Drugs that tie for a unit's first place share it."""
    first = ranking[ranking["rank"] == 1]
    places = (1 / first.groupby("unit")["rank"].transform("size")).groupby(first["drug"]).sum()
    table = ranking.groupby("drug", sort=False).agg(
        outcomes=("measured", "count"),
        median_measured=("measured", "median"),
        median_predicted=("predicted", "median"),
        mean_rank=("rank", "mean"),
        new_molecule=("new_molecule", "first"),
    )
    table.insert(0, "share_first", places.reindex(table.index, fill_value=0) / len(task.units))
    return table.sort_values(["share_first", "mean_rank"], ascending=[False, True]).reset_index()

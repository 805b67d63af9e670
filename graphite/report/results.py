"""Our per-trial scores, as the stages wrote them."""

import pandas as pd

from graphite.pipeline.project import Project


def read_scores(project: Project, *experiments: str) -> pd.DataFrame:
    """One row per screen, setting, method and seed: all test drugs, at the λ validation chose."""
    table = pd.concat(map(project.read, experiments), ignore_index=True)
    return table.query("chosen and drugs == 'all'").drop(columns=["chosen", "drugs"])


def with_table2(project: Project, experiment: str) -> pd.DataFrame:
    """An experiment's scores, and Table 2's for the same methods, seeds and λ."""
    own, main = read_scores(project, experiment), project.read("table2").query("drugs == 'all'")
    # "GraphITE, width 16" is a variant of GraphITE.
    held = own[["screen", "seed", "lambda"]].assign(method=own["method"].str.partition(",")[0])
    same = main.merge(held.astype({"lambda": float}).drop_duplicates())
    return pd.concat([own, same[own.columns]], ignore_index=True)

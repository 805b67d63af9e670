"""Our per-trial scores, as the stages wrote them."""

import pandas as pd

from graphite.pipeline.project import Project


def read_scores(project: Project, *experiments: str) -> pd.DataFrame:
    """One row per screen, setting, method and seed: all test drugs, at the λ validation chose."""
    table = pd.concat(map(project.read, experiments), ignore_index=True)
    return table.query("chosen and drugs == 'all'").drop(columns=["chosen", "drugs"])


def with_table2(project: Project, experiment: str) -> pd.DataFrame:
    """An experiment's scores, and Table 2's for the same methods, seeds and way of choosing λ."""
    own, main = read_scores(project, experiment), project.read("table2").query("drugs == 'all'")
    # "GraphITE, width 16" is a variant of GraphITE.
    fits = own[["screen", "seed"]].assign(method=own["method"].str.partition(",")[0])
    if project.params[experiment]["hold_lambda"]:
        fits["lambda"] = own["lambda"].astype(float)
    else:
        fits["chosen"] = True
    return pd.concat([own, main.merge(fits.drop_duplicates())[own.columns]], ignore_index=True)

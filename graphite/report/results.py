"""Our per-trial scores, and the values that Harada and Kashima (2021) published."""

from pathlib import Path

import pandas as pd

from graphite.pipeline.project import Project

PUBLISHED = pd.read_csv(Path(__file__).with_name("published.csv"))
PAPER_METHODS = PUBLISHED["method"].unique().tolist()


def read_scores(project: Project, *experiments: str) -> pd.DataFrame:
    """One row per screen, setting, method and seed: all test drugs, at the λ validation chose."""
    table = pd.concat(map(project.read, experiments), ignore_index=True)
    return table.query("chosen and drugs == 'all'").drop(columns=["chosen", "drugs"])


def with_table2(project: Project, experiment: str) -> pd.DataFrame:
    """An experiment's scores, and those of the same methods in the paper's main setting."""
    own, main = read_scores(project, experiment), read_scores(project, "table2")
    both = pd.concat([own, main[main["method"].isin(own["method"])]], ignore_index=True)
    return both.drop_duplicates(["screen", "method", "seed", "eta", "drug_share"])

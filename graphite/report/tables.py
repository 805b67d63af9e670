"""Tables 2 and 3: mean ± sd with test marks, beside the published values, in three formats."""

import pandas as pd

from graphite.pipeline.project import Project
from graphite.report.claims import advantage
from graphite.report.results import PAPER_METHODS, PUBLISHED

LEGEND = (
    "Mean ± standard deviation over trials. By a paired t-test, GraphITE is better at p < 0.05 (†) "
    "or p < 0.01 (‡), or worse at p < 0.05 (▲). Methods marked + are not in the paper."
)
_LATEX = {"±": r"$\pm$", "†": r"$^\dagger$", "‡": r"$^\ddagger$", "▲": r"$^\triangle$", "–": "--"}


def paper_table(scores: pd.DataFrame, table: int) -> pd.DataFrame:
    """A row per method; for each screen and metric, a column of ours and one of the paper's."""
    found = scores["method"].unique().tolist()
    methods = [m for m in PAPER_METHODS if m in found] + [
        m for m in found if m not in PAPER_METHODS
    ]
    tests = advantage(scores, "GraphITE", [method for method in methods if method != "GraphITE"])
    marks = tests.set_index(["screen", "metric", "rival"]).sort_index().apply(_mark, axis=1)
    published = PUBLISHED[PUBLISHED["table"] == table].set_index("method")
    columns = {}
    for screen, group in scores.groupby("screen"):
        for metric in ["rmse", "ci"]:
            ours = group.groupby("method")[metric].agg(mean="mean", sd="std")
            # One mean ranks nothing, so it has no concordance to speak of.
            ours = ours.drop(index="Mean" if metric == "ci" else [], errors="ignore")
            name = f"{screen} {metric}".upper()
            columns[name] = _cells(ours) + marks.xs((screen, metric)).reindex(ours.index).fillna("")
            theirs = published[(published["screen"] == screen) & (published["metric"] == metric)]
            if len(theirs):
                columns[f"{name} (published)"] = _cells(theirs)
    cells = pd.DataFrame(columns).reindex(methods).fillna("–").rename_axis("method")
    return cells.rename(lambda method: method if method in PAPER_METHODS else f"+ {method}")


def write_formats(project: Project, table: pd.DataFrame, name: str) -> None:
    """results/tables/NAME.csv, .md and .tex."""
    project.write(table.reset_index(), f"tables/{name}")
    project.write_text(f"{table.to_markdown()}\n\n{LEGEND}\n", f"tables/{name}.md")
    project.write_text(f"% {LEGEND}\n{to_latex(table)}", f"tables/{name}.tex")


def to_latex(table: pd.DataFrame) -> str:
    """A booktabs table in which every name stays text."""
    latex = table.reset_index().to_latex(index=False, escape=True)
    extra = {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    return latex.translate(str.maketrans(_LATEX | extra))


def _cells(values: pd.DataFrame) -> pd.Series:
    return values["mean"].map("{:.3f}".format) + " ± " + values["sd"].map("{:.3f}".format)


def _mark(test: pd.Series) -> str:
    if not test["p_value"] < 0.05:
        return ""
    return " ▲" if test["gain"] < 0 else " ‡" if test["p_value"] < 0.01 else " †"

"""Tables 2 and 3: mean ± sd with test marks, beside the published values, in three formats."""

import pandas as pd

from graphite.pipeline.project import Project
from graphite.report import published
from graphite.report.comparisons import advantage

LEGEND = (
    "Mean ± standard deviation over trials. By a paired t-test, GraphITE in the same setting is "
    "better at p < 0.05 (†) or p < 0.01 (‡), or worse at p < 0.05 (▲). Methods marked + are not in "
    "the paper."
)
_METRICS = ["rmse", "ci"]
_LATEX = {"±": r"$\pm$", "†": r"$^\dagger$", "‡": r"$^\ddagger$", "▲": r"$^\triangle$", "–": "--"}


def paper_table(scores: pd.DataFrame, tuned: pd.DataFrame, table: int) -> pd.DataFrame:
    """A row per screen and method. Each metric is as published, in that setting, and in ours."""
    printed = published.SCORES[published.SCORES["table"] == table]
    sources = {
        "published": _cells(printed.set_index(["screen", "metric", "method"])),
        "paper's setting": _marked_cells(scores),
        "our setting": _marked_cells(tuned),
    }
    cells = pd.concat(sources, axis=1).unstack("metric")
    columns = {
        f"{metric.upper()}, {source}": cells[source, metric]
        for metric in _METRICS
        for source in sources
    }
    found = pd.concat([scores, tuned])["method"].unique().tolist()
    methods = [m for m in dict.fromkeys([*published.METHODS, *found]) if m in found]
    rows = pd.MultiIndex.from_product([scores["screen"].unique(), methods], names=cells.index.names)
    added = {method: f"+ {method}" for method in methods if method not in published.METHODS}
    return pd.DataFrame(columns).reindex(rows).fillna("–").rename(index=added)


def show_table(table: pd.DataFrame) -> str:
    """Markdown, with a table for each screen."""
    parts = [f"**{name}**\n\n{part.to_markdown()}" for name, part in _by_screen(table).items()]
    return "\n\n".join([*parts, LEGEND]) + "\n"


def write_formats(project: Project, table: pd.DataFrame, name: str) -> None:
    """results/tables/NAME.csv, .md and .tex."""
    project.write(table.reset_index(), f"tables/{name}")
    project.write_text(show_table(table), f"tables/{name}.md")
    parts = [to_latex(part.rename_axis(screen)) for screen, part in _by_screen(table).items()]
    project.write_text("\n".join([f"% {LEGEND}", *parts]), f"tables/{name}.tex")


def to_latex(table: pd.DataFrame) -> str:
    """A booktabs table in which every name stays text."""
    latex = table.reset_index().to_latex(index=False, escape=True)
    extra = {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    return latex.translate(str.maketrans(_LATEX | extra))


def _by_screen(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(name).upper(): part.droplevel(0) for name, part in table.groupby("screen")}


def _marked_cells(scores: pd.DataFrame) -> pd.Series:
    long = scores.melt(["screen", "method"], _METRICS, "metric")
    # One mean ranks nothing, so it has no concordance to speak of.
    long = long.query("not (method == 'Mean' and metric == 'ci')")
    cells = _cells(long.groupby(["screen", "metric", "method"])["value"].agg(mean="mean", sd="std"))
    tests = advantage(scores, "GraphITE", list(set(scores["method"]) - {"GraphITE"}))
    marks = tests.set_index(["screen", "metric", "rival"]).apply(_mark, axis=1)
    return cells + marks.reindex(cells.index).fillna("")


def _cells(values: pd.DataFrame) -> pd.Series:
    return values["mean"].map("{:.3f}".format) + " ± " + values["sd"].map("{:.3f}".format)


def _mark(test: pd.Series) -> str:
    if not test["p_value"] < 0.05:
        return ""
    return " ▲" if test["gain"] < 0 else " ‡" if test["p_value"] < 0.01 else " †"

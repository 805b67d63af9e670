"""What Harada and Kashima (2021) and grf's RATE vignette printed. Each number is typed once."""

from functools import cache
from pathlib import Path

import pandas as pd

SCORES = pd.read_csv(Path(__file__).with_name("published.csv"))  # Tables 2 and 3
METHODS = SCORES["method"].unique().tolist()
TRIALS = 50
SIGN = {"rmse": -1, "ci": 1, "regret": -1}  # +1 where higher is better
SIZES = pd.DataFrame(  # Table 1
    {"lines": [491, 925], "drugs": [24, 117], "values": [11_054, 105_694]}, ["ccle", "gdsc"]
)
AUTOCS = pd.DataFrame({"estimate": [2.24, 4.76], "std_err": [11.99, 6.23]}, ["accord", "sprint"])


def means(table: int, metric: str) -> pd.DataFrame:
    """Methods by screens."""
    chosen = SCORES[(SCORES["table"] == table) & (SCORES["metric"] == metric)]
    return chosen.pivot(index="method", columns="screen", values="mean")


def quote(table: int, method: str, over: str | None = None, metric: str = "rmse") -> str:
    """A method's score on each screen, or its lead `over` another, in words."""
    scores = means(table, metric)
    if over is None:
        return f"{metric.upper()} " + ", ".join(scores.loc[method].map("{:.3f}".format))
    lead = (scores.loc[method] - scores.loc[over]) * SIGN[metric]
    return f"{metric.upper()} gain over {over} " + ", ".join(lead.map("{:+.3f}".format))


@cache
def smallest_win(metric: str) -> float:
    """GraphITE's narrowest lead in Table 2, which the paper still counts as significant."""
    scores = means(2, metric)
    return float((scores.drop("GraphITE") - scores.loc["GraphITE"]).abs().min(axis=None))

"""Claims put to paired tests, and the one rule that turns the tests into a verdict.

A claim is a set of cases, such as one for each screen, metric and rival. A case has a `gain`, which
is positive when the method in question does better, and its 95% interval over trials. The claim
*reproduced* if every case holds, *partly* did if at least half hold, and otherwise did *not*.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import pandas as pd

from graphite.evaluation.paired import paired_differences
from graphite.report.results import PUBLISHED

_SIGN = {"rmse": -1, "ci": 1, "regret": -1}
_STATISTICS = ["gain", "ci_low", "ci_high", "p_value"]
# How far each case is from failing: it holds if this is positive.
_MARGINS = {
    "better": lambda cases: cases["ci_low"],
    "worse": lambda cases: -cases["ci_high"],
    "not better": lambda cases: -cases["ci_low"] + 1e-12,
    "not worse": lambda cases: cases["ci_high"] + 1e-12,
    "no different": lambda cases: cases["ci_high"].clip(upper=-cases["ci_low"]) + 1e-12,
}
_WORDING: dict[str, Callable[[Any], str]] = {
    "screen": str.upper,
    "metric": str.upper,
    "rival": "against {}".format,
    "eta": "η = {:g}".format,
    "strength": "λ = {:g}".format,
    "drug_share": "{:.0%} of the drugs".format,
}


def advantage(
    scores: pd.DataFrame,
    methods: str | Sequence[str],
    rivals: Sequence[str],
    by: Sequence[str] = ("screen",),
    metrics: Sequence[str] = ("rmse", "ci"),
) -> pd.DataFrame:
    """How much better each method does than each rival, paired by seed, in each group of `by`."""
    methods, rows = [methods] if isinstance(methods, str) else methods, []
    for (key, group), metric, method in product(scores.groupby(list(by)), metrics, methods):
        wide = group.pivot(index="seed", columns="method", values=metric)[[method, *rivals]]
        tests = paired_differences(-_SIGN[metric] * wide, method)
        for rival, test in tests.iterrows():
            rows.append([*key, metric, method, rival, *test])
    return pd.DataFrame(rows, columns=[*by, "metric", "method", "rival", *_STATISTICS])


def change(scores: pd.DataFrame, setting: str, start: float, end: float) -> pd.DataFrame:
    """Each trial's scores at one value of a setting, less those at another."""
    indexed = scores.set_index(["screen", "method", "seed"])
    first, last = (indexed.loc[indexed[setting] == v, ["rmse", "ci"]] for v in (start, end))
    return (last - first).reset_index()


def level_gaps(scores: pd.DataFrame, method: str, table: int) -> pd.DataFrame:
    """How much better a method does here than its published mean."""
    ours = scores[scores["method"] == method]
    theirs = PUBLISHED.query("table == @table and method == @method")
    means = theirs.pivot(index="screen", columns="metric", values="mean")
    published = ours[["screen", "seed"]].join(means, on="screen").assign(method="published")
    return advantage(pd.concat([ours, published]), method, ["published"])


def judge(
    source: str, claim: str, published: str, cases: pd.DataFrame, expect: str
) -> dict[str, Any]:
    """A row of the scorecard. `expect` says what each case must show; see `_MARGINS`."""
    cases = cases.reset_index(drop=True)
    margin = _MARGINS[expect](cases)
    weakest = cases.loc[(margin / (cases["ci_high"] - cases["ci_low"] + 1e-12)).idxmin()]
    labels = weakest.drop(_STATISTICS).dropna()
    where = ", ".join(_WORDING.get(str(name), str)(value) for name, value in labels.items())
    gain, low, high = weakest[_STATISTICS[:3]]
    evidence = f"least favourable: {where}: gain {gain:+.3f} [{low:+.3f}, {high:+.3f}]"
    return tally(source, claim, published, (margin > 0).to_list(), f"{expect}; {evidence}")


def tally(source: str, claim: str, published: str, holds: list[bool], ours: str) -> dict[str, Any]:
    """A row of the scorecard from cases that are already decided."""
    share = sum(holds) / len(holds)
    return {
        "source": source,
        "claim": claim,
        "published": published,
        "ours": f"{sum(holds)} of {len(holds)} cases {ours}",
        "verdict": "reproduced" if share == 1 else "partly" if share >= 0.5 else "not reproduced",
    }


def show_claims(claims: pd.DataFrame) -> str:
    """The verdicts as a Markdown table."""
    bold = claims.assign(verdict="**" + claims["verdict"] + "**")
    return bold[["claim", "verdict", "ours"]].to_markdown(index=False)

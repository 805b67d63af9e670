"""How much better one method does than another, or than the paper printed.

Each function gives a row per comparison. Its `gain` is positive when the method in question does
better, and comes with its 95% interval over trials.
"""

from collections.abc import Sequence
from itertools import product

import pandas as pd
from scipy import stats

from graphite.evaluation.paired import paired_differences
from graphite.report.published import SCORES, SIGN, TRIALS

STATISTICS = ["gain", "ci_low", "ci_high", "p_value", "trials"]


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
        tests = paired_differences(-SIGN[metric] * wide, method)
        for rival, test in tests.iterrows():
            rows.append([*key, metric, method, rival, *test, len(wide)])
    return pd.DataFrame(rows, columns=[*by, "metric", "method", "rival", *STATISTICS])


def change(scores: pd.DataFrame, setting: str, start: object, end: object) -> pd.DataFrame:
    """Each trial's scores at one value of a setting, less those at another."""
    indexed = scores.set_index(["screen", "method", "seed"])
    first, last = (indexed.loc[indexed[setting] == v, ["rmse", "ci"]] for v in (start, end))
    return (last - first).dropna().reset_index()


def over_published(scores: pd.DataFrame, method: str, table: int) -> pd.DataFrame:
    """How much better a method does here than in the paper, whose mean has an error too."""
    rows = []
    for _, theirs in SCORES.query("table == @table and method == @method").iterrows():
        screen, metric = theirs["screen"], theirs["metric"]
        ours = scores.query("method == @method and screen == @screen")[metric]
        gain = SIGN[metric] * (ours.mean() - theirs["mean"])
        std_err = (ours.var() / len(ours) + theirs["sd"] ** 2 / TRIALS) ** 0.5
        t = stats.t(len(ours) - 1, gain, std_err)
        p_value = 2 * min(t.cdf(0), t.sf(0))
        rows.append(
            [screen, metric, method, "published", gain, *t.interval(0.95), p_value, len(ours)]
        )
    return pd.DataFrame(rows, columns=["screen", "metric", "method", "rival", *STATISTICS])


def over_published_lead(scores: pd.DataFrame, method: str, rival: str, table: int) -> pd.DataFrame:
    """How much larger a method's lead over a rival is here than in the paper.

    The paper gives no error for its lead, so we take its trials to vary as much as ours.
    """
    means = SCORES.query("table == @table").set_index(["screen", "method", "metric"])["mean"]
    printed = scores[["screen", "method"]].join(means.unstack(), on=["screen", "method"])
    beyond = scores.assign(rmse=scores["rmse"] - printed["rmse"], ci=scores["ci"] - printed["ci"])
    gaps = advantage(beyond, method, [rival])
    reach = (gaps["ci_high"] - gaps["gain"]) * (1 + gaps["trials"] / TRIALS) ** 0.5
    t = stats.t(gaps["trials"] - 1)
    p_value = 2 * t.sf(t.isf(0.025) * gaps["gain"].abs() / reach)
    return gaps.assign(ci_low=gaps["gain"] - reach, ci_high=gaps["gain"] + reach, p_value=p_value)

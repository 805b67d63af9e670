"""The one rule that turns comparisons into a verdict on a claim. Notebook 15 explains it."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from graphite.report.comparisons import STATISTICS
from graphite.report.published import smallest_win

SIDES = ["against", "undecided", "for"]
VERDICTS = ["reproduced", "partly", "inconclusive", "contradicted"]
# Where a claim puts the gain, in units of the smallest difference that the paper calls a win.
_CLAIMED = {
    "better": (0, np.inf),
    "worse": (-np.inf, 0),
    "at least as good": (-1, np.inf),
    "no better": (-np.inf, 1),
    "alike": (-1, 1),
}
_WORDING: dict[str, Callable[[Any], str]] = {
    "screen": str.upper,
    "metric": str.upper,
    "rival": "against {}".format,
    "eta": "η = {:g}".format,
    "strength": "λ = {:g}".format,
    "drug_share": "{:.0%} of the drugs".format,
}


def judge(
    source: str, claim: str, published: str, comparisons: pd.DataFrame, expect: str
) -> dict[str, Any]:
    """A row of the scorecard. `expect` says where the claim puts each gain; see `_CLAIMED`.

    Comparisons that differ only in who is compared are one case, which its worst decides. So wins
    over weak rivals count for nothing while a strong one stands.
    """
    tests = comparisons.reset_index(drop=True)
    least, most = (end * tests["metric"].map(smallest_win) for end in _CLAIMED[expect])
    reach = (tests["ci_high"] - tests["ci_low"]) / 2
    room = np.minimum(tests["gain"] - least, most - tests["gain"]) / (reach + 1e-12)
    # One comparison can sink a claim, so its interval is first widened for how many there are.
    t = stats.t(tests["trials"] - 1)
    widening = t.isf(0.025 / len(tests)) / t.isf(0.025)
    side = 1 + (room > 1).astype(int) - (room < -widening)
    labels = tests.drop(columns=STATISTICS)
    by_case = side.groupby(
        [labels[name] for name in labels if name not in ("method", "rival")]
    ).min()

    weakest = room.idxmin()
    where = ", ".join(_WORDING.get(str(k), str)(value) for k, value in labels.loc[weakest].items())
    gain, low, high = tests.loc[weakest, STATISTICS[:3]]
    evidence = f"{where}: gain {gain:+.3f} [{low:+.3f}, {high:+.3f}]"
    return tally(source, claim, published, [SIDES[i] for i in by_case], evidence)


def tally(
    source: str, claim: str, published: str, cases: Iterable[str], ours: str
) -> dict[str, Any]:
    """A row of the scorecard, from cases that are each "for", "against" or "undecided"."""
    count = Counter(cases)
    if count["against"]:
        verdict = "contradicted"
    elif count["undecided"]:
        verdict = "partly" if count["for"] >= count["undecided"] else "inconclusive"
    else:
        verdict = "reproduced"
    counts = {side: count[side] for side in ["for", "against", "undecided"]}
    row = {"source": source, "claim": claim, "verdict": verdict}
    return row | counts | {"published": published, "ours": ours}


def show_claims(claims: pd.DataFrame) -> str:
    """The verdicts as a Markdown table."""
    bold = claims.assign(verdict="**" + claims["verdict"] + "**").drop(columns="source")
    return bold.rename(columns={"ours": "ours, where least favourable"}).to_markdown(index=False)

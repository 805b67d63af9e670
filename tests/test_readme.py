"""Every figure among the README's findings is the one in results/ or benchmarks/results/."""

import re
from pathlib import Path

import pandas as pd
import pytest

from graphite.report import VERDICTS, published

ROOT = Path(__file__).parents[1]
FINDINGS = (ROOT / "README.md").read_text("utf-8").split("## What we found")[1].split("\n## ")[0]
TEXT = " ".join(FINDINGS.split())


def read(name, folder="results"):
    return pd.read_csv(ROOT / folder / f"{name}.csv")


def scores(stage):
    return read(stage).query("chosen and drugs == 'all'")


def rmse(stage):
    return scores(stage).pivot_table("rmse", "method", "screen")


def table():
    sources = [published.means(2, "rmse"), rmse("table2"), rmse("table2_tuned")]
    cells = pd.concat([source[s] for s in ["ccle", "gdsc"] for source in sources], axis=1)
    names = ["BART", "TARNet", "Treatment Embedding", "GNN", "GraphITE", "Drug mean", "GraphGP"]
    rows = cells.loc[names].map("{:.2f}".format).replace("nan", "–")
    return [
        f"means over {scores('table2')['seed'].nunique()} trials",
        *(f"| {name} | {' | '.join(row)} |" for name, row in rows.iterrows()),
    ]


def in_each_setting(values):
    return ["{:.2f} as published, {:.2f} in the paper's setting and {:.2f} in ours".format(*values)]


def lead():
    tables = [published.means(2, "rmse"), rmse("table2"), rmse("table2_tuned")]
    return in_each_setting(t.loc["BART", "gdsc"] - t.loc["GraphITE", "gdsc"] for t in tables)


def unseen_drugs():
    ours = [
        scores(s).pivot_table("ci", "method", "screen") for s in ["zero_shot", "zero_shot_tuned"]
    ]
    return in_each_setting(t.loc["GraphITE", "gdsc"] for t in [published.means(3, "ci"), *ours])


def claims():
    counts = read("scorecard")["verdict"].value_counts().reindex(VERDICTS, fill_value=0)
    wording = (
        "Of {} claims in the paper and the RATE vignette, {} reproduced, {} partly did, {} are"
    )
    return [(wording + " inconclusive and {} are contradicted").format(counts.sum(), *counts)]


def graphgp():
    plain = rmse("table2_tuned").loc["GraphGP, no correction"]
    coverage = scores("table2").query("method == 'GraphGP'")["coverage"].mean()
    full = read("well_measured").query("screen == 'gdsc17'")
    regret = full.pivot_table("regret", "situation", "method")
    saved = 1 - regret["GraphGP"] / regret["Drug mean"]
    return [
        "scores {ccle:.2f} and {gdsc:.2f}".format(**plain),
        f"90% intervals cover {coverage:.0%}",
        f"for a new line is {saved['new line']:.0%} below",
        f"{saved['six drugs measured']:.0%} below once six",
    ]


def causalgp():
    standard = read("sharper_effects").query("kind == 'standard'")
    errors = standard.pivot_table("mse", "case", "method")
    ratio = (errors["CausalGP"] / errors["grf"]).prod() ** (1 / len(errors))
    coverage = standard.groupby("method")["coverage"].mean()
    return [
        f"{ratio:.1f} of grf's squared error** on {len(errors)} standard cases",
        f"95% intervals for single units cover {coverage['CausalGP']:.0%}",
        f"grf's cover {coverage['grf']:.0%}",
    ]


def speed():
    forests = read("forests", "benchmarks/results").set_index("case")
    fits = forests.loc[["causal forest", "causal survival forest", "four arms"]]
    (rows,), rate = fits["rows"].unique(), read("rate", "benchmarks/results").iloc[-1]
    low, high = fits["speedup"].agg(["min", "max"])
    return [
        f"At {rows:,} rows the forests are {low:.0f} to {high:.0f} times faster",
        f"{rate['speedup']:.0f} times faster at {rate['rows']:,.0f}",
    ]


SOURCES = [table, lead, unseen_drugs, claims, graphgp, causalgp, speed]


@pytest.mark.parametrize("source", SOURCES)
def test_the_findings_quote_the_results(source):
    assert not [phrase for phrase in source() if phrase not in TEXT]


def test_the_findings_hold_no_other_figure():
    rest = re.sub(r"\[[^]]*\]\([^)]*\)|`[^`]*`", "", TEXT)
    for source in SOURCES:
        for phrase in source():
            rest = rest.replace(phrase, "")
    assert not re.findall(r".{0,20}\d.{0,20}", rest)

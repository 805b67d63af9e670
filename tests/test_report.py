from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from graphite import report
from graphite.plots.screens import four_panels, plot_methods
from graphite.report.tables import to_latex


@pytest.fixture
def scores():
    """GraphITE beats the GNN and loses to the drug mean, by far less than trials differ."""
    rng, handicap = np.random.default_rng(0), {"GraphITE": 0, "GNN": 0.1, "Drug mean": -0.1}
    rows = [
        (screen, seed, eta, method, 3 + seed / 5 + gap * eta / 40 + rng.normal(0, 0.01))
        for screen in ["ccle", "gdsc"]
        for seed in range(10)
        for eta in [20, 40]
        for method, gap in handicap.items()
    ]
    table = pd.DataFrame(rows, columns=["screen", "seed", "eta", "method", "rmse"])
    return table.assign(ci=1 - table["rmse"] / 10).sample(frac=1, random_state=0)


def test_a_gain_is_positive_for_the_better_method_in_both_metrics(scores):
    main = scores.query("eta == 40 and screen == 'ccle'")
    cases = report.advantage(main, "GraphITE", ["GNN"]).set_index("metric")
    assert cases["gain"].to_dict() == pytest.approx({"rmse": 0.1, "ci": 0.01}, rel=0.15)
    wide = main.pivot(index="seed", columns="method", values="rmse")
    assert cases.loc["rmse", "p_value"] == pytest.approx(
        stats.ttest_rel(wide["GNN"], wide["GraphITE"]).pvalue
    )


def comparisons(*intervals, rivals=1):
    """A comparison of RMSE for each (low, high), dealt in turn to the rivals of each case."""
    table = pd.DataFrame(intervals, columns=["ci_low", "ci_high"])
    table = table.assign(gain=table.mean(axis=1), p_value=np.nan, trials=50, metric="rmse")
    return table.assign(eta=table.index // rivals, rival=table.index % rivals)


WIN, LOSS, TIE, UNCLEAR = (0.1, 0.2), (-0.2, -0.1), (-0.01, 0.01), (-0.1, 0.1)


@pytest.mark.parametrize(
    ("intervals", "expect", "verdict", "counts"),
    [
        ([WIN, WIN], "better", "reproduced", [2, 0, 0]),
        ([WIN, UNCLEAR], "better", "partly", [1, 0, 1]),
        ([WIN, TIE, UNCLEAR], "better", "inconclusive", [1, 0, 2]),
        ([WIN, WIN, LOSS], "better", "contradicted", [2, 1, 0]),
        ([LOSS], "worse", "reproduced", [1, 0, 0]),
        ([WIN, TIE], "at least as good", "reproduced", [2, 0, 0]),
        ([UNCLEAR], "at least as good", "inconclusive", [0, 0, 1]),
        ([LOSS, TIE, WIN], "no better", "contradicted", [2, 1, 0]),
        ([LOSS, TIE, WIN, UNCLEAR], "alike", "contradicted", [1, 2, 1]),
    ],
)
def test_verdicts(intervals, expect, verdict, counts):
    row = report.judge("", "", "", comparisons(*intervals), expect)
    assert [row[key] for key in ["verdict", "for", "against", "undecided"]] == [verdict, *counts]


def test_wins_over_weak_rivals_do_not_carry_a_claim():
    row = report.judge("", "", "", comparisons(WIN, WIN, WIN, TIE, rivals=4), "better")
    assert (row["verdict"], row["for"]) == ("inconclusive", 0) and "against 3" in row["ours"]


def test_chance_seldom_contradicts_a_claim_with_many_cases():
    rng, trials = np.random.default_rng(0), 8
    t = stats.t(trials - 1).isf(0.025)

    def verdict(draws):
        mean, reach = draws.mean(axis=0), t * stats.sem(draws)
        tests = comparisons(*zip(mean - reach, mean + reach, strict=True)).assign(trials=trials)
        return report.judge("", "", "", tests, "better")["verdict"]

    verdicts = [verdict(rng.normal(size=(trials, 40))) for _ in range(60)]
    assert verdicts.count("contradicted") <= 5  # plain intervals would give about 38


def test_gaps_to_the_published_scores_allow_for_their_error(scores):
    main = scores.query("eta == 40")
    ours = main.query("screen == 'gdsc' and method == 'GraphITE'")["rmse"]
    theirs = report.published.SCORES.set_index(["table", "method", "screen", "metric"]).sort_index()
    mean, sd = theirs.loc[2, "GraphITE", "gdsc", "rmse"]
    welch = stats.ttest_ind_from_stats(mean, sd, 50, ours.mean(), ours.std(), 10, equal_var=False)
    row = (
        report.over_published(main, "GraphITE", 2)
        .set_index(["screen", "metric"])
        .loc["gdsc", "rmse"]
    )
    assert row["gain"] == pytest.approx(mean - ours.mean())
    assert row["p_value"] == pytest.approx(welch.pvalue, rel=0.05)
    lead = report.over_published_lead(main, "GraphITE", "GNN", 2).set_index(["screen", "metric"])
    printed = theirs.loc[(2, "GNN", "gdsc", "rmse"), "mean"] - mean
    assert lead.loc[("gdsc", "rmse"), "gain"] == pytest.approx(0.1 - printed, abs=0.01)


def test_table_marks_each_setting_by_its_own_tests_and_sets_our_methods_apart(scores):
    main = scores.query("eta == 40")
    table = report.paper_table(main, main.assign(rmse=10 - main["rmse"]), table=2).loc["gdsc"]
    assert table.index.tolist() == ["GNN", "GraphITE", "+ Drug mean"]
    marks = table.drop("GraphITE").map(lambda cell: cell[-1])
    assert marks["RMSE, paper's setting"].tolist() == ["‡", "▲"]
    assert marks["RMSE, our setting"].tolist() == ["▲", "‡"]
    printed = report.published.means(2, "rmse").loc["GNN", "gdsc"]
    assert table["RMSE, published"].iloc[0].startswith(f"{printed:.3f} ± ")
    assert table["RMSE, published"].iloc[-1] == "–"


@pytest.mark.parametrize(("hold_lambda", "expected"), [(True, 1), (False, 10)])
def test_an_experiment_is_joined_to_the_fit_whose_lambda_was_chosen_alike(hold_lambda, expected):
    def fits(*rows):
        table = pd.DataFrame(rows, columns=["method", "seed", "lambda", "chosen"])
        return table.assign(screen="ccle", drugs="all")

    tables = {
        "table2": fits(
            ("GraphITE", 0, 1.0, False),
            ("GraphITE", 0, 10.0, True),
            ("GraphITE", 1, 1.0, True),
            ("GNN", 0, np.nan, True),
        ),
        "widths": fits(("GraphITE, width 16", 0, 1.0, True)),
    }
    project = SimpleNamespace(read=tables.get, params={"widths": {"hold_lambda": hold_lambda}})
    found = report.with_table2(project, "widths")[["method", "seed", "lambda"]]
    assert found.to_numpy().tolist() == [["GraphITE, width 16", 0, 1], ["GraphITE", 0, expected]]


def test_names_stay_text_in_latex():
    latex = to_latex(pd.DataFrame({"score": "1 ± 2"}, ["$x$", "<b>", "=1+1", "a_b & 5%"]))
    for text in [r"\$x\$", r"\textless{}b\textgreater{}", "=1+1", r"a\_b \& 5\%", r"1 $\pm$ 2"]:
        assert text in latex


def test_figure_lines_are_the_plain_means(scores):
    drawn = [line.get_ydata() for line in four_panels(scores, "eta", "η").axes[0].lines]
    first_screen = scores[scores["screen"] == scores["screen"].iloc[0]]
    means = first_screen.query("method == 'GraphITE'").groupby("eta")["rmse"].mean()
    assert drawn[0] == pytest.approx(means.to_numpy())


def test_plots_take_a_new_method_and_put_the_best_on_top():
    scores = pd.DataFrame({"method": ["mine", "GNN"] * 4, "seed": [0, 0, 1, 1] * 2, "screen": "a"})
    scores = scores.assign(eta=[0] * 4 + [1] * 4, rmse=[1, 2] * 4, ci=[0.9, 0.6] * 4)
    legend = four_panels(scores, "eta", "η").legends[0]
    assert {text.get_text() for text in legend.get_texts()} == {"mine", "GNN"}
    for metric in ["rmse", "ci"]:
        ax = plot_methods(scores, [metric]).axes[0]
        assert ax.yaxis_inverted() and ax.get_yticklabels()[0].get_text() == "mine"

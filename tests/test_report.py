import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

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
        ttest_rel(wide["GNN"], wide["GraphITE"]).pvalue
    )


@pytest.mark.parametrize(
    ("rivals", "expect", "verdict"),
    [
        (["GNN"], "better", "reproduced"),
        (["GNN"], "not better", "not reproduced"),
        (["GNN"], "not worse", "reproduced"),
        (["GNN", "Drug mean"], "better", "partly"),
        (["GNN", "Drug mean"], "no different", "not reproduced"),
        (["Drug mean"], "worse", "reproduced"),
        (["Drug mean"], "not worse", "not reproduced"),
    ],
)
def test_verdicts(scores, rivals, expect, verdict):
    cases = report.advantage(report.change(scores, "eta", 20, 40), "GraphITE", rivals)
    assert report.judge("", "", "", cases, expect)["verdict"] == verdict


def test_table_marks_both_directions_and_sets_our_methods_apart(scores):
    table = report.paper_table(scores.query("eta == 40"), table=2)
    assert table.index.tolist() == ["GNN", "GraphITE", "+ Drug mean"]
    assert [cell[-1] for cell in table["GDSC RMSE"].drop("GraphITE")] == ["‡", "▲"]
    assert table["CCLE RMSE (published)"].tolist() == ["2.652 ± 0.123", "2.561 ± 0.112", "–"]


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

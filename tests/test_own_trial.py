"""An analyst's trial from table to report, against simulations with known effects."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import graphite as gi
from graphite.datasets import load_actg175

ROOT = Path(__file__).parents[1]
MARKUP = "<b>$x^</b>"
pytestmark = pytest.mark.usefixtures("no_pictures")


def patients(n, seed=1000, arms=("usual", "new"), chances=None):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["marker", "age", "noise"])
    table["sex"], table["arm"] = rng.choice(["f", "m"], n), rng.choice(arms, n, p=chances)
    return table.assign(y=table["age"] + rng.normal(size=n)), rng


def analyse(table, **changes):
    settings = {"treatment": "arm", "control_value": "usual", "outcome": "y", "trees": 60}
    settings |= {"covariates": ["marker", "age", "noise", "sex"], "higher_is_better": True}
    return gi.analyse_trial(table, **settings | {"n_folds": 2, "n_jobs": 1} | changes)


def covers(row, truth):
    return abs(row["estimate"] - truth) < 3 * row["std_err"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_real_difference_is_found_and_targeted_in_either_direction(sign):
    table, _ = patients(900, chances=[0.7, 0.3])
    benefit = 0.5 + 1.5 * table["marker"]
    table["y"] = sign * (table["y"] + (table["arm"] == "new") * benefit)
    options = {"priorities": ["marker"], "subgroups": ["marker", "sex"], "propensity": 0.3}
    options["n_folds"] = 3
    report = analyse(table, higher_is_better=sign > 0, **options)

    assert covers(report.average.loc["average benefit"], benefit.mean())
    assert f"new is better than usual. It {'raises' if sign > 0 else 'lowers'}" in report.verdict
    assert "larger with higher marker" in report.verdict and "marker beat chance" in report.verdict
    assert (report.rules.loc[["learned", "marker"], "ci_low"] > 0).all()
    assert report.covariates.index[0] == "marker" and covers(report.covariates.iloc[0], 1.5)
    thirds = benefit.groupby(pd.qcut(table["marker"], 3)).mean()
    assert all(map(covers, report.subgroups.loc["marker"].to_dict("records"), thirds, strict=True))
    differs = report.subgroups["p_difference"].groupby("subgroup").first() < 0.01
    assert differs.to_dict() == {"marker": True, "sex": False}

    each = report.patients
    assert benefit.between(each["benefit_low"], each["benefit_high"]).mean() > 0.8
    assert ((each["recommended"] == "new") == (benefit > 0)).mean() > 0.9
    assert report.tree.predict(table).tolist() == each["recommended"].tolist()
    assert covers(report.value.loc["new"], benefit.clip(lower=0).mean() - benefit.mean())


@pytest.mark.parametrize("seed", range(1000, 1003))
def test_noise_is_never_targeted(seed):
    report = analyse(patients(240, seed)[0])
    assert report.tree is None and report.patients["recommended"].nunique() <= 1
    assert "choose the arm for each patient" not in report.verdict


@pytest.mark.parametrize("harm, is_confirmed", [(0.1, False), (0.35, True)])
def test_a_moderate_harm_to_half_is_never_recommended_for_everyone(harm, is_confirmed):
    table, _ = patients(2000)
    is_harmed = table["marker"] < 0
    table["y"] += (table["arm"] == "new") * np.where(is_harmed, -harm, 0.7)
    report = analyse(table, propensity=0.5, n_folds=5)
    assert (report.tree is not None) == is_confirmed
    assert ("may not be best for everyone" in report.verdict) != is_confirmed
    gets_new = report.patients["recommended"] == "new"
    assert gets_new[is_harmed].mean() < 0.15 and gets_new[~is_harmed].mean() > 0.85


def test_a_benefit_for_all_is_for_all_until_it_costs():
    table, _ = patients(800)
    table["y"] += (table["arm"] == "new") * (1 + 2 * (table["marker"] > 0))
    unpriced, priced = (analyse(table, cost=200, worth=worth) for worth in (None, 100))
    assert "varies between" in unpriced.verdict and "give everyone new" in unpriced.verdict
    assert "ignores costs" in unpriced.verdict and unpriced.tree is None
    assert ((priced.patients["recommended"] == "new") == (table["marker"] > 0)).mean() > 0.9
    assert covers(unpriced.spending.loc[("learned", 50)], 0.25 * 3)


def test_a_marker_so_plain_that_the_forest_agrees_is_still_graded():
    table, _ = patients(300)
    table["y"] += (table["arm"] == "new") * np.where(table["sex"] == "f", 5, -5)
    assert analyse(table).leaves.set_index("arm")["rule"]["new"] == "sex is f"


def test_the_page_of_many_arms_with_costs_keeps_text_and_holds_no_patient(tmp_path):
    table, _ = patients(1200, arms=["usual", "cheap", MARKUP])
    effect = {"cheap": 3.0 * (table["sex"] == "f"), MARKUP: 3.0 + 0 * table["age"]}
    for arm, values in effect.items():
        table["y"] += (table["arm"] == arm) * values
    table = table.assign(id=[f"P-{row}" for row in table.index], y=table["y"] * 1e6)
    table = table.rename(columns={"y": f"y{MARKUP}"}).assign(**{MARKUP: table["sex"]})
    report = analyse(
        table,
        outcome=f"y{MARKUP}",
        patient="id",
        covariates=["age", MARKUP],
        subgroups=[MARKUP],
        cost={"cheap": 1e3, MARKUP: 2e3},
        worth=1e-3,
    )
    for arm, values in effect.items():
        assert covers(report.average.loc[(arm, "average benefit")], 1e6 * values.mean())
    best = np.where(table["sex"] == "f", "cheap", MARKUP)
    assert report.patients["recommended"].tolist() == best.tolist()
    html = re.sub(r'base64,[^"]*', "", report.save(tmp_path / "trial.html").read_text("utf-8"))
    assert "<b>" not in html and "P-7" not in html and not re.search(r"\de[+-]\d", html)
    assert re.findall("<h2>(.*)</h2>", html)[-2] == "Whom to give what"
    assert "P-7" in (tmp_path / "trial_patients.csv").read_text("utf-8")


def test_two_arms_with_no_events_are_not_told_apart():
    table, rng = patients(300, arms=["usual", "low", "high"])
    report = analyse(
        table.assign(y=(table["arm"] == "usual") & (rng.random(300) < 0.5)), higher_is_better=False
    )
    assert re.search("the choice between (low and high|high and low)\\.", report.verdict)


def test_a_yes_or_no_is_told_in_percentage_points_and_losses_are_counted():
    table, rng = patients(700)
    died = rng.random(700) < np.where(table["arm"] == "new", 0.2, 0.5)
    lost = (table["arm"] == "new") & (table.index < 40)
    table["y"] = pd.Series(np.where(died, "Yes", "No")).mask(lost)
    report = analyse(table, outcome_value="Yes", higher_is_better=False, drop_missing=True)
    assert covers(report.average.iloc[0], 0.3)
    told = re.search(r"lowers the chance that y is Yes by ([\d.]+) percentage", report.verdict)
    assert float(told[1]) == pytest.approx(100 * report.average["estimate"].item(), abs=0.5)
    assert report.left_out["rows"].to_dict() == {("new", "no y"): lost.sum()}
    assert f"Another {lost.sum()} lacked" in report.verdict


@pytest.mark.parametrize("target", ["rmst", "survival_probability"])
def test_censored_times_with_either_target(target):
    table, rng = patients(800)
    time, leaving = rng.exponential(np.where(table["arm"] == "new", 2, 1)), rng.uniform(0, 5, 800)
    table = table.assign(y=np.minimum(time, leaving), relapsed=time < leaving)
    report = analyse(table, event="relapsed", horizon=1, target=target, higher_is_better=False)
    later = np.exp(-0.5) - np.exp(-1)
    later = 2 * (1 - np.exp(-0.5)) - (1 - np.exp(-1)) if target == "rmst" else later
    assert covers(report.average.iloc[0], -later) and "give everyone usual" in report.verdict
    counts = report.arms[["events", "censored_early", "reached_horizon"]]
    assert counts.sum(axis=1).tolist() == report.arms["patients"].tolist()


def test_without_overlap_there_is_no_verdict_for_everyone():
    table, rng = patients(3000)
    treated = rng.random(3000) < 0.5 * (table["age"] > 0.8)
    benefit = 1 + table["age"]
    table = table.assign(arm=np.where(treated, "new", "usual"), y=table["y"] + treated * benefit)
    with pytest.warns(UserWarning, match="overlap"):
        report = analyse(table)
    assert list(report.average.index) == ["benefit for the treated", "benefit for the overlap"]
    assert covers(report.average.iloc[0], benefit[treated].mean())
    assert report.verdict.startswith("These data cannot say which arm is better for everyone.")
    assert "On average" not in report.verdict and "give everyone" not in report.verdict
    assert report.patients["recommended"][table["age"] < 0].isna().mean() > 0.99


def test_the_average_is_for_the_population_that_was_asked_for():
    table, rng = patients(1500)
    treated, benefit = rng.random(1500) < expit(0.8 * table["marker"]), 2 * table["marker"]
    table = table.assign(arm=np.where(treated, "new", "usual"), y=table["y"] + treated * benefit)
    report = analyse(table, population="treated")
    assert covers(report.average.loc["benefit for the treated"], benefit[treated].mean())
    assert not covers(report.average.iloc[0], benefit.mean())
    assert report.verdict.startswith("For the treated")


def test_few_clusters_still_get_their_average_and_idle_rows_stop_nothing():
    table, _ = patients(400)
    table = table.assign(site=table.index % 10, w=1.0 * (table.index >= 40))
    table = table.assign(flag=table["w"] == 0, y=table["y"] + 2 * (table["arm"] == "new"))
    report = analyse(table, cluster="site", n_folds=3, weight="w", covariates=["age", "flag"])
    assert covers(report.average.iloc[0], 2) and report.covariates.loc["flag", "note"]
    assert report.rules is None and "A lower n_folds" in report.verdict


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"covariates": ["age", "copy"]}, "^The covariate copy tells .* out of covariates"),
        ({"propensity": 0.9}, "set propensity to None"),
        ({"weight": "age"}, "^weight is negative"),
        ({"outcome": "time", "event": "died", "horizon": 99}, "longest usable"),
    ],
)
def test_the_estimators_errors_name_these_parameters(changes, message):
    table, _ = patients(200)
    with pytest.raises(ValueError, match=message) as caught:
        analyse(
            table.assign(copy=table["arm"], time=table["y"].abs(), died=table["y"] > 0), **changes
        )
    assert not re.search(r"\bX\b|sample_weight|n_estimators", str(caught.value))


def test_the_notebook_takes_its_released_parameters_from_any_folder(tmp_path, monkeypatch):
    papermill = pytest.importorskip("papermill")
    table, _ = patients(200)
    table.assign(arm=1 * (table["arm"] == "new")).to_csv(tmp_path / "mine.csv", index=False)
    mine = {"table": "mine.csv", "patient": None, "treated_value": None, "outcome": "y"}
    mine |= {"event": None, "covariates": ["age"], "priorities": [], "trees": 40, "n_folds": 2}
    notebook = ROOT / "notebooks/14_your_own_trial.ipynb"
    cells = papermill.execute_notebook(notebook, None, mine, prepare_only=True).cells
    monkeypatch.chdir(tmp_path)
    # Run here, since a kernel takes far longer to start than the analysis does.
    exec("\n".join(cell.source for cell in cells if cell.cell_type == "code"), names := {})
    shown = names[cells[-1].source.splitlines()[-1]]
    assert "The effect of arm = 1 on y" in shown._repr_html_()
    released = ["arms", "average", "heterogeneity", "rules", "toc", "covariates", "patients"]
    assert {f"trial_{name}.csv" for name in released} < set(os.listdir(tmp_path / "output"))


def test_nsw_with_survey_controls_speaks_of_the_treated(downloads):
    folder = Path(os.environ["GRAPHITE_DATA"])
    nsw, cps = (pd.read_stata(folder / f"{name}_mixtape.dta") for name in ("nsw", "cps"))
    baseline = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]
    columns = {"treatment": "treat", "control_value": 0, "outcome": "re78", "covariates": baseline}
    with pytest.warns(UserWarning, match="overlap"):
        report = analyse(pd.concat([nsw[nsw["treat"] == 1], cps[::4]]), **columns)
    experiment = nsw.groupby("treat")["re78"].mean().diff().iloc[1]
    treated = report.average.loc["benefit for the treated"]
    assert treated["ci_low"] < experiment < treated["ci_high"]
    assert "average benefit" not in report.average.index


def test_actg175_gives_aggregates_only(downloads, stage):
    actg175, trial = stage("actg175"), load_actg175()
    study = actg175.as_study(trial, {"older": trial.covariates["age"]}, ["alone", "both"])
    tables = actg175.aggregates(study, seed=0, horizon=1000, trees=48)
    assert tables["arms"]["patients"].tolist() == [561, 522]
    assert max(map(len, tables.values())) < 200

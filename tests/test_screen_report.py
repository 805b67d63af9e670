"""From a screen's tables to its report, in one call."""

import re

import numpy as np
import pandas as pd
import pytest

import graphite as gi

rng = np.random.default_rng(0)
UNITS = [f"LINE-{i}" for i in range(60)]
SMILES = pd.Series({f"drug{j}": "C" * (j + 1) + "O" for j in range(6)})
X = pd.DataFrame({"marker": rng.normal(size=60), "noise": rng.normal(size=60)}, UNITS)
TRUTH = pd.DataFrame(X[["marker"]].to_numpy() * [2, -2, 1, -1, 0, 0], UNITS, SMILES.index)
Y = TRUTH + 0.5 * rng.normal(size=TRUTH.shape)
LONG = Y.rename_axis(index="unit", columns="drug").stack().rename("outcome").reset_index()
pytestmark = pytest.mark.usefixtures("no_pictures")


def analyse(outcomes=Y, covariates=X, smiles=SMILES, **changes):
    settings = {"higher_is_better": True, "models": {"DrugRidge": {}}, "n_folds": 3}
    return gi.analyse_screen(outcomes, covariates, smiles, **settings | changes)


def text_of(report):
    return re.sub(r"base64,[^\"]*", "", report.page.html())


def test_a_messy_screen_is_accounted_for_and_its_page_names_no_unit(tmp_path):
    name = "<script>$x$"
    long = pd.concat([LONG, LONG.head(2)]).replace({"drug": {"drug0": name}})
    long = long.rename(columns={"outcome": "Kill rate"}).assign(tissue=lambda t: t["unit"].str[-1])
    long.iloc[20, 2] = np.nan
    covariates = X.rename(index=lambda unit: unit.replace("-", "")).drop("LINE59")
    covariates = covariates.assign(alias=[f"LINE alias {i}" for i in range(59)])
    covariates.iloc[:7, 1] = np.nan
    smiles = pd.concat([SMILES.drop("drug0"), pd.Series({"twin": "OCC", "new": "CCN"})])
    options = {"average_repeats": True, "drop_missing": True, "drop_unmatched": True}
    report = analyse(
        long,
        covariates,
        smiles,
        options=options,
        outcome="Kill rate",
        by_name=True,
        folds_by="tissue",
    )
    assert report.verdict.startswith("The covariates help to tell which drug suits which unit.")
    for fact in ["353 values of Kill rate, where higher is better", "marker and noise", "1 unit."]:
        assert fact in report.verdict
    page = text_of(report)
    for fact in ["averaged: 2.", "a blank: 1.", "kept: 7.", "its own: alias.", "drug1 = twin"]:
        assert fact in page
    assert "&lt;script&gt;$x$" in page and "<script" not in page and "LINE" not in page
    assert not re.search(r"\bnan\b|\de[-+]\d\d", page)
    assert report.matching.query("result == 'left out'")["id"].tolist() == ["LINE-59"]
    report.save(tmp_path / "screen.html")
    saved = gi.files.read_table(tmp_path / "screen_ranking.csv")
    pd.testing.assert_frame_equal(saved, report.ranking)


def test_the_default_rivals_find_each_units_best_drug_in_either_direction():
    report = analyse(-Y, higher_is_better=False, models=None)
    assert {"GraphGP", "DrugRidge", "DrugForest"} < set(report.models["model"])
    first = report.ranking.query("rank == 1").set_index("unit")["drug"]
    assert (first == TRUTH.idxmax(axis=1)).mean() > 0.9
    assert report.models.query("model == @report.best")["normalised_r2"].iloc[0] > 0.7
    assert re.search(r"below that of the drug with the best mean .* is better", report.verdict)


def test_noise_gets_a_plain_no():
    report = analyse(Y - TRUTH + np.arange(6), smiles=None)
    assert report.best == "Drug mean"
    assert report.verdict.startswith("These data do not support choosing drugs unit by unit.")
    assert "drug5 comes first" in report.verdict


@pytest.mark.parametrize("cap", [10.0, ">10"])
def test_raw_ic50s_are_modelled_as_logarithms_with_bounds(tmp_path, cap):
    ic50 = 10 * np.exp(Y)
    ic50.astype(object).mask(ic50 > 10, cap).to_csv(tmp_path / "ic50.csv")
    report = analyse(tmp_path / "ic50.csv", higher_is_better=False, models={"GraphGP": {}})
    ranking = report.ranking
    assert "logarithm" in report.verdict and f"limit: {(Y > 0).sum(axis=None)} " in text_of(report)
    assert (ranking["low"] > 0).all() and (ranking["high"] <= 10).all()
    assert 0.85 < ranking["measured"].between(ranking["low"], ranking["high"]).mean() < 0.99
    truth = TRUTH.stack()[pd.MultiIndex.from_frame(ranking[["unit", "drug"]])]
    errors = np.log(ranking["predicted"] / 10) - truth.clip(upper=0).to_numpy()
    assert np.sqrt(np.mean(errors**2)) < 0.3  # where the noise is 0.5
    assert ("bound" in ranking) == (cap == ">10")


def test_yes_or_no_outcomes_stay_within_0_and_1():
    ranking = analyse(1 * (Y > 0)).ranking[["predicted", "low", "high"]]
    assert (ranking.min(axis=None), ranking.max(axis=None)) == (0, 1)


def test_the_smallest_screen_gives_a_whole_page():
    few = LONG.iloc[[6 * i + i % 2 for i in range(20)]]
    few = few.assign(outcome=np.exp(few["outcome"]))
    report = analyse(few, models={"OLS": {}}, n_folds=5, scale="log")
    assert not re.search(r"\bnan\b", text_of(report)) and len(report.ranking) == 360


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"higher_is_better": "false"}, "higher_is_better must be True or False, not 'false'"),
        ({"n_folds": 1}, "n_folds must be from 2"),
        ({"level": 90}, "level must be between 0 and 1"),
        ({"scale": "log"}, "scale='log' needs outcomes above 0"),
        ({"models": {"OLS": {"depth": 2}}}, "In models, OLS has no setting 'depth'"),
        ({"options": {"units": "id"}}, "options has no 'units'"),
        ({"folds_by": "markr"}, "folds_by.*'markr'. Choose among 'marker'"),
        ({"covariates": X.assign(sex=["f", "m"] * 30), "folds_by": "sex"}, "n_folds is 3.*only 2"),
        ({"outcomes": Y.head(10)}, "at least 20 units.* 10 units"),
        ({"covariates": X[1:]}, r"^outcomes: .*'LINE-0'.*options=\{'drop_unmatched'"),
        ({"unit": "line"}, "no column 'line'.*options={'by_file': {'covariates': {'unit'"),
        ({"outcome": "y", "outcomes": LONG}, "no column 'y'.*options={'outcome'"),
    ],
)
def test_errors_name_the_notebooks_parameters(changes, message):
    with pytest.raises(ValueError, match=message):
        analyse(**changes)

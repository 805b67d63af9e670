"""Tables as people hold them: polars, categories, dates, and marks for no value."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import ParameterGrid

import graphite as gi
from graphite.evaluation.metrics import rmse
from graphite.files import read_table, write_table

rng = np.random.default_rng(0)
X = pd.DataFrame({"age": rng.normal(size=300), "dose": rng.random(300)})
X["site"] = rng.choice(["north", "south"], 300)
TREATED = rng.random(300) < 0.5
Y, DRUGS = TREATED * X["age"] + rng.normal(size=300), np.where(TREATED, "CCO", "CCN")


def forest(X=X):
    return gi.CausalForest(40, random_state=0).fit(X, TREATED, Y.to_numpy(), propensity=0.5)


def test_polars_frames_are_matched_by_name():
    frame, new = pl.from_pandas(X), X.assign(age=X["age"] + 1)
    backwards = pl.from_pandas(new.iloc[:, ::-1])
    assert_allclose(forest(frame).predict(backwards), forest().predict(new))
    model = gi.OLS().fit(frame, pl.Series(DRUGS), pl.from_pandas(Y))
    assert_allclose(model.predict(backwards, "CCO"), model.predict(new, "CCO"))
    assert gi.rate(forest(), frame["dose", "age"]).rules == ["dose", "age"]
    assert rmse(frame["dose", "age"], X[["age", "dose"]]) == 0
    tests = [gi.sequential_test(forest(), x, TREATED, Y, n_folds=2).statistic for x in (frame, X)]
    assert tests[0] == tests[1]
    scores = [gi.aipw_scores(x, TREATED, Y, propensity=0.5, n_folds=2) for x in (frame, X)]
    assert_allclose(*scores)


def test_integer_categories_may_arrive_as_floats():
    codes = np.arange(300) % 3
    for at_fit, later in [(codes, 1.0 * codes), (1.0 * codes, codes)]:
        model = gi.OLS().fit(X.assign(stage=pd.Categorical(at_fit)), DRUGS, Y + codes)
        predictions = [model.predict(X.assign(stage=s), "CCO") for s in (at_fit, later)]
        assert_allclose(*predictions)


def test_an_unused_level_is_no_term():
    site = pd.Categorical(X["site"], ["east", "north", "south", "west"])
    fitted = forest(X.assign(site=site))
    table = fitted.best_linear_projection(pd.DataFrame({"site": site}))
    pd.testing.assert_frame_equal(table, fitted.best_linear_projection(X[["site"]]))


def test_an_ordered_category_is_a_priority():
    for labels in [["low", "medium", "high"], [3, 2, 1]]:
        risk = pd.qcut(X["age"], 3, labels=labels)
        for rule in [risk, risk.array, risk.to_frame()]:
            assert_allclose(gi.rate(Y, rule).summary, gi.rate(Y, risk.cat.codes).summary)


def test_dates_are_days_however_they_are_stored():
    days = np.arange(300) + 18_000
    dates = pd.Series(pd.to_datetime(days, unit="D"))
    expected = gi.OLS().fit(X.assign(day=days), DRUGS, Y).predict(X.assign(day=days), "CCO")
    text = dates.dt.strftime("%Y-%m-%d")
    for column in [dates, dates.dt.date, text, text.astype("category")]:
        model = gi.OLS().fit(X.assign(day=column), DRUGS, Y)
        assert_allclose(model.predict(X.assign(day=text), "CCO"), expected)


def test_odd_columns_that_the_model_does_not_use_never_stop_it():
    odd = pd.DataFrame([[[1], 1j, np.inf]] * 300, columns=["notes", "notes", "other"])
    assert_allclose(forest().predict(pd.concat([odd, X], axis=1)), forest().predict(X))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_marks_for_no_value(tmp_path, suffix):
    table = pd.DataFrame({"id": ["NA", "b", "c"], "x": [1.5, -999.0, 2.5], "n": [-999, 1, 2]})
    table = table.assign(sex=["F", "NA", "?"], ion=["Na", "K", "-999.0"], big=[1, 2, np.inf])
    path = write_table(table, tmp_path / f"marks.{suffix}")
    found = read_table(path, text="id", missing=[-999, "?", "Inf"])
    gaps = {name: np.flatnonzero(column.isna()).tolist() for name, column in found.items()}
    assert gaps == {"id": [], "x": [1], "n": [0], "sex": [1, 2], "ion": [2], "big": [2]}


def test_a_mark_with_a_decimal_comma(tmp_path):
    (tmp_path / "marks.csv").write_text("id;x\na;1,5\nb;-999,00\n")
    assert read_table(tmp_path / "marks.csv", missing=-999)["x"].isna().tolist() == [False, True]


def test_a_mistyped_column_gets_the_nearest_names_first(tmp_path):
    names = [*(f"gene{i}" for i in range(100)), "outcome"]
    path = write_table(pd.DataFrame(1.5, [0], names), tmp_path / "wide.csv")
    with pytest.raises(ValueError, match="Choose among 'outcome'"):
        read_table(path, columns="outcmoe")


def test_three_arms_are_not_told_to_become_two():
    with pytest.raises(ValueError, match="Name the arm to compare the others with"):
        gi.CausalForest().fit(X, np.arange(300) % 3, Y)


def test_the_scikit_learn_tools_that_the_docs_name():
    (settings,) = ParameterGrid({"prior_rows": [3]})
    prepared = make_column_transformer(("passthrough", ["age"])).fit_transform(X)
    model = clone(gi.DrugMean()).set_params(**settings).fit(prepared, DRUGS, Y)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.prior_rows == 3
    assert copy.predict(prepared, "CCO").equals(model.predict(prepared, "CCO"))


def test_a_screens_name_may_be_in_any_case_and_no_other_is_guessed():
    assert len(gi.datasets.drug_table("CCLE")) == 24
    with pytest.raises(ValueError, match="no screen named 'ctrp'"):
        gi.datasets.drug_table("ctrp")

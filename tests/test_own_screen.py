"""The steps of a screen's analysis: folds, scores, the choice of a model, and intervals."""

from html import escape
from io import StringIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from graphite.analysis.screens import folds
from graphite.analysis.screens.folds import BASELINE, held_out_rows, make_models
from graphite.analysis.screens.ranking import coverage, rank_drugs
from graphite.analysis.screens.scores import best_models, compare, first_choice, normalised
from graphite.analysis.screens.task import make_task
from graphite.datasets.screens import Screen
from graphite.models.base import OutcomeModel
from graphite.models.baselines.per_drug import DrugRidge
from graphite.models.baselines.simple import OLS, DrugMean
from graphite.plots.own_screen import plot_comparison, plot_outcomes, plot_ranking


def simulate(seed, units=60, drugs=12, slope=1.0):
    """Drug means, a slope that all drugs share, and noise that grows from drug to drug."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(units, 2)), [f"u{i}" for i in range(units)])
    smiles = pd.Series({f"d{j}": "C" * (j + 1) + "O" for j in range(drugs)})
    noise = rng.normal(size=(units, drugs)) * np.linspace(0.3, 1.5, drugs)
    y = 2 * rng.normal(size=drugs) + slope * x[[0]].to_numpy() + noise
    return Screen(x, pd.DataFrame(y, x.index, smiles.index), smiles)


def one_drug_each(screen, seed=0):
    units, drugs = screen.outcomes.shape
    given = np.random.default_rng(seed).integers(drugs, size=(units, 1)) == np.arange(drugs)
    return screen._replace(outcomes=screen.outcomes.where(given))


def cross_validate(screen, models, higher_is_better):
    return folds.cross_validate(make_task(screen, higher_is_better), models)


def best_model(comparison):
    return best_models(comparison, structural=[])[0]


def analyse(screen, model, higher_is_better=True):
    held_out = cross_validate(screen, {"model": model}, higher_is_better)
    own = held_out[held_out["model"] == "model"]
    return held_out, rank_drugs(make_task(screen, higher_is_better), model, own, 0.9)


def inside(ranking, truth):
    actual = truth.outcomes.stack().loc[pd.MultiIndex.from_frame(ranking[["unit", "drug"]])]
    return ranking.assign(inside=actual.between(ranking["low"].array, ranking["high"].array).array)


def test_one_molecule_under_two_ids_is_never_on_both_sides():
    screen = simulate(0)
    screen.smiles[["d0", "d1"]] = ["CN(C)CCO", "OCCN(C)C.Cl"]
    task = make_task(screen, True)
    for seed in range(5):
        left = [set(task.pairs.loc[~held, "drug"]) for held in held_out_rows(task, 5, seed)]
        assert sorted(len(drugs & {"d0", "d1"}) for drugs in left) == [0, 2, 2, 2, 2]


def test_held_out_outcomes_never_reach_their_predictions():
    screen = simulate(0)
    before = cross_validate(screen, {"OLS": OLS()}, True).query("fold == 0")
    changed = screen.outcomes.copy()
    for unit, drug in before.loc[before["model"] == "OLS", ["unit", "drug"]].to_numpy():
        changed.loc[unit, drug] += 100
    after = cross_validate(screen._replace(outcomes=changed), {"OLS": OLS()}, True).query(
        "fold == 0"
    )
    np.testing.assert_allclose(after["outcome"], before["outcome"] + 100)
    np.testing.assert_allclose(after["predicted"], before["predicted"])
    assert len(before.groupby(["new_unit", "new_molecule"])) == 4


@pytest.mark.parametrize("design", [lambda screen: screen, one_drug_each])
def test_a_real_gain_is_found_and_none_is_invented(design):
    found = compare(cross_validate(design(simulate(1, 150, slope=2)), {"OLS": OLS()}, True))
    assert best_model(found) == "OLS"
    assert ("differences" in found["target"].tolist()) != (design is one_drug_each)
    nothing = compare(cross_validate(design(simulate(1, 150, slope=0)), {"OLS": OLS()}, True))
    assert best_model(nothing) == BASELINE


def test_predicting_a_units_level_is_no_gain_on_differences():
    scores = compare(cross_validate(simulate(2), {"OLS": OLS()}, True))
    gain = scores.set_index(["model", "question", "target"])["gain"]
    assert gain["OLS", "new units", "outcomes"] > 0.3
    assert abs(gain["OLS", "new units", "differences"]) < 0.03


def test_the_interval_of_a_gain_matches_a_bootstrap_of_units():
    held_out = cross_validate(simulate(3, 150), {"OLS": OLS()}, True)
    rows = held_out.query("new_unit and not new_molecule")
    squares = (rows["outcome"] - rows["predicted"]) ** 2
    sums = squares.groupby([rows["unit"], rows["model"]]).sum().unstack()[["OLS", BASELINE]]
    draws = sums.to_numpy()[np.random.default_rng(0).integers(150, size=(4000, 150))].sum(axis=1)
    expected = np.quantile(1 - draws[:, 0] / draws[:, 1], [0.025, 0.975])
    found = compare(held_out).query("model == 'OLS'").iloc[0]
    np.testing.assert_allclose(found[["low", "high"]].astype(float), expected, atol=0.015)


def test_a_model_that_is_worse_on_new_units_is_not_chosen():
    comparison = pd.DataFrame(
        [["new units", 3, -0.5, -0.1], ["new molecules", 3, 0.1, 0.5]],
        columns=["question", "rmse", "low", "high"],
    )
    assert best_models(comparison.assign(model="A", target="outcomes"), ["A"])[0] == BASELINE


def test_untested_molecules_go_to_a_model_that_has_shown_it_can_read_them():
    rows = [["new units", "ridge", 1, 0.3], ["new units", "graph", 2, 0.1]]
    rows += [["new molecules", "ridge", 4, 0.01], ["new molecules", "graph", 3, 0.2]]
    scores = pd.DataFrame(rows, columns=["question", "model", "rmse", "low"])
    scores = scores.assign(target="outcomes", high=1)
    assert best_models(scores, ["graph"]) == ("ridge", "graph")
    assert best_models(scores.assign(low=[0.3, 0.1, 0.01, -0.1]), ["graph"]) == ("ridge", "ridge")
    assert best_models(scores.assign(low=[-1, -1, 0.01, -1]), ["graph"]) == (BASELINE, BASELINE)

    screen = simulate(0)
    task = make_task(screen._replace(outcomes=screen.outcomes.assign(d0=np.nan)), True)
    errors = folds.cross_validate(task, {})
    ranking = rank_drugs(task, DrugMean(), errors, 0.9, for_new=Optimist())
    assert set(ranking.query("rank == 1")["drug"]) == {"d0"}


def test_normalised_scores_and_first_choices_equal_a_direct_count():
    screen = simulate(9, 80, drugs=4)
    outcomes = screen.outcomes / 4 + screen.covariates[[1]].to_numpy() * [2, -2, 0, 0]
    task = make_task(Screen(screen.covariates, outcomes, "name:" + screen.smiles), False)
    held_out = folds.cross_validate(task, {"ridge": DrugRidge()})
    assert not held_out["new_molecule"].any()
    scores, chosen = [], {}
    for fold, rows in held_out.query("new_unit and model == 'ridge'").groupby("fold"):
        train = task.pairs.drop(held_out.loc[held_out["fold"] == fold, "pair"])
        mean = rows["drug"].map(train.groupby("drug")["outcome"].mean())
        scores.append(r2_score(rows["outcome"] - mean, rows["predicted"] - mean))
    found = normalised(task, held_out).set_index("model")["normalised_r2"]
    assert found["ridge"] == pytest.approx(np.mean(scores)) and abs(found[BASELINE]) < 0.05
    for model, rows in held_out.query("new_unit").groupby("model"):
        chosen[model] = rows.loc[rows.groupby("unit")["predicted"].idxmin(), "outcome"].mean()
    change, _, high, units = first_choice(held_out, "ridge")
    assert change == pytest.approx(chosen["ridge"] - chosen[BASELINE]) and high < 0 and units == 80


def test_folds_follow_groups_and_twins_join_theirs():
    screen = simulate(0)
    screen.covariates.iloc[1] = screen.covariates.iloc[0]
    tissue = pd.Series(np.arange(60) % 8, screen.covariates.index)
    held_out = folds.cross_validate(make_task(screen, True, groups=tissue), {})
    rows = held_out.query("new_unit")
    found = rows.groupby(rows["unit"].map(tissue))["fold"].agg(set)
    assert found.map(len).eq(1).all() and found[0] == found[1] and rows["fold"].nunique() == 5


@pytest.mark.parametrize("model", [DrugMean(), OLS()], ids=str)
def test_intervals_cover_pairs_that_were_withheld(model):
    truth = simulate(4, units=240, drugs=90)
    shown = truth.outcomes.mask(np.random.default_rng(0).random(truth.outcomes.shape) < 0.2)
    shown.iloc[160:], shown.iloc[:, ::2] = np.nan, np.nan
    held_out, ranking = analyse(truth._replace(outcomes=shown), model)
    unmeasured = inside(ranking[ranking["measured"].isna()], truth)
    covered = unmeasured.groupby(["new_molecule", "new_unit"])["inside"].mean()
    assert covered[False].between(0.87, 0.94).all()
    assert covered[True].between(0.83, 0.98).all()  # a share of only 45 molecules
    assert coverage(held_out.query("model == 'model'"))["coverage"].between(0.86, 0.96).all()


def test_intervals_cover_with_one_drug_per_unit():
    truth = simulate(5, units=500)
    ranking = analyse(one_drug_each(truth), OLS())[1]
    assert 0.87 < inside(ranking[ranking["measured"].isna()], truth)["inside"].mean() < 0.95


def test_a_noisy_drug_gets_a_wider_interval():
    ranking = analyse(simulate(6, 150), OLS())[1]
    width = (ranking["high"] - ranking["low"]).groupby(ranking["drug"]).mean()
    assert width["d11"] > 2.5 * width["d0"]


class Optimist(OutcomeModel):
    """Predicts the highest outcome that it saw, and so shows which way it was told is up."""

    predicts_unseen = True

    def _fit(self, train, validation):
        self.best_ = train.y.max()

    def _predict(self, x, graphs):
        return np.full((len(x), len(graphs)), self.best_)


def test_lower_is_better_reverses_the_ranks_and_keeps_the_scale():
    screen = simulate(7)
    means = screen.outcomes.mean()
    for higher_is_better, best in [(True, means.idxmax()), (False, means.idxmin())]:
        first = analyse(screen, DrugMean(), higher_is_better)[1].query("rank == 1")
        assert first["drug"].tolist() == [best] * 60
        np.testing.assert_allclose(first["predicted"], means[best], atol=0.05)
    lowest = screen.outcomes.min(axis=None)
    np.testing.assert_allclose(analyse(screen, Optimist(), False)[1]["predicted"], lowest)


def test_the_smallest_screen_gives_a_whole_ranking():
    held_out, ranking = analyse(one_drug_each(simulate(8, units=20, drugs=2)), OLS())
    assert len(ranking) == 40
    assert np.isfinite(ranking[["low", "high"]]).all(axis=None)
    assert np.isfinite(compare(held_out)["rmse"]).all()


@pytest.mark.parametrize("ids", [3, 5])
def test_the_same_covariates_under_several_ids_stay_in_one_fold(ids):
    rng, screen = np.random.default_rng(0), simulate(0)
    rows = np.arange(60) // ids
    twins = pd.DataFrame(rng.normal(size=(20, 30))[rows], screen.covariates.index)
    outcomes = screen.outcomes + 5 * rng.normal(size=(20, 1))[rows]
    screen = screen._replace(covariates=twins, outcomes=outcomes)
    comparison = compare(cross_validate(screen, make_models({"GraphGP": {}}, 0), True))
    assert comparison.query("question == 'new units' and target == 'outcomes'")["gain"].max() < 0.2


def test_names_stay_text_in_plots():
    names = {"d0": "=1+1", "d1": "$x$", "d2": "<b>", "d3": r"$\nonsense$"}
    screen = simulate(0, drugs=4)
    outcomes, smiles = screen.outcomes.rename(columns=names), screen.smiles.rename(names)
    held_out, ranking = analyse(Screen(screen.covariates, outcomes, smiles), OLS())
    for figure in [plot_outcomes(outcomes, True), plot_ranking(ranking.head(4), 0.9)]:
        svg = StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg, format="svg")
        assert all(f">{escape(name)}</text>" in svg.getvalue() for name in names.values())
    panels = plot_comparison(compare(held_out)).axes
    assert [axes.get_title() for axes in panels] == ["New units", "New molecules"]
    plt.close("all")


def test_models_are_made_by_name():
    models = make_models({"OLS": {}, "BoostedTrees": {"max_depth": 2}}, seed=3)
    assert list(models) == [BASELINE, "OLS", "BoostedTrees"]
    assert (models["BoostedTrees"].max_depth, models["BoostedTrees"].random_state) == (2, 3)
    with pytest.raises(ValueError, match="'Forest' is not a model"):
        make_models({"Forest": {}}, 0)

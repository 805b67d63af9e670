from html import escape
from io import StringIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from graphite.analysis.screen import (
    BASELINE,
    coverage,
    cross_validate,
    held_out_rows,
    make_models,
    margins,
    measured_pairs,
    rank_drugs,
)
from graphite.analysis.screen_verdict import best_model, compare, description, quoted, verdict
from graphite.datasets.screens import Screen
from graphite.models.base import OutcomeModel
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


def analyse(screen, model, higher_is_better=True):
    held_out = cross_validate(screen, {"model": model}, higher_is_better, progress=False)
    own = held_out[held_out["model"] == "model"]
    return held_out, rank_drugs(screen, model, own, higher_is_better)


def inside(ranking, truth):
    actual = truth.outcomes.stack().loc[pd.MultiIndex.from_frame(ranking[["unit", "drug"]])]
    return ranking.assign(inside=actual.between(ranking["low"].array, ranking["high"].array).array)


def test_one_molecule_under_two_ids_is_never_on_both_sides():
    screen = simulate(0)
    screen.smiles[["d0", "d1"]] = ["CN(C)CCO", "OCCN(C)C.Cl"]
    pairs = measured_pairs(screen)
    for seed in range(5):
        left = [set(pairs.loc[~held, "drug"]) for held in held_out_rows(pairs, 5, seed)]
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
    assert "**On new units** it beats the mean" in verdict(found)
    assert ("cannot be checked" in verdict(found)) == (design is one_drug_each)
    nothing = compare(cross_validate(design(simulate(1, 150, slope=0)), {"OLS": OLS()}, True))
    assert best_model(nothing) == BASELINE
    assert verdict(nothing).startswith("**Nothing beats the per-drug mean**")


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
    assert best_model(comparison.assign(model="A", target="outcomes")) == BASELINE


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


def test_bad_settings_and_small_screens_are_refused():
    screen = simulate(0)
    with pytest.raises(TypeError, match="True or False, not 'false'"):
        cross_validate(screen, {}, "false")
    with pytest.raises(ValueError, match="n_folds"):
        cross_validate(screen, {}, True, n_folds=1)
    with pytest.raises(ValueError, match="at least 20 units.* 10 units"):
        cross_validate(simulate(0, units=10), {}, True)
    held_out = cross_validate(screen, {"OLS": OLS()}, True)
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        margins(held_out, held_out, 90)
    with pytest.raises(ValueError, match="one model"):
        rank_drugs(screen, OLS(), held_out, True)


def test_the_smallest_screen_gives_a_whole_ranking():
    held_out, ranking = analyse(one_drug_each(simulate(8, units=20, drugs=2)), OLS())
    assert len(ranking) == 40
    assert np.isfinite(ranking[["low", "high"]]).all(axis=None)
    assert "nan" not in verdict(compare(held_out))


def test_the_same_covariates_under_three_ids_stay_in_one_fold():
    rng, screen = np.random.default_rng(0), simulate(0)
    rows = np.arange(60) // 3
    twins = pd.DataFrame(rng.normal(size=(20, 30))[rows], screen.covariates.index)
    outcomes = screen.outcomes + 5 * rng.normal(size=(20, 1))[rows]
    screen = screen._replace(covariates=twins, outcomes=outcomes)
    comparison = compare(cross_validate(screen, make_models({"GraphGP": {}}, 0), True))
    assert comparison.query("question == 'new units' and target == 'outcomes'")["gain"].max() < 0.2


def test_gaps_and_drugs_with_no_structure_are_modelled_and_counted():
    screen = simulate(2)
    screen.covariates.iloc[:7, 1], screen.smiles["d0"] = np.nan, "name:d0"
    assert "modelled: 7." in description(screen) and "name: 1 (`d0`)" in description(screen)
    comparison = compare(cross_validate(screen, make_models({"GraphGP": {}, "OLS": {}}, 0), True))
    found = comparison.query("question == 'new units' and target == 'outcomes'")
    assert (found["gain"][1:] > 0.4).all()


def test_names_stay_text_in_markdown():
    names = ["=1+1", "$x$", "<b>", "a`b", "a\n\n# b"]
    assert [quoted(name) for name in names] == ["`=1+1`", "`$x$`", "`<b>`", "`` a`b ``", "`a # b`"]


def test_the_description_names_candidates_twins_and_skew():
    screen = simulate(0)
    screen.smiles["d1"] = "OC"
    outcomes = np.exp(3 * screen.outcomes).assign(d1=np.nan, d2=np.nan)
    text = description(screen._replace(outcomes=outcomes))
    for fact in ["**600 outcomes**", "candidates:** `d2`.", "`d0` = `d1`", "logarithms"]:
        assert fact in text
    assert "logarithms" not in description(screen)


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

"""The paper's experiment: split a screen's units, and show each training unit one biased draw."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from graphite.datasets.screens import Screen
from graphite.molecules.graphs import read_treatments

UNSEEN_SHARE = 0.3


class Observations(NamedTuple):
    """The arguments of `fit`: a unit's covariates, the SMILES of its one drug, and the outcome."""

    X: pd.DataFrame
    treatments: pd.Series
    y: pd.Series


class Split(NamedTuple):
    """What a model may learn from in one trial, and the test units with all their outcomes."""

    train: Observations
    validation: Observations
    test: Screen

    def fit(self, model: Any) -> Any:
        """Fit `model`. One that ignores structure must be told of drugs that nobody drew."""
        catalogue = () if model.predicts_unseen else self.test.smiles
        return model.fit(*self.train, validation=self.validation, catalogue=catalogue)

    def predict(self, model: Any) -> pd.DataFrame:
        return model.predict(self.test.covariates, self.test.smiles)


def selection_strength(outcomes: pd.DataFrame, eta: float) -> float:
    """ρ = η / (100 σ), with σ over all measured values."""
    return eta / (100 * float(np.nanstd(outcomes)))


def draw_trial(
    screen: Screen,
    seed: int,
    eta: float = 40,
    drug_share: float = 1.0,
    zero_shot: bool = False,
    preference: pd.DataFrame | None = None,
) -> Split:
    """Split the units 80/10/10, and draw one drug per unit with probability softmax(ρ y).

    `drug_share` keeps a random part of the drugs. `zero_shot` holds out 30% of the molecules, half
    for the validation units and half for the test units. `preference`, shaped like the outcomes,
    takes the place of ρ y.
    """
    # A stream for each choice, so that one seed has the same split in every setting.
    split_rng, drug_rng, draw_rng = np.random.default_rng(seed).spawn(3)
    units = screen.outcomes.index[split_rng.permutation(len(screen.outcomes))]
    train_end, validation_end = round(0.8 * len(units)), round(0.9 * len(units))
    drugs = screen.outcomes.columns
    drugs = drugs[drug_rng.permutation(len(drugs)) < max(2, round(drug_share * len(drugs)))]
    train_drugs, validation_drugs, test_drugs = (
        split_molecules(screen.smiles[drugs], drug_rng) if zero_shot else [drugs] * 3
    )
    if preference is None:
        preference = selection_strength(screen.outcomes, eta) * screen.outcomes
    logits = preference.where(screen.outcomes.notna())
    test = screen.outcomes.loc[units[validation_end:], test_drugs]
    return Split(
        _observe(screen, logits.loc[units[:train_end], train_drugs], draw_rng),
        _observe(screen, logits.loc[units[train_end:validation_end], validation_drugs], draw_rng),
        Screen(screen.covariates.loc[test.index], test, screen.smiles[test_drugs]),
    )


def split_molecules(smiles: pd.Series, rng: np.random.Generator) -> list[pd.Index]:
    """Training, validation and test drugs. A molecule under two ids stays on one side."""
    molecules, molecule = read_treatments(smiles)
    if len(molecules) < 3:
        raise ValueError("Holding out molecules needs at least three different ones.")
    rank = rng.permutation(len(molecules))[molecule]
    n = max(1, round(UNSEEN_SHARE / 2 * len(molecules)))
    return [smiles.index[side] for side in (rank >= 2 * n, rank // n == 1, rank < n)]


def _observe(screen: Screen, logits: pd.DataFrame, rng: np.random.Generator) -> Observations:
    logits = logits.dropna(how="all")
    chance = softmax(np.nan_to_num(logits.to_numpy(), nan=-np.inf), axis=1)
    drawn = (chance.cumsum(axis=1) > rng.random((len(chance), 1))).argmax(axis=1)
    y = screen.outcomes.loc[logits.index, logits.columns].to_numpy()[np.arange(len(drawn)), drawn]
    return Observations(
        screen.covariates.loc[logits.index],
        screen.smiles[logits.columns[drawn]].set_axis(logits.index),
        pd.Series(y, logits.index, name="outcome"),
    )

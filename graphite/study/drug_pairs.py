"""RATE for drugs: does a model know which lines gain most from one drug over another?

A screen holds both drugs' outcomes for a line, so the true TOC is known, and a trial can be
simulated by hiding one of the two.
"""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import RidgeCV

from graphite.datasets.screens import Screen
from graphite.evaluation.aipw import aipw_scores
from graphite.evaluation.folds import seeded
from graphite.evaluation.rate import Rate, rate
from graphite.study.protocol import Trial, draw_trial

FULL_SCREEN, HINDSIGHT = "Ridge on all outcomes", "Hindsight"
MIN_LINES = 30
COPIES = 100  # of each line, to stand for an endless supply of patients like these


def simulate_rate(
    outcomes: np.ndarray, rules: pd.DataFrame, patients: int | None, rng: np.random.Generator
) -> tuple[Rate, Rate]:
    """The RATE that a 1:1 trial estimates, and the true one.

    `outcomes` is (lines, 2), control first. The trial enrols each line once or, given `patients`,
    draws that many with replacement.
    """
    lines = np.arange(len(outcomes))
    enrolled = lines if patients is None else rng.choice(lines, patients)
    arm = rng.integers(2, size=len(enrolled))
    scores = aipw_scores(
        np.zeros((len(arm), 1)),  # Only each arm's mean is taken out, so that no rule is favoured.
        arm,
        outcomes[enrolled, arm],
        outcome_model=DummyRegressor(),
        propensity=0.5,
    )
    population = lines if patients is None else lines.repeat(COPIES)
    effect = outcomes[population, 1] - outcomes[population, 0]
    truth = rate(effect, rules.iloc[population], n_bootstrap=2)
    return rate(scores, rules.iloc[enrolled], random_state=rng), truth


def score_pairs(
    screens: dict[str, Screen],
    screen: str,
    seed: int,
    models: dict[str, Any],
    settings: dict[str, Any],
) -> pd.DataFrame:
    """Each rule's true and estimated AUTOC for random pairs of drugs, on one split's test lines.

    The rows that have a `q` hold the first pair's curves.
    """
    trial, rng = draw_trial(screens[screen], seed, settings["eta"]), np.random.default_rng(seed)
    predicted = {name: trial.predict(trial.fit(seeded(m, rng))) for name, m in models.items()}
    predicted |= {FULL_SCREEN: _ridge(screens[screen], trial), HINDSIGHT: trial.test.outcomes}
    tables = []
    for number, (control, drug) in enumerate(draw_pairs(trial.test, settings["pairs"], rng)):
        measured = trial.test.outcomes[[control, drug]].dropna()
        rules = pd.DataFrame({name: y[drug] - y[control] for name, y in predicted.items()})
        rules = rules.loc[measured.index]
        for design, patients in {"lines": None, "patients": settings["patients"]}.items():
            found, truth = simulate_rate(measured.to_numpy(), rules, patients, rng)
            table = found.summary[["estimate", "std_err"]].assign(truth=truth.summary["estimate"])
            table = table.loc[found.rules].assign(mean_effect=rules.mean(), lines=len(rules))
            parts = [table.reset_index()]
            if number == 0:
                curves = found.toc.assign(truth=truth.toc["estimate"])
                parts.append(curves[curves["rule"].isin(found.rules)])
            tables.append(pd.concat(parts).assign(drug=drug, control=control, design=design))
    return pd.concat(tables)


def draw_pairs(screen: Screen, count: int, rng: np.random.Generator) -> list[tuple[str, str]]:
    """Random pairs of different molecules, both measured on enough lines."""
    measured = screen.outcomes.notna().to_numpy(dtype=int)
    together, smiles = measured.T @ measured, screen.smiles.to_numpy()
    pairs = [
        (screen.smiles.index[a], screen.smiles.index[b])
        for a, b in permutations(range(len(smiles)), 2)
        if together[a, b] >= MIN_LINES and smiles[a] != smiles[b]
    ]
    return [pairs[k] for k in rng.permutation(len(pairs))[:count]]


def _ridge(screen: Screen, trial: Trial) -> pd.DataFrame:
    """What the covariates can tell, given every drug's outcome on the training lines."""
    outcomes = screen.outcomes.loc[trial.train.X.index]
    ridge = RidgeCV(np.logspace(-2, 4, 13))
    ridge.fit(trial.train.X.to_numpy(), outcomes.fillna(outcomes.mean()))
    test = trial.test.covariates
    return pd.DataFrame(ridge.predict(test.to_numpy()), test.index, outcomes.columns)

"""Other ways to assign treatments, which break GraphGP's assumption."""

import numpy as np
import pandas as pd

from graphite.core.scaling import standardised
from graphite.datasets.screens import Screen
from graphite.models.components import component_scores, principal_axes
from graphite.study.protocol import selection_strength

ASSIGNMENTS = ("covariates", "popularity", "reputation")


def preference(screen: Screen, assignment: str, seed: int) -> pd.DataFrame:
    """(units, drugs) logits for `draw_trial`, none of which looks at a unit's own outcomes.

    - covariates: each drug is favoured along its own random direction in the leading components.
    - popularity: each drug has a random appeal, the same for all units.
    - reputation: drugs that are stronger on average are favoured, as much as at η = 40.

    The first two have a standard deviation of 1, which is over twice that of ρ y at η = 40.
    """
    if assignment not in ASSIGNMENTS:
        raise ValueError(f"assignment must be one of {ASSIGNMENTS}, but it is {assignment!r}.")
    rng, outcomes = np.random.default_rng(seed), screen.outcomes
    if assignment == "covariates":
        x = standardised(screen.covariates.loc[outcomes.index].to_numpy())
        scores = component_scores(x, principal_axes(x, 5))
        logits = scores @ rng.standard_normal((scores.shape[1], outcomes.shape[1]))
        logits /= logits.std() or 1.0
    elif assignment == "popularity":
        logits = rng.standard_normal(outcomes.shape[1])
    else:
        logits = selection_strength(outcomes, 40) * outcomes.mean().to_numpy()
    return pd.DataFrame(logits + np.zeros(outcomes.shape), outcomes.index, outcomes.columns)

"""A screen with known effects, in which a unit's covariates sway which drug it gets."""

from itertools import product

import numpy as np
import pandas as pd

from graphite.datasets.screens import Screen

_ENDS = {"O": -1.0, "N": -0.3, "F": 0.3, "Cl": 1.0}


def simulate_screen(
    n_units: int = 600,
    confounding: float = 2.0,
    noise: float = 0.3,
    random_state: int | None = None,
) -> tuple[Screen, pd.DataFrame]:
    """Every outcome of 24 benzene derivatives, and the log-odds with which each unit gets each.

    A drug has a chain of some `length` that ends in an atom of some `polarity`, both in [-1, 1]:

        y = 2 severity + length + marker * polarity + noise

    Severe units tend to get short chains, so length looks harmful although it helps.
    """
    rng = np.random.default_rng(random_state)
    names = ["severity", "marker", "noise_1", "noise_2"]
    X = pd.DataFrame(rng.normal(size=(n_units, len(names))), columns=names).rename("u{}".format)
    drugs = list(product(range(1, 7), _ENDS))
    smiles = pd.Series(
        {f"C{n}-{end}": f"c1ccccc1{'C' * n}{end}" for n, end in drugs}, name="smiles"
    )
    length, polarity = np.array([((n - 3.5) / 2.5, _ENDS[end]) for n, end in drugs]).T
    severity, marker = X[["severity"]].to_numpy(), X[["marker"]].to_numpy()
    y = 2 * severity + length + marker * polarity + rng.normal(0, noise, (n_units, len(drugs)))
    preference = pd.DataFrame(-confounding * severity * length, X.index, smiles.index)
    return Screen(X, pd.DataFrame(y, X.index, smiles.index), smiles), preference

"""A five-arm experiment on turnout, randomised by household: the real one, and a simulator."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from graphite.datasets.downloads import fetch

# The letters in order of rising pressure, and a household's chance of each.
CHANCES = {"Control": 5 / 9} | dict.fromkeys(
    ["Civic Duty", "Hawthorne", "Self", "Neighbors"], 1 / 9
)
ELECTIONS = ["g2000", "g2002", "g2004", "p2000", "p2002", "p2004"]  # general, and primary


class Mailing(NamedTuple):
    """One row per voter. All who share a household got the same letter, or none."""

    covariates: pd.DataFrame
    arm: pd.Series
    voted: pd.Series
    household: pd.Series
    chances: dict[str, float]
    turnout: pd.DataFrame | None = None  # true chance of voting in each arm, if simulated


def load_social_pressure() -> Mailing:
    """The 344,084 voters of Gerber, Green and Larimer (2008), in Michigan's primary of 2006.

    The covariates are sex, the year of birth, the household's size, and whether the voter took
    part in six earlier elections.
    """
    voters = pd.read_csv(fetch("social_pressure.csv.gz"))
    took_part = voters[[*ELECTIONS, "voted"]].apply(lambda column: column.str.lower() == "yes")
    person = {"female": voters["sex"] == "female", "born": voters["yob"]}
    covariates = pd.DataFrame(person | {"household_size": voters["hh_size"]})
    return Mailing(
        covariates.join(took_part[ELECTIONS]).astype(int),
        voters["treatment"].str.strip().astype(pd.CategoricalDtype(list(CHANCES))).rename("arm"),
        took_part["voted"].astype(int),
        voters["hh_id"].astype(int).rename("household"),
        dict(CHANCES),
    )


def simulate_mailing(n: int = 5000, random_state: int | None = None) -> Mailing:
    """An experiment of the same design and columns, with known effects. The numbers are invented.

    Its letters work far better than the real ones, and on different voters: Civic Duty on the old,
    Self on the young, and Neighbors on those who voted in the last primary. Members of a household
    tend to vote together.
    """
    if n < 1:
        raise ValueError(f"n must be 1 or more, not {n}.")
    rng = np.random.default_rng(random_state)
    sizes = rng.choice([1, 2, 3, 4], n, p=[0.27, 0.58, 0.11, 0.04])
    household = np.arange(n).repeat(sizes)[:n]
    born = (rng.normal(1956, 13, n)[household] + rng.normal(0, 4, n)).clip(1910, 1986).round()
    habit = rng.normal(size=n)[household] + (1956 - born) / 30
    took_part = rng.random((n, 6)) < expit(habit[:, None] + [2, 1.7, 3, -1.2, -0.5, -0.4])
    person = {"female": rng.integers(2, size=n), "born": born, "household_size": sizes[household]}
    X = pd.DataFrame(person).join(pd.DataFrame(took_part, columns=ELECTIONS)).astype(int)

    old, recent = expit((1956 - born) / 5), X["p2004"].to_numpy()
    unprompted = 0.1 + 0.1 * old + 0.15 * X["p2002"].to_numpy() + 0.1 * recent
    effects = [0 * old, 0.15 * old, 0.05 + 0 * old, 0.25 * (1 - old), 0.05 + 0.35 * recent]
    turnout = unprompted[:, None] + np.column_stack(effects)
    arm = rng.choice(len(CHANCES), n, p=list(CHANCES.values()))[household]
    draw = np.where(rng.random(n) < 0.8, rng.random(n)[household], rng.random(n))
    return Mailing(
        X,
        pd.Series(pd.Categorical.from_codes(arm, list(CHANCES)), name="arm"),
        pd.Series(1 * (draw < turnout[np.arange(n), arm]), name="voted"),
        pd.Series(household, name="household"),
        dict(CHANCES),
        pd.DataFrame(turnout, columns=list(CHANCES)),
    )

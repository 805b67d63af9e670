"""Two-arm trials with censored outcomes: two downloads, and a simulator with known effects."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import rdata
from scipy.special import expit, lambertw

from graphite.datasets.downloads import fetch

HORIZON = 1095  # three years, in days: the horizon of the simulator's true effects
CONSTANT_EFFECT = 20.0  # days that the simulated treatment gives everyone at heterogeneity 0

ACTG175_BASELINE = [
    *["age", "wtkg", "gender", "race", "hemo", "homo", "drugs", "karnof", "symptom"],
    *["oprior", "z30", "preanti", "str2", "cd40", "cd80"],
]


class Trial(NamedTuple):
    """One row per patient. `event` is 1 if the event was seen at `time`, and 0 if censored."""

    covariates: pd.DataFrame
    treatment: np.ndarray
    time: np.ndarray
    event: np.ndarray
    effect: np.ndarray | None = None  # true gain in restricted mean survival time, if simulated


def load_sprint_accord() -> dict[str, Trial]:
    """The RATE vignette's synthetic trials: "sprint" (1,000 patients) and "accord" (500)."""
    saved = rdata.read_rda(fetch("synthetic_SPRINT_ACCORD.RData"))
    return {
        name: Trial(
            covariates=saved[f"X.{name}"].rename(columns=str).reset_index(drop=True),
            treatment=np.asarray(saved[f"W.{name}"], dtype=int),
            time=np.asarray(saved[f"Y.{name}"], dtype=float),
            event=np.asarray(saved[f"D.{name}"], dtype=int),
        )
        for name in ("sprint", "accord")
    }


def load_actg175() -> Trial:
    """The ACTG175 HIV trial: zidovudine with didanosine (treated) against didanosine alone.

    These are its arms 1 and 3, with 1,083 patients. Only covariates measured before
    randomisation are kept. Times are in days.
    """
    patients = pd.read_csv(fetch("ACTG175.txt"), sep=" ")
    patients = patients[patients["arms"].isin([1, 3])].reset_index(drop=True)
    return Trial(
        covariates=patients[ACTG175_BASELINE],
        treatment=(patients["arms"] == 1).to_numpy(dtype=int),
        time=patients["days"].to_numpy(dtype=float),
        event=patients["cens"].to_numpy(dtype=int),
    )


def simulate_trial(
    n: int = 2000, heterogeneity: float = 1.0, random_state: int | None = None
) -> Trial:
    """A 1:1 blood-pressure trial in the style of SPRINT and ACCORD, with known effects.

    `effect` is each patient's gain in event-free days within `HORIZON`. At `heterogeneity` 0 it
    is exactly `CONSTANT_EFFECT`. Above 0, high systolic pressure adds benefit and poor kidney
    function (high creatinine) takes it away. Risk depends mostly on other covariates, so the
    patients most at risk are only partly those who gain most. The numbers are invented.
    """
    if n < 1 or not 0 <= heterogeneity < np.inf:
        raise ValueError(f"n must be 1 or more and heterogeneity 0 or more: {n=}, {heterogeneity=}")
    rng = np.random.default_rng(random_state)
    X = _patients(n, rng)
    age, pressure = (X["Age"] - 66) / 9, (X["SBP"] - 140) / 15
    kidney = np.log(X["Creatinine"]) / 0.3
    risk = 0.8 * age + 0.5 * pressure + 0.2 * kidney + 0.8 * X["CurrentSmoker"] - 0.4 * X["Female"]

    # Days of the horizon that a patient expects to lose to the event, without and with treatment.
    lost = 40 + 240 * expit(risk.to_numpy() - 1)
    response = heterogeneity * (pressure - 0.7 * kidney).to_numpy()
    lost_if_treated = np.maximum((lost - CONSTANT_EFFECT) * 2 * expit(-response), 1.0)

    treatment = rng.integers(2, size=n)
    event_time = rng.exponential(1 / _hazard(np.where(treatment, lost_if_treated, lost)))
    study_end = rng.uniform(730, 1825, n)  # patients enrol over three years
    dropout = rng.exponential(12_000 * np.exp(-0.4 * age.to_numpy()))
    follow_up = np.minimum(study_end, dropout)
    time, event = np.minimum(event_time, follow_up), (event_time <= follow_up).astype(int)
    effect = (lost - lost_if_treated).round(9)  # so that equal effects tie exactly
    return Trial(X, treatment, time, event, effect)


def _hazard(days_lost: np.ndarray) -> np.ndarray:
    """The constant hazard λ whose restricted mean, (1 - exp(-λh)) / λ, is h - days_lost."""
    ratio = HORIZON / (HORIZON - days_lost)
    return (ratio + lambertw(-ratio * np.exp(-ratio)).real) / HORIZON


def _patients(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Sixteen baseline covariates, named as in the vignette's trials."""
    pressure, smoking = rng.normal(size=n), rng.random(n)
    return pd.DataFrame(
        {
            "Age": rng.normal(66, 9, n).clip(40, 90).round(),
            "Female": rng.binomial(1, 0.4, n),
            "Black": rng.binomial(1, 0.25, n),
            "Hispanic": rng.binomial(1, 0.1, n),
            "SBP": (140 + 15 * pressure).round(),
            "DBP": (77 + 5 * pressure + rng.normal(0, 10, n)).round(),
            "N_Medications": rng.poisson(1.8, n),
            "CurrentSmoker": (smoking < 0.12).astype(int),
            "FormerSmoker": (smoking > 0.55).astype(int),
            "Aspirin": rng.binomial(1, 0.5, n),
            "Statin": rng.binomial(1, 0.5, n),
            "Creatinine": rng.lognormal(0, 0.3, n).round(2),
            "Cholesterol": rng.lognormal(np.log(185), 0.2, n).round(),
            "HDL_cholesterol": rng.lognormal(np.log(50), 0.25, n).round(),
            "Triglycerides": rng.lognormal(np.log(120), 0.6, n).round(),
            "BMI": rng.lognormal(np.log(30), 0.2, n).round(1),
        }
    )

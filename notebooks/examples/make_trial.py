"""Writes trial.csv, the simulated example of notebook 14. No patient in it is real."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphite.datasets.trials import simulate_trial

X, treatment, time, event, _ = simulate_trial(2000, heterogeneity=1, random_state=0)
unmeasured = np.random.default_rng(0).random(len(X)) < 0.04
columns = {
    "patient": [f"{row + 1:04}" for row in X.index],
    "arm": np.where(treatment, "intensive", "standard"),
    "days": np.ceil(time).astype(int),
    "status": np.where(event, "event", "censored"),
    "age": X["Age"].astype(int),
    "sex": np.where(X["Female"], "female", "male"),
    "smoker": X["CurrentSmoker"],
    "pressure": X["SBP"].astype(int),
    "creatinine": X["Creatinine"],
    "bmi": X["BMI"].mask(unmeasured),
    "risk_score": (X["Age"] / 10 + X["CurrentSmoker"] + X["SBP"] / 50).round(1),
    "guideline": (X["SBP"] >= 150).astype(int),
}
pd.DataFrame(columns).to_csv(
    Path(__file__).with_name("trial.csv"), index=False, lineterminator="\n"
)

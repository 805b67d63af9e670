"""Real and simulated data: drug screens and trials."""

from graphite.datasets.mailing import load_social_pressure, simulate_mailing
from graphite.datasets.screens import Screen, drug_table, load_screen, selection_steps
from graphite.datasets.simulated_screen import simulate_screen
from graphite.datasets.trials import load_actg175, load_sprint_accord, simulate_trial

__all__ = [
    "Screen",
    "drug_table",
    "load_actg175",
    "load_screen",
    "load_social_pressure",
    "load_sprint_accord",
    "selection_steps",
    "simulate_mailing",
    "simulate_screen",
    "simulate_trial",
]

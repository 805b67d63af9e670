"""Real and simulated data: drug screens and two-arm trials."""

from graphite.datasets.screens import Screen, drug_table, load_screen, selection_steps
from graphite.datasets.simulated_screen import simulate_screen
from graphite.datasets.trials import load_actg175, load_sprint_accord, simulate_trial

__all__ = [
    "Screen",
    "drug_table",
    "load_actg175",
    "load_screen",
    "load_sprint_accord",
    "selection_steps",
    "simulate_screen",
    "simulate_trial",
]

"""Scores of predictions and of prioritisation rules."""

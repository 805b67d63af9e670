"""Treatments as graphs: what makes two of them the same, and what makes them alike."""

"""Figures in one style. Each function returns a matplotlib object."""

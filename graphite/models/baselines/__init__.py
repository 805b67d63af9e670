"""Baselines without a network: means, least squares and sums of trees."""

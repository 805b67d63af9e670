"""The steps from a screen to a ranking that docs/your-data.md shows."""

from graphite.analysis.screen import cross_validate, make_models, rank_drugs

__all__ = ["cross_validate", "make_models", "rank_drugs"]

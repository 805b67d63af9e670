"""The steps from held-out errors to a verdict that docs/your-data.md shows."""

from graphite.analysis.screen_verdict import best_model, compare, verdict

__all__ = ["best_model", "compare", "verdict"]

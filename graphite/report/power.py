"""How often simulated trials found that a rule helps."""

import pandas as pd
from scipy.stats import beta

LEVEL = 0.05


def power_table(areas: pd.DataFrame) -> pd.DataFrame:
    """The share of tests with a significantly positive area, with exact 95% binomial limits."""
    found = (areas["p_value"] < LEVEL) & (areas["estimate"] > 0)
    tests = found.groupby([areas["heterogeneity"], areas["rule"], areas["n"]])
    hits, misses = tests.sum(), tests.size() - tests.sum()
    limits = {"low": beta.ppf(0.025, hits, misses + 1), "high": beta.ppf(0.975, hits + 1, misses)}
    return tests.mean().to_frame("power").assign(**limits).fillna({"low": 0, "high": 1})

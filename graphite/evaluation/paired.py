"""Comparison of methods that were scored on the same trials."""

import numpy as np
import pandas as pd
from scipy import stats


def paired_differences(scores: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Each column less the reference column, with a 95% interval and a two-sided paired t-test.

    `scores` has a row per trial and a column per method.
    """
    if scores.isna().any(axis=None):
        lacking = ", ".join(map(str, scores.columns[scores.isna().any()]))
        raise ValueError(
            f"A paired test needs every method in every trial, but {lacking} lack some."
        )
    differences = scores.drop(columns=reference).sub(scores[reference], axis=0)
    mean, std_err = differences.mean(), differences.sem()
    t = stats.t(len(scores) - 1)
    margin = t.ppf(0.975) * std_err
    p_value = np.where((mean == 0) & (std_err == 0), 1.0, 2 * t.sf((mean / std_err).abs()))
    return pd.DataFrame(
        {"difference": mean, "ci_low": mean - margin, "ci_high": mean + margin, "p_value": p_value}
    )

"""All that a screen's analysis finds, as its verdict and its sections need it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphite.analysis.screens.scores import QUESTIONS
from graphite.analysis.screens.task import ScreenTask
from graphite.files.screens.assembly import ScreenReading


class ScreenFindings(NamedTuple):
    reading: ScreenReading
    task: ScreenTask
    comparison: pd.DataFrame
    coverage: pd.DataFrame
    drugs: pd.DataFrame
    best: str
    for_new: str | None  # the model that ranks untested molecules by their structure, if any
    choice: tuple[float, float, float, int] | None  # see `first_choice`
    settings: dict[str, Any]
    cautions: list[str]

    @property
    def outcome(self) -> str:
        return "the outcome" if self.reading.outcome == "outcome" else self.reading.outcome

    @property
    def scored(self) -> str:
        """What the errors are errors in."""
        return f"the logarithm of {self.outcome}" if self.task.is_log else self.outcome

    @property
    def choice_gain(self) -> np.ndarray:
        """The interval of what the model's first choice gains, such that higher is better."""
        ends = np.array(self.choice[1:3] if self.choice else [np.nan] * 2)
        return np.sort(ends if self.task.higher_is_better else -ends)

    def score(self, question: str, target: str) -> pd.Series | None:
        """The chosen model's gain and its interval, if these data can show them."""
        rows = self.comparison.set_index(["model", "question", "target"])[["gain", "low", "high"]]
        key = (self.best if question == QUESTIONS[0] else self.for_new, question, target)
        return rows.loc[key] if key in rows.dropna().index else None

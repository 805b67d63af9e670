"""Trials outside the paper's protocol, scored as its trials are."""

from typing import Any

from graphite.datasets.screens import Screen
from graphite.study.protocol import draw_trial
from graphite.study.robustness import all_pairs_floor, preference
from graphite.study.scoring import score_trial, scores


def score_under_assignment(
    screen: Screen, method: str, model: Any, seed: int, assignment: str
) -> list[dict[str, Any]]:
    """`assignment` is "random", or one that `preference` knows."""
    logits = None if assignment == "random" else preference(screen, assignment, seed)
    return score_trial(draw_trial(screen, seed, eta=0, preference=logits), model, seed)[:1]


def score_floor(screen: Screen, seed: int) -> list[dict[str, Any]]:
    trial = draw_trial(screen, seed)
    return [scores(trial.test.outcomes, all_pairs_floor(screen, trial))]

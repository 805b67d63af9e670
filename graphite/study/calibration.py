"""Whether the forests' intervals and tests keep their promises where the truth is known."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from graphite.datasets.trials import HORIZON, simulate_trial
from graphite.evaluation.rate import rate
from graphite.evaluation.sequential import sequential_test
from graphite.forests.causal import CausalForest
from graphite.forests.survival import CausalSurvivalForest

POPULATION, POPULATION_SEED = 200_000, 10**9
AREAS = ("autoc", "qini")
Q = np.arange(1, 10) / 10


class Simulation(NamedTuple):
    data: tuple[Any, ...]  # the arguments of `fit`
    propensity: float | None
    rule: np.ndarray  # fixed in advance, and only partly right
    effect: np.ndarray


def simulate(forest: str, n: int, heterogeneity: float, seed: int) -> Simulation:
    """For "survival", a censored 1:1 trial. For "causal", a study confounded through x₁."""
    if forest == "survival":
        trial = simulate_trial(n, heterogeneity, seed)
        pressure = trial.covariates["SBP"].to_numpy()
        return Simulation(tuple(trial[:4]), 0.5, pressure, np.asarray(trial.effect))
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    treatment = rng.binomial(1, 0.3 + 0.4 * expit(2 * X[:, 1]))
    effect = 0.5 + heterogeneity * 0.5 * (X[:, 0] + np.maximum(X[:, 2], 0))
    y = X[:, 1] + 0.5 * X[:, 2] + (treatment - 0.5) * effect + rng.normal(size=n)
    return Simulation((X, treatment, y), None, X[:, 0], effect)


def coverage(forest: str, seed: int, n: int, trees: int) -> list[dict[str, float]]:
    """Errors in standard errors, and whether the band holds the whole true curve."""
    simulation, truth = simulate(forest, n, 1.0, seed), _truth(forest)
    fitted = _fit(forest, simulation, trees, seed)
    ate = fitted.ate()
    row = {"ate": (ate.estimate - truth["ate"]) / ate.std_err}
    for target in AREAS:
        result = rate(fitted, simulation.rule, target, Q, random_state=seed)
        estimate, std_err = result.summary.iloc[0, :2]
        row[target] = (estimate - truth[target]) / std_err
    inside = pd.Series(truth["toc"]).between(result.toc["band_low"], result.toc["band_high"])
    return [row | {"band": int(inside.all())}]


def false_alarms(forest: str, seed: int, n: int, trees: int) -> list[dict[str, float]]:
    """Under a constant effect, the sequential statistic and that of the out-of-bag short cut."""
    simulation = simulate(forest, n, 0.0, seed)
    fitted = _fit(forest, simulation, trees, seed)
    test = sequential_test(
        fitted, *simulation.data, scores=fitted, propensity=simulation.propensity, random_state=seed
    )
    estimate, std_err = rate(fitted.scores_, fitted.oob_effects_).summary.iloc[0, :2]
    return [{"sequential": test.statistic, "out_of_bag": estimate / std_err}]


def _fit(forest: str, simulation: Simulation, trees: int, seed: int) -> Any:
    model = CausalSurvivalForest(HORIZON) if forest == "survival" else CausalForest()
    model.set_params(n_estimators=trees, n_jobs=1, random_state=seed, progress=False)
    return model.fit(*simulation.data, propensity=simulation.propensity)


@cache
def _truth(forest: str) -> dict[str, Any]:
    """The ATE, the areas and the curve, from the true effects of a very large population."""
    _, _, rule, effect = simulate(forest, POPULATION, 1.0, POPULATION_SEED)
    results = {target: rate(effect, rule, target, Q, n_bootstrap=2) for target in AREAS}
    areas = {target: result.summary["estimate"].item() for target, result in results.items()}
    return areas | {"ate": effect.mean(), "toc": results["autoc"].toc["estimate"]}

"""How often each RATE target detects effects that are concentrated in a few units, or diffuse."""

import numpy as np

from graphite.evaluation.rate import TARGETS, rate


def ramp(x: np.ndarray, share: float, spread: float) -> np.ndarray:
    """An effect that rises over the top `share` of uniform x, with standard deviation `spread`."""
    if share == 0:
        return np.zeros_like(x)
    return np.maximum(1 - (1 - x) / share, 0) * spread / np.sqrt(share / 3 - share**2 / 4)


def power(share: float, n: int, spread: float, simulations: int) -> list[dict[str, str | float]]:
    """Each target's rate of rejection at the 5% level, in 1:1 trials ranked by the true effect."""
    rejections = np.zeros(len(TARGETS))
    for seed in range(simulations):
        rng = np.random.default_rng(seed)
        x, treatment = rng.random(n), rng.integers(2, size=n)
        y = treatment * ramp(x, share, spread) + rng.normal(size=n)
        scores = (treatment - 0.5) / 0.25 * y
        results = [rate(scores, x, target, q=[1], random_state=rng) for target in TARGETS]
        rejections += [result.summary["p_value"].item() < 0.05 for result in results]
    return [
        {"target": target, "power": p, "std_err": np.sqrt(p * (1 - p) / simulations)}
        for target, p in zip(TARGETS, rejections / simulations, strict=True)
    ]

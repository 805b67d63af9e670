"""Steps, hinges and interactions that the smooth parts have missed, found in the residuals.

There are too many such products to list in the kernel. Each has a small prior chance, so only
those that the residuals favour could ever be drawn, and only those are listed.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphite.causalgp.rows import Units
from graphite.gp.shapes import Factor, Product

N_SHORTLISTED, N_PER_KIND, N_PROPOSED = 300, 2, 15
LEAST_LOG_ODDS = -5
TYPICAL_SIZE = 0.3  # of a product's coefficient, in deviations of the outcome
# Prior chances: of a lone step or hinge, of an interaction, and what makes either rarer.
ALONE, TOGETHER, WEAK_COLUMN, WITH_CUT = 0.075, 0.015, 0.3, 0.3
LOGISTIC_WIDTH = np.sqrt(3) / np.pi  # that gives a standard deviation of 1


class Residuals(NamedTuple):
    """What a fit leaves of its rows."""

    rows: Units
    values: np.ndarray
    scale: np.ndarray  # the root of each row's precision
    features: np.ndarray
    covariance: np.ndarray  # of the weights


def prior_chance(factors: list[Factor], strong: np.ndarray) -> float:
    """Each factor is a choice among the strong covariates, or among all; and perhaps of a cut."""
    return (ALONE if len(factors) == 1 else TOGETHER) * math.prod(
        (1 / max(strong.sum(), 2) if strong[factor.column] else WEAK_COLUMN / len(strong))
        * (1 if factor.form == "line" else WITH_CUT)
        for factor in factors
    )


def factors_of(z: np.ndarray, column: int, n_cuts: int) -> list[Factor]:
    """A covariate's line, its steps at quantiles and near both ends, and its hinges."""
    values = np.unique(z[:, column])
    if len(values) < 2:
        return []
    shares = np.r_[0.03, np.arange(1, n_cuts + 1) / (n_cuts + 1), 0.97]
    below = np.searchsorted(values, np.quantile(z[:, column], shares, method="lower"))
    below = np.unique(below.clip(0, len(values) - 2))
    cuts = ((values[below] + values[below + 1]) / 2).tolist()
    places = {"step": cuts, "hinge": cuts[1:-1] if len(values) > 4 else []}
    return [Factor(column)] + [
        Factor(column, form, cut, side)
        for form in places
        for cut in places[form]
        for side in (1, -1)
    ]


def find_products(
    left: Residuals,
    parents: list[Product],
    factors: list[Factor],
    loadings: np.ndarray,
    strong: np.ndarray,
) -> list[tuple[Product, float]]:
    """The best products of a parent and a factor, each with its log odds, given those before it."""
    if not factors:
        return []
    products, values = _shortlist(left, parents, factors, loadings, strong)
    white = left.values * left.scale
    in_arms = left.rows.arm == np.arange(loadings.shape[1])[:, None]
    shared = np.hstack([values[:, w] * left.scale[w] @ left.features[w] for w in in_arms])
    s, q = values @ values.T - shared @ left.covariance @ shared.T, values @ white
    # A product that singles out a wild outcome is judged by that outcome's own noise.
    noise = np.maximum(1, values**2 @ white**2 / (np.vecdot(values, values) + 1e-12))
    log_prior, found = np.log([prior_chance(p.factors, strong) for p in products]), []
    for _ in range(N_PROPOSED):
        precision = TYPICAL_SIZE**-2 + np.diag(s).clip(0)
        evidence = q**2 / precision / noise - np.log(precision * TYPICAL_SIZE**2)
        log_odds = log_prior + evidence / 2
        best = log_odds.argmax()
        if log_odds[best] < LEAST_LOG_ODDS:
            break
        found.append((products[best], log_odds[best]))
        log_prior[best] = -np.inf
        likeness = np.sqrt(np.diag(s).clip(0) * precision[best])
        follows = s[best].clip(-likeness, likeness) / precision[best]
        s, q = s - np.outer(follows, follows * precision[best]), q - follows * q[best]
    return found


def _shortlist(
    left: Residuals,
    parents: list[Product],
    factors: list[Factor],
    loadings: np.ndarray,
    strong: np.ndarray,
) -> tuple[list[Product], np.ndarray]:
    """The products that best follow the residuals, and their whitened values with a loading."""
    z, ways = np.asfortranarray(left.rows.z), loadings[:, left.rows.arm] * left.scale
    a = np.array([factor(z).astype(np.float32) for factor in factors])
    p = np.vstack([(parent(z).T * ways).astype(np.float32) for parent in parents])
    white, power = (left.values * left.scale).astype(np.float32), p * p
    total = power.sum(axis=1, keepdims=True) + 1e-9
    mean = power @ a.T / total
    spread = np.maximum(power @ (a * a).T - mean**2 * total, 0) + 3 * total / len(z)
    score = ((p * white) @ a.T - mean * (p @ white)[:, None]) ** 2 / spread

    columns, forms = (np.array(field) for field in list(zip(*factors, strict=True))[:2])
    for parent, its in zip(parents, np.split(score, len(parents)), strict=True):
        if (
            not parent.factors
        ):  # the curves hold most of a lone step already, so a small remainder says much
            its *= np.where(forms == "line", 0, 4)
    score += 2 * np.log([prior_chance([factor], strong) for factor in factors])
    best = np.argsort(-score, axis=None, kind="stable")[: 15 * N_SHORTLISTED]
    row, factor = np.unravel_index(best, score.shape)
    kinds = pd.DataFrame({"of": row // len(ways), "column": columns[factor], "form": forms[factor]})
    varied = kinds.groupby(list(kinds)).head(N_PER_KIND).index[:N_SHORTLISTED]
    row, factor = row[varied], factor[varied]
    products = [
        Product([*parents[i // len(ways)].factors, factors[j]])
        for i, j in zip(row, factor, strict=True)
    ]
    return products, (p[row] * a[factor]).astype(float)


def sharpen(product: Product, left: Residuals, coefficient: np.ndarray) -> Product:
    """Move each step to its posterior mean, and blur it by what is unknown of its place."""
    factors, z, white = list(product.factors), left.rows.z, coefficient * left.scale
    target = left.values * left.scale + white * product(z)[:, 0]
    for place, step in enumerate(factors):
        x = z[:, step.column]
        cuts = _cuts_around(x, step.cut)
        if step.form != "step" or len(cuts) < 2:
            continue
        rest = white * Product(factors[:place] + factors[place + 1 :])(z)[:, 0]
        tried = (step.side * (x - cuts[:, None]) > 0) * rest
        fit = tried @ target - 0.5 * np.vecdot(tried, tried)
        odds = np.exp(fit - fit.max()) * np.gradient(np.searchsorted(np.sort(x), cuts))
        cut = np.average(cuts, weights=odds)
        blur = np.sqrt(np.average((cuts - cut) ** 2, weights=odds))
        factors[place] = step._replace(cut=cut, width=LOGISTIC_WIDTH * blur)
    return Product(factors)


def _cuts_around(x: np.ndarray, cut: float) -> np.ndarray:
    """Every gap between values near the cut, and ever fewer of those further off."""
    values = np.unique(x)
    gaps = (values[1:] + values[:-1]) / 2
    offsets = np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(1 + len(gaps) / 6)).round().astype(int)
    return gaps[np.unique((np.searchsorted(gaps, cut) + offsets).clip(0, len(gaps) - 1))]

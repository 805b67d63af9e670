"""The migration from format 1, which gave each record's fields by position.

What this file says of format 1 is fixed for good. When a fitted attribute changes, add the step
that leads from there to today's state.
"""

from typing import Any

import numpy as np

from graphite.core.saving import Arrays, rebuild

FIELDS = {
    "Schema": "columns levels has_names",
    "Graph": "key labels edges is_molecule",
    "Leaves": "feature threshold left value",
    "EncoderWeights": "vocabulary embedding matrices",
    "Trees": "nodes roots",
    "RatioForest": "trees means",
    "UnitMap": "axes curved landmarks centre mixing",
    "Variances": "level slopes unit noise features",
    "Posterior": """unit_map variances keys descriptions similarity loading spread weights
        weight_draws unit_keys unit_effects unit_draws within pair_keys pair_effects pair_doubt""",
}


def migrate(description: Any, arrays: Arrays) -> dict[str, Any]:
    """The state of a format 1 file, as today's `save` would have described it."""
    estimator, settings, fitted = rebuild(_with_named_fields(description), arrays)
    nothing = np.zeros(0, int)
    if "leaves_" in fitted:
        fitted["tree_sum_"] = fitted.pop("leaves_")
    if "treatments_" in fitted:
        fitted["as_drawn_"] = True
    if "forest_" in fitted:  # it kept neither the arms nor which rows it was trained on
        lacking = ["treatment_", "outcome_", "centred_", "oob_std_errs_", "row_keys_"]
        fitted |= dict.fromkeys(lacking, nothing)
        fitted |= {"arms_": ["control", "treated"], "control_": None}
        fitted["telling_"] = np.ones(len(fitted["scores_"]), bool)
    if estimator == "BoostedTrees":
        fitted["lookalikes_"] = nothing
    if estimator == "GraphGP":
        _migrate_graphgp(fitted)
    return {"estimator": estimator, "settings": settings, "fitted": fitted}


def _migrate_graphgp(fitted: dict[str, Any]) -> None:
    """It had one factor, took covariates and outcomes as they were, and knew units only exactly."""
    old, nothing = fitted["posterior_"], np.zeros(0, int)
    size, width = len(old["keys"]), len(fitted["x_mean_"])
    zeros, endless, ones = np.zeros(width), np.full(width, np.inf), np.ones(size + 1)
    warp = dict.fromkeys(["centre", "bend", "mean"], zeros) | {"scale": zeros + 1}
    old |= {
        "warp": warp | {"low": -endless, "high": endless, "gapped": nothing},
        "usual_capture": 1.0,
        "signal": 0.0,
        "within": old["within"] * ones,
        "curves": dict.fromkeys(["centre", "width", "offset", "slope"], ones) | {"bend": 0 * ones},
        "units": dict.fromkeys(["axes", "sketches", "reach"], nothing)
        | {"keys": old.pop("unit_keys")},
        "factors": np.ones((size, 1)),
        "factor_weights": np.array([1, 1e-9, 0]),
        "unit_effects": old["unit_effects"][:, None],
        "unit_draws": old["unit_draws"][..., None],
        "unit_roots": np.zeros((len(old["unit_effects"]), 1, 1), np.float32),
    }
    caps = np.outer([-np.inf, np.inf], ones)
    scale = {"log_sign": 0, "mean": fitted["y_mean_"], "std": fitted["y_scale_"], "caps": caps}
    fitted |= {"outcome_scale_": scale | {"is_binary": False}, "y_mean_": 0.0, "y_scale_": 1.0}


def _with_named_fields(description: Any) -> Any:
    if not isinstance(description, list):
        return description
    kind, *parts = map(_with_named_fields, description)
    if kind != "record":
        return [kind, *parts]
    _module, name, *values = parts
    return ["dict", *(["tuple", *pair] for pair in zip(FIELDS[name].split(), values, strict=True))]

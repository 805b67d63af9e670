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
        fitted |= dict.fromkeys(["treated_", "centred_", "oob_std_errs_", "row_keys_"], nothing)
    if estimator == "BoostedTrees":
        fitted["lookalikes_"] = nothing
    if estimator == "GraphGP":  # it knows its units by their exact covariates alone
        units = dict.fromkeys(["axes", "sketches", "reach"], nothing)
        fitted["posterior_"]["units"] = units | {"keys": fitted["posterior_"].pop("unit_keys")}
    return {"estimator": estimator, "settings": settings, "fitted": fitted}


def _with_named_fields(description: Any) -> Any:
    if not isinstance(description, list):
        return description
    kind, *parts = map(_with_named_fields, description)
    if kind != "record":
        return [kind, *parts]
    _module, name, *values = parts
    return ["dict", *(["tuple", *pair] for pair in zip(FIELDS[name].split(), values, strict=True))]

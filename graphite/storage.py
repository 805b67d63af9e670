"""Fitted estimators as safetensors files: arrays, and a JSON description of the rest. No pickle."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

import graphite
from graphite.atomic import replacing
from graphite.estimator import Estimator

FORMAT_VERSION = 1
Arrays = dict[str, np.ndarray]


def save(estimator: Estimator, path: str | Path) -> None:
    name = type(estimator).__name__
    if getattr(graphite, name, None) is not type(estimator):
        raise TypeError(f"Only graphite's own estimators can be saved, and {name} is not one.")
    arrays: Arrays = {}
    fitted = {key: value for key, value in vars(estimator).items() if key.endswith("_")}
    state = _describe([name, estimator.get_params(deep=False), fitted], arrays)
    arrays["state"] = np.frombuffer(json.dumps(state).encode(), np.uint8)
    with replacing(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode  # safetensors would let only the owner read the file
        save_file(arrays, scratch, metadata={"graphite_format": str(FORMAT_VERSION)})
        scratch.chmod(usual_mode)


def load(path: str | Path) -> Any:
    """The estimator that `save` wrote to `path`. Loading runs no code from the file."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file {path}. Give the path that `save` was given.")
    damaged = f"{path} is not a graphite model, or it is damaged or cut short"
    try:
        with safe_open(path, "numpy") as file:
            version = int((file.metadata() or {})["graphite_format"])
            arrays = {key: file.get_tensor(key) for key in file.offset_keys()}
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{damaged}.") from error
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has the newer format {version}; this graphite reads up to {FORMAT_VERSION}. "
            "Upgrade graphite."
        )
    try:
        name, parameters, fitted = _rebuild(json.loads(arrays["state"].tobytes()), arrays)
        kind = getattr(graphite, name)
        if not issubclass(kind, Estimator):
            raise TypeError(f"{name} is not an estimator")
        estimator = kind(**parameters)
        vars(estimator).update(fitted)
    except (AttributeError, ImportError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{damaged}: {error}.") from error
    return estimator


def _describe(value: Any, arrays: Arrays) -> Any:
    """`value` as JSON: a scalar, or [kind, *parts]. Numeric arrays move to `arrays`."""

    def tagged(kind: str, *parts: Any) -> list[Any]:
        return [kind, *(_describe(part, arrays) for part in parts)]

    match value:
        case np.generic():
            return _describe(value.item(), arrays)
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype.kind in "biuf":
            key = str(len(arrays))
            arrays[key] = np.asarray(value, order="C")
            return ["array", key]
        case np.ndarray():
            return tagged("objects", *value.tolist())
        case pd.Timestamp():
            return tagged("time", value.isoformat(), value.tz and str(value.tz))
        case pd.MultiIndex():
            return tagged("levels", *map(value.get_level_values, range(value.nlevels)))
        case pd.Index():
            labels = value.to_list() if value.dtype.kind == "M" else value.to_numpy()
            return tagged("index", labels, value.name)
        case pd.Series():
            return tagged("series", value.to_numpy(), value.index, value.name)
        case pd.DataFrame():
            return tagged("frame", {k: v.to_numpy() for k, v in value.items()}, value.index)
        case dict():
            return tagged("dict", *value.items())
        case tuple() if hasattr(value, "_fields"):
            return tagged("record", type(value).__module__, type(value).__name__, *value)
        case tuple():
            return tagged("tuple", *value)
        case list() | range():
            return tagged("list", *value)
    raise TypeError(f"A {type(value).__name__} cannot be saved. Use numbers or text in its place.")


def _rebuild(description: Any, arrays: Arrays) -> Any:
    if not isinstance(description, list):
        return description
    kind, parts = description[0], [_rebuild(part, arrays) for part in description[1:]]
    match kind:
        case "array":
            return arrays[parts[0]]
        case "objects":
            return np.array(parts, dtype=object)
        case "time":
            return pd.Timestamp(parts[0], tz=parts[1])
        case "levels":
            return pd.MultiIndex.from_arrays(parts)
        case "index":
            return pd.Index(parts[0], name=parts[1])
        case "series":
            return pd.Series(parts[0], index=parts[1], name=parts[2])
        case "frame":
            return pd.DataFrame(parts[0], index=parts[1])
        case "dict":
            return dict(parts)
        case "tuple":
            return tuple(parts)
        case "list":
            return parts
        case "record" if parts[0].startswith("graphite."):
            record = getattr(import_module(parts[0]), parts[1])
            if issubclass(record, tuple):
                return record._make(parts[2:])  # type: ignore[attr-defined]
    raise ValueError(f"it holds an unknown {kind}")

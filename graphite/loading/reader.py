"""`load`: check a file, bring its content up to today's format, and rebuild the estimator."""

import json
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from safetensors import SafetensorError, safe_open

import graphite
from graphite.core.estimator import Estimator
from graphite.core.saving import FORMAT_VERSION, Arrays, checksum, rebuild
from graphite.loading import format1


def load(path: str | Path) -> Any:
    """The estimator that `save` wrote to `path`. Loading runs no code from the file."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Give the path that `save` was given.")
    damaged = f"{path} is not a graphite model, or it is damaged or cut short"
    try:
        version, arrays = _read(path)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{damaged}.") from error
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has the newer format {version}; this graphite reads up to {FORMAT_VERSION}. "
            "Upgrade graphite."
        )
    try:
        description = json.loads(arrays["state"].tobytes())
        state = (format1.migrate if version == 1 else rebuild)(description, arrays)
        return _estimator(**state)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{damaged}: {error}.") from error


def _read(path: Path) -> tuple[int, Arrays]:
    with safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        version = int(metadata["graphite_format"])
        if metadata != {"graphite_format": "1"} and metadata["sha256"] != checksum(path)[1]:
            raise ValueError("The checksum differs.")
        names = file.keys()
        return version, {name: file.get_tensor(name) for name in names}


def _estimator(estimator: str, settings: dict[str, Any], fitted: dict[str, Any]) -> Estimator:
    kind = getattr(graphite, estimator)
    if not issubclass(kind, Estimator):
        raise TypeError(f"{estimator} is not an estimator")
    loaded = kind(**settings)
    vars(loaded).update(_with_records(fitted, kind))
    return loaded


def _with_records(fields: dict[str, Any], owner: type) -> dict[str, Any]:
    """The fields, with a record wherever the annotations of `owner` ask for one."""
    annotations = get_type_hints(owner)
    return {name: _as_annotated(value, annotations.get(name)) for name, value in fields.items()}


def _as_annotated(value: Any, annotation: Any) -> Any:
    if get_origin(annotation) is list:
        return [_as_annotated(item, *get_args(annotation)) for item in value]
    if hasattr(annotation, "_fields"):
        return annotation(**_with_records(value, annotation))
    return value

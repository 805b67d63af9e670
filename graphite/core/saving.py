"""The model file: safetensors arrays, a JSON description of the rest, and a checksum. No pickle.

A file names its estimator as `graphite` does, and every field of every record. It names no module
and no record's class, so those are free to move.
"""

import json
from datetime import date, datetime, timedelta
from decimal import Decimal
from hashlib import sha256
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from safetensors.numpy import save_file

from graphite.core.atomic import replacing

FORMAT_VERSION = 2
CHECKSUM_FIELD = b'"sha256":"'
CHECKSUM_LENGTH = 64
type Arrays = dict[str, np.ndarray]


def save(name: str, settings: dict[str, Any], fitted: dict[str, Any], path: str | Path) -> None:
    arrays: Arrays = {}
    state = _describe({"estimator": name, "settings": settings, "fitted": fitted}, arrays)
    arrays["state"] = np.frombuffer(json.dumps(state).encode(), np.uint8)
    metadata = {"graphite_format": str(FORMAT_VERSION), "sha256": "0" * CHECKSUM_LENGTH}
    with replacing(path) as scratch:
        save_file(arrays, scratch, metadata=metadata)
        position, digest = checksum(scratch)
        with scratch.open("r+b") as file:
            file.seek(position)
            file.write(digest.encode())


def checksum(path: Path) -> tuple[int, str]:
    """Where the header keeps the checksum, and the SHA-256 of every other byte of the file."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        position = content.find(CHECKSUM_FIELD) + len(CHECKSUM_FIELD)
        digest = sha256(content[:position])
        digest.update(memoryview(content)[position + CHECKSUM_LENGTH :])
    return position, digest.hexdigest()


def _describe(value: Any, arrays: Arrays) -> Any:
    """`value` as JSON: a scalar, or [kind, *parts]. Numeric arrays move to `arrays`."""

    def tagged(kind: str, *parts: Any) -> list[Any]:
        return [kind, *(_describe(part, arrays) for part in parts)]

    match value:
        case np.timedelta64() | timedelta():
            return tagged("duration", str(pd.Timedelta(value)))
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
        case datetime():
            return tagged("time", value.isoformat(), value.tzinfo and str(value.tzinfo))
        case date() | UUID() | Decimal():
            return tagged(type(value).__name__.lower(), str(value))
        case pd.Period():
            return tagged("period", str(value), value.freqstr)
        case pd.Interval():
            return tagged("interval", value.left, value.right, value.closed)
        case np.random.Generator():
            return tagged("generator", value.bit_generator.state)
        case pd.MultiIndex():
            return tagged("levels", *map(value.get_level_values, range(value.nlevels)))
        case pd.Index():
            labels = value.to_numpy() if value.dtype.kind in "biuf" else value.to_list()
            return tagged("index", labels, value.name)
        case pd.Series():
            return tagged("series", value.to_numpy(), value.index, value.name)
        case pd.DataFrame():
            columns = {name: column.to_numpy() for name, column in value.items()}
            return tagged("frame", columns, value.index, *value.attrs.items())
        case dict():
            return tagged("dict", *value.items())
        case tuple() if hasattr(value, "_asdict"):
            return _describe(value._asdict(), arrays)
        case tuple():
            return tagged("tuple", *value)
        case list() | range():
            return tagged("list", *value)
        case _ if value is pd.NA:
            return None
        case _ if repr(type(value)) == "<class 'torch.device'>":  # by name, to spare the import
            return str(value)
    raise TypeError(f"A {type(value).__name__} cannot be saved. Use numbers or text in its place.")


def rebuild(description: Any, arrays: Arrays) -> Any:
    """The value behind a description. A record comes back as a dict of its fields."""
    if not isinstance(description, list):
        return description
    kind, parts = description[0], [rebuild(part, arrays) for part in description[1:]]
    match kind:
        case "array":
            return arrays[parts[0]]
        case "objects":
            return np.array(parts, dtype=object)
        case "time":
            return pd.Timestamp(parts[0], tz=parts[1])
        case "duration":
            return pd.Timedelta(parts[0])
        case "date":
            return date.fromisoformat(parts[0])
        case "uuid":
            return UUID(parts[0])
        case "decimal":
            return Decimal(parts[0])
        case "period":
            return pd.Period(*parts)
        case "interval":
            return pd.Interval(*parts)
        case "generator":
            return _generator(parts[0])
        case "levels":
            return pd.MultiIndex.from_arrays(parts)
        case "index":
            return pd.Index(parts[0], name=parts[1], tupleize_cols=False)
        case "series":
            return pd.Series(parts[0], index=parts[1], name=parts[2])
        case "frame":
            frame = pd.DataFrame(parts[0], index=parts[1])
            frame.attrs.update(parts[2:])
            return frame
        case "dict":
            return dict(parts)
        case "tuple":
            return tuple(parts)
        case "list":
            return parts
    raise ValueError(f"it holds an unknown {kind}")


def _generator(state: dict[str, Any]) -> np.random.Generator:
    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    bits = kinds[state["bit_generator"]]()
    bits.state = state
    return np.random.Generator(bits)

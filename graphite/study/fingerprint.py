"""A digest of a computation's data, settings and code, under which its result can be cached."""

import ast
import inspect
import sys
from functools import cache
from hashlib import sha256
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator


class UnknownCode(Exception):
    """The code has no source file, as when it is defined in a notebook."""


def fingerprint(value: Any) -> str:
    return sha256(repr(_contents(value)).encode()).hexdigest()


def _contents(value: Any) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic():
            return value.item()
        case np.ndarray() if value.dtype != object:
            return value.shape, str(value.dtype), sha256(value.tobytes()).hexdigest()
        case np.ndarray():
            return _contents(value.tolist())
        case pd.Series():
            return _contents([value.to_numpy(), value.index.to_numpy()])
        case pd.DataFrame():
            return _contents([value.to_numpy(), value.index.to_numpy(), value.columns.to_numpy()])
        case dict():
            return {key: _contents(value[key]) for key in sorted(value)}
        case list() | tuple() | range():
            return [_contents(part) for part in value]
        case BaseEstimator():
            return _contents([type(value), value.get_params(deep=False)])
    if inspect.isclass(value) or inspect.isfunction(value):
        if value.__module__ == "__main__" or "<" in value.__qualname__:
            raise UnknownCode(value.__qualname__)
        return value.__qualname__, _code(value.__module__)
    raise TypeError(f"A task cannot hold a {type(value).__name__}: it has no fingerprint.")


@cache
def _code(module: str) -> list[tuple[str, str]]:
    """Digests of a module and of all that it imports at its top; versions stand for libraries."""
    found: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        root = name.partition(".")[0]
        if name in found or root in sys.stdlib_module_names:
            continue
        if root == "graphite" or not (versions := _versions(root)):
            found[name], imports = _source(name)
            pending += imports
        else:
            found[root] = versions
    return sorted(found.items())


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """The digest of a module without comments and docstrings, and the modules that it imports."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise UnknownCode(module)
    path = Path(spec.origin)
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            node.body = node.body[1:]
    digest = sha256(ast.unparse(tree).encode())
    if (weights := path.with_suffix(".safetensors")).exists():
        digest.update(weights.read_bytes())
    imports = [
        node.module for node in tree.body if isinstance(node, ast.ImportFrom) and node.module
    ]
    imports += [a.name for node in tree.body if isinstance(node, ast.Import) for a in node.names]
    return digest.hexdigest(), imports


@cache
def _versions(package: str) -> str:
    return " ".join(sorted({version(name) for name in _distributions().get(package, [])}))


_distributions = cache(packages_distributions)

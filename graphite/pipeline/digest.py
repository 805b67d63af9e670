"""A digest of a computation's data, settings and code, under which its result can be cached.

Code is read from the functions and classes in memory, never from their files, so the digest is
that of what will run: in a notebook, or after a file was edited. Comments, docstrings and line
numbers are no part of it. A library counts by its version, and a path by what it holds.
"""

import copyreg
import dis
import inspect
import site
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from hashlib import sha256
from importlib import import_module
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from itertools import islice
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator

# These shape results even where our code reaches them only through another library.
FOUNDATIONS = ("numpy", "pandas", "scipy", "sklearn", "numba")
DRAWS_ONLY = "graphite.plots"
MAX_FILES = 1_000


class Opaque(TypeError):
    """A value whose state cannot be read, so that a change in it would go unseen."""


class Digester:
    """Digests values. It reads each function or class once, so make a new one for each run."""

    def __init__(self) -> None:
        self._code: dict[Any, str] = {}

    def __call__(self, value: Any) -> str:
        return _hashed([_Reader(self._code).contents(value), *map(_version, FOUNDATIONS)])


class _Reader:
    """Turns a value, and all the code that it can reach, into nested lists of plain values."""

    def __init__(self, digests: dict[Any, str] | None = None) -> None:
        self.digests = digests
        self.numbers: dict[Any, int] = {}
        self.unread: list[Any] = []

    def contents(self, value: Any) -> Any:
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | complex() | str() | bytes():
                return value
            case np.ndarray() if value.dtype != object:
                return value.shape, str(value.dtype), sha256(value.tobytes()).hexdigest()
            case np.ndarray():
                return self.contents(value.tolist())
            case pd.Index():
                return self.contents([value.to_numpy(), list(value.names), str(value.dtype)])
            case pd.Series():
                return self.contents([value.to_numpy(), value.index, value.name, repr(value.dtype)])
            case pd.DataFrame():
                kinds = [repr(kind) for kind in value.dtypes.unique()]
                return self.contents([value.to_numpy(), value.index, value.columns, kinds])
            case dict() if type(value) is dict:
                return {"dict": [self.contents(item) for item in value.items()]}
            case list() | tuple() if type(value) in (list, tuple):
                return [self.contents(part) for part in value]
            case set() | frozenset():
                return {"set": sorted(repr(self.contents(part)) for part in value)}
            case Path():
                return _files(value)
            case CodeType():
                return self._instructions(value)
            case FunctionType() | type() | ModuleType():
                return self._named(value)
        return self.contents(_parts(value))

    def _named(self, code: Any) -> Any:
        module = code.__name__ if isinstance(code, ModuleType) else code.__module__
        if module and _is_library(module):
            name = getattr(code, "__qualname__", module)
            if "<" not in name:  # or it is a closure, which may hold code of ours
                return name, _version(module.partition(".")[0])
        if self.digests is not None:
            if code not in self.digests:
                self.digests[code] = _hashed([*_Reader().everything_behind(code)])
            return self.digests[code]
        if code not in self.numbers:
            self.numbers[code] = len(self.numbers)
            self.unread.append(code)
        return {"number": self.numbers[code]}

    def everything_behind(self, code: Any) -> Iterator[Any]:
        """Each piece of code that `code` can reach, once. They refer to each other by number."""
        yield self.contents(code)
        while self.unread:
            piece = self.unread.pop()
            yield self._function(piece) if isinstance(piece, FunctionType) else self._members(piece)

    def _members(self, owner: Any) -> Any:
        members = {k: v for k, v in sorted(vars(owner).items()) if _bears_on_results(k, v)}
        return self.contents([getattr(owner, "__bases__", None), members])

    def _function(self, function: FunctionType) -> Any:
        steps = list(_steps(function.__code__))
        names = dict.fromkeys(step.argval for step in steps if step.opcode in dis.hasname)
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = [function.__globals__[name] for name in sorted(read & function.__globals__.keys())]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        used += _imported(steps, function.__globals__.get("__package__"))
        reached = [part for value in used for part in _reached(value, list(names))]
        defaults = function.__defaults__, function.__kwdefaults__
        return self.contents([function.__code__, defaults, reached])

    def _instructions(self, code: CodeType) -> Any:
        # `dis` leaves the names of keyword arguments unread, so constants come from the code.
        steps = [
            (step.opname, self.contents(code.co_consts[step.arg or 0]))
            if step.opcode in dis.hasconst
            else (step.opname, self.contents(step.argval))
            for step in _disassembled(code)
        ]
        return steps, code.co_varnames, code.co_argcount, code.co_exceptiontable


def _parts(value: Any) -> Any:
    """What any other object is made of."""
    if isinstance(value, BaseEstimator):
        fitted = {name: part for name, part in vars(value).items() if name.endswith("_")}
        return [type(value), value.get_params(deep=False), fitted]
    if isinstance(value, stats.rv_continuous | stats.rv_discrete) and hasattr(stats, value.name):
        return type(value)  # scipy's own hold the global generator, which differs in each process
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return value.func
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if hasattr(value, "__wrapped__"):  # a static or class method, a cache, or numba's dispatcher
        return [value.__wrapped__, getattr(value, "targetoptions", None)]
    try:
        reduce = copyreg.dispatch_table.get(type(value))  # pickle looks here first, too
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception as error:
        raise Opaque(f"a {type(value).__name__}, whose state cannot be read") from error
    if isinstance(recipe, str):
        module = getattr(value, "__module__", None) or type(value).__module__
        return recipe, _version(module.partition(".")[0])
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _bears_on_results(name: str, member: Any) -> bool:
    """Of what Python adds to a class or a module, only the methods do."""
    if name in ("__annotate__", "__annotate_func__"):  # which compute annotations on demand
        return False
    is_added = name.startswith("__") or name == "_abc_impl"
    return not is_added or inspect.isfunction(getattr(member, "__func__", member))


@cache
def _disassembled(code: CodeType) -> tuple[dis.Instruction, ...]:
    """Most of a digest's time, and estimators share most of their code."""
    return tuple(dis.get_instructions(code))


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of a function, and of the comprehensions and functions inside it."""
    for step in _disassembled(code):
        yield step
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval)


def _imported(steps: list[dis.Instruction], package: str | None) -> Iterator[Any]:
    """What the import statements inside a function give it."""
    steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
    for level, wanted, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname != "IMPORT_NAME":
            continue
        name = resolve_name("." * level.argval + step.argval, package)
        if _is_library(name):
            yield _version(name.partition(".")[0])
        elif not name.startswith(DRAWS_ONLY):
            yield import_module(name)
            __import__(name, fromlist=wanted.argval)  # loads a module imported from its package


def _reached(value: Any, names: list[str]) -> Iterator[Any]:
    """A value itself or, for one of our packages, those of its members that the code names."""
    is_package = isinstance(value, ModuleType) and hasattr(value, "__path__")
    if not is_package or _is_library(value.__name__):
        yield value
        return
    for name in getattr(value, "__all__", dir(value)) if "getattr" in names else names:
        if not name.startswith("__") and f"{value.__name__}.{name}" != DRAWS_ONLY:
            member = getattr(value, name, None)
            if member is not None:
                yield from _reached(member, [other for other in names if other != name])


@cache
def _is_library(module: str) -> bool:
    root = module.partition(".")[0]
    if root in sys.stdlib_module_names:
        return True
    if root in ("graphite", "__main__"):
        return False
    found = sys.modules.get(root) or find_spec(root)
    places = [getattr(found, name, None) for name in ("__file__", "origin")]
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(Path(p).is_relative_to(folder) for p in places if p for folder in folders)


@cache
def _version(package: str) -> str:
    """Read once in a process, as the library itself is."""
    if package in sys.stdlib_module_names:
        return "{}.{}".format(*sys.version_info)
    return " ".join(sorted({version(name) for name in _distributions().get(package, [])}))


def _files(path: Path) -> list[tuple[str, str]]:
    files = sorted(islice(path.rglob("*"), MAX_FILES + 1)) if path.is_dir() else [path]
    if len(files) > MAX_FILES:
        raise Opaque(f"the folder {path}, which has too many files to watch")
    kept = [file for file in files if file.is_file() and "__pycache__" not in file.parts]
    return [(file.name, sha256(file.read_bytes()).hexdigest()) for file in kept]


def _hashed(contents: Any) -> str:
    return sha256(repr(contents).encode()).hexdigest()


_distributions = cache(packages_distributions)

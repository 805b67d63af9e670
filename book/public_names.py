"""The directive `public-names`, which documents what users call in the given folders of graphite/.

The names are those of `__all__`, so a new one joins the reference by itself.
"""

import inspect
from collections.abc import Iterator
from typing import Any, get_args

from docstrings import as_rst
from docutils import nodes
from sklearn.base import BaseEstimator
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.inspect import signature, stringify_signature

import graphite
from graphite.models.base import OutcomeModel


def public_names() -> dict[str, Any]:
    """What a user calls, and then the classes of ours that those calls return."""
    called = {
        f"{package.__name__}.{name}": getattr(package, name)
        for package in (graphite, graphite.datasets, graphite.files)
        for name in sorted(package.__all__, key=str.casefold)
        if not inspect.ismodule(getattr(package, name))
    }
    returned = {
        f"{kind.__module__}.{kind.__name__}": kind
        for thing in called.values()
        for kind in _returned(thing)
        if kind not in called.values()
    }
    return called | returned


def _returned(thing: Any) -> Iterator[type]:
    methods = [m for name, m in inspect.getmembers(thing, inspect.isfunction) if name[0] != "_"]
    for function in methods if inspect.isclass(thing) else [thing]:
        annotation = function.__annotations__.get("return")
        for kind in (annotation, *get_args(annotation)):
            if inspect.isclass(kind) and kind.__module__.startswith("graphite."):
                yield kind


def _members(kind: type) -> list[str]:
    """An estimator's methods, less those of every outcome model; or all that a result holds."""
    shared = OutcomeModel.__mro__ if issubclass(kind, OutcomeModel) else ()
    members: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("graphite.") and base not in shared:
            members |= inspect.get_annotations(base) | dict(vars(base))
    if issubclass(kind, BaseEstimator):
        members = {name: member for name, member in members.items() if inspect.isfunction(member)}
    return [name for name in members if not name.startswith("_")]


def _entry(name: str, thing: Any) -> str:
    if not inspect.isclass(thing):
        return f".. autofunction:: {name}"
    entry = f".. autoclass:: {name}"
    if issubclass(thing, BaseEstimator):  # autodoc would show the signature of `__new__`
        settings = signature(thing.__init__, bound_method=True)
        has_settings = thing.__init__ is not object.__init__
        entry += stringify_signature(settings, show_annotation=False) if has_settings else "()"
    if members := _members(thing):
        entry += f"\n   :members: {', '.join(members)}\n   :undoc-members:"
    return entry


class PublicNames(SphinxDirective):
    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        folders = self.arguments[0].split()
        chosen = {n: t for n, t in public_names().items() if t.__module__.split(".")[1] in folders}
        table = ".. autosummary::\n   :nosignatures:\n\n" + "\n".join(f"   ~{n}" for n in chosen)
        entries = [_entry(name, thing) for name, thing in chosen.items()]
        return self.parse_text_to_nodes("\n\n".join([table, *entries]))


def rewrite(app: Sphinx, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    is_field = "".join(lines).startswith("Alias for field number")  # Python's text for a record
    lines[:] = [] if is_field else [*as_rst("\n".join(lines)).splitlines(), ""]


def setup(app: Sphinx) -> None:
    app.add_directive("public-names", PublicNames)
    app.connect("autodoc-process-docstring", rewrite)

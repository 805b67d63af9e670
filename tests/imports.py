"""Which of our modules a piece of code imports, read from the source alone."""

import ast
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]


def source_of(module):
    base = ROOT.joinpath(*module.split("."))
    return next((p for p in [base / "__init__.py", base.with_suffix(".py")] if p.exists()), None)


@cache
def lazy_names(package):
    """The module behind each name in a package's stub."""
    stub = ROOT.joinpath(*package.split("."), "__init__.pyi")
    nodes = ast.parse(stub.read_bytes()).body if stub.exists() else []
    return {a.name: f"{package}.{node.module or a.name}" for node in nodes for a in node.names}


def home(package, name):
    module = lazy_names(package).get(name, f"{package}.{name}")
    return module if source_of(module) else package


def imported_by(code):
    """At the top or inside functions, and as `gi.name`."""
    found = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("graphite"):
            found |= {home(node.module, alias.name) for alias in node.names}
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "gi":
            found.add(home("graphite", node.attr))
        elif isinstance(node, ast.Call) and re.match(r"getattr\(graphite,", ast.unparse(node)):
            found |= {
                home("graphite", name) for name in lazy_names("graphite") if name[0].isupper()
            }
    return {module for module in found if module.partition(".")[0] == "graphite"}


@cache
def imports_of(module):
    found = imported_by(source_of(module).read_bytes())
    if module == "graphite.models.lookup":  # it refuses any estimator but an outcome model
        found = {other for other in found if room(other) in ("", "models")}
    return found


def room(module):
    return "".join(module.split(".")[1:2])


def rooms_used_by(code):
    """Every room that the code reaches. A result's `plot` method alone does not count."""
    seen, pending = set(), imported_by(code)
    while pending:
        seen.add(module := pending.pop())
        found = imports_of(module) | {module.rpartition(".")[0] or module}
        pending |= {m for m in found - seen if (room(module), room(m)) != ("evaluation", "plots")}
    if "graphite.models.networks.encoder" in seen:
        seen.add("graphite.pretrained")
    return set(map(room, seen)) - {""}

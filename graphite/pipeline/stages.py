"""What a long stage's notebook defines, for a lesson or a test to run at a small size."""

import ast
import json
import linecache
from pathlib import Path
from types import ModuleType


def read_code(notebook: Path) -> str:
    cells = json.loads(notebook.read_bytes())["cells"]
    return "\n\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def load_stage(notebook: Path) -> ModuleType:
    """The notebook's imports, functions, classes and CONSTANTS. The rest of it is not run."""
    code, name = read_code(notebook), f"<stage {notebook.stem}>"
    linecache.cache[name] = len(code), None, (code + "\n").splitlines(True), name
    tree = ast.parse(code)
    tree.body = list(filter(_is_definition, tree.body))
    stage = ModuleType("__main__")  # as in the notebook, so that workers are sent the code itself
    exec(compile(tree, name, "exec"), vars(stage))
    return stage


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]).isupper()
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)

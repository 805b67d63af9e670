"""Run a notebook with papermill, as a stage of the pipeline.

    python scripts/execute.py NOTEBOOK [STAGE] [--solutions]

A numbered notebook is rewritten with its outputs, and only if it ran through cleanly. A long stage
is run with its `stage` parameter set, and is left as it is.
"""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import Any

# jsonschema would spend two seconds on this optional grammar of links, which nbformat never uses.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

import nbformat
import papermill
from jupyter_client.kernelspec import get_kernel_spec
from nbformat import NotebookNode

from graphite.core.atomic import replacing

SOLUTION = re.compile(r"<summary>Solution</summary>.*?```python\n(.*?)```", re.DOTALL)
KERNEL_ENVIRONMENT = {
    "GRAPHITE_STATIC": "1",
    # Sums over several threads round differently, so a figure would depend on the number of cores.
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
}
# Searching the libraries' objects for garbage, as they load and at the exit, costs two seconds.
FEWER_COLLECTIONS = "import atexit, gc; gc.set_threshold(50_000); atexit.register(gc.freeze)"


def execute(path: Path, stage: str | None = None, solutions: bool = False, **options: Any) -> None:
    """`options` go to papermill."""
    notebook = nbformat.read(path, 4)
    n_cells = len(notebook.cells)
    if solutions:
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        notebook.cells += map(nbformat.v4.new_code_cell, SOLUTION.findall(prose))
    os.environ.update(KERNEL_ENVIRONMENT)
    executed = papermill.execute_notebook(
        notebook,
        None,
        {"stage": stage} if stage else None,
        resources={"metadata": {"path": path.parent}},  # the kernel's folder, but not ours
        progress_bar=False,
        extra_arguments=[
            "--IPKernelApp.log_level=ERROR",
            f"--IPKernelApp.exec_lines={FEWER_COLLECTIONS}",
        ],
        **options,
    )
    if stage is None:
        del executed.cells[n_cells:]
        tidy(executed)
        with replacing(path) as scratch:
            nbformat.write(executed, scratch)


def tidy(notebook: NotebookNode) -> None:
    """Drop times and widgets, so that an unchanged notebook is an unchanged file."""
    notebook.metadata = {key: notebook.metadata[key] for key in ["kernelspec", "language_info"]}
    # JupyterLab writes the kernel's own name into a notebook that it opens, and then saves it.
    kernel = notebook.metadata["kernelspec"]
    kernel["display_name"] = get_kernel_spec(kernel["name"]).display_name
    for cell in notebook.cells:
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_widget(output)]
            for output in cell.outputs:
                if output.get("name") == "stderr":
                    raise SystemExit(f"Cell {cell.execution_count} wrote a warning:\n{output.text}")


def is_widget(output: NotebookNode) -> bool:
    return "application/vnd.jupyter.widget-view+json" in output.get("data", {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("stage", nargs="?")
    parser.add_argument("--solutions", action="store_true", help="run the exercises' solutions too")
    arguments = parser.parse_args()
    progress = sys.stderr if arguments.stage else None  # a long stage's progress bar
    execute(**vars(arguments), stderr_file=progress)

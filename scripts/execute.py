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

import nbformat
import papermill
from jupyter_client.kernelspec import get_kernel_spec
from nbformat import NotebookNode

from graphite.core.atomic import replacing

SOLUTION = re.compile(r"<summary>Solution</summary>.*?```python\n(.*?)```", re.DOTALL)


def execute(path: Path, stage: str | None, solutions: bool) -> None:
    notebook = nbformat.read(path, 4)
    n_cells = len(notebook.cells)
    if solutions:
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        notebook.cells += map(nbformat.v4.new_code_cell, SOLUTION.findall(prose))
    os.environ["GRAPHITE_STATIC"] = "1"
    executed = papermill.execute_notebook(
        notebook,
        None,
        {"stage": stage} if stage else None,
        cwd=path.parent,
        progress_bar=False,
        stderr_file=sys.stderr if stage else None,  # a long stage's progress bar
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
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
    execute(**vars(parser.parse_args()))

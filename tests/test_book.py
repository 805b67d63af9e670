"""The book's checks can fail, and the pipeline leaves a notebook as JupyterLab would."""

import re
import shutil
from pathlib import Path

import nbformat
import pytest
from docstrings import as_rst
from docutils.core import publish_parts
from execute import tidy
from jupyter_client.kernelspec import get_kernel_spec
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from public_names import public_names

from book import broken_links, build

ROOT = Path(__file__).parents[1]
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
METADATA = {"kernelspec": KERNEL, "language_info": {"name": "python"}}


def build_with(prose, folder):
    """A book of one chapter, whose code would fail if it ran."""
    for name in ["book", "notebooks"]:
        (folder / name).mkdir(exist_ok=True)
    (folder / "README.md").write_text("# Home\n")
    (folder / "book" / "contents.md").write_text("```{toctree}\nnotebooks/one\n```\n")
    shutil.copy(ROOT / "params.yaml", folder)
    said = new_output("display_data", {"text/markdown": "**kept**"})
    cells = [new_markdown_cell(f"# One\n\n{prose}"), new_code_cell("1 / 0", outputs=[said])]
    nbformat.write(new_notebook(cells=cells, metadata=METADATA), folder / "notebooks" / "one.ipynb")
    build(folder, folder / "site")


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # Sphinx's, about its extensions
def test_a_book_shows_saved_outputs_and_is_not_replaced_by_a_faulty_one(tmp_path, capfd):
    build_with(r"$\tau$ is set in [a file](../params.yaml).", tmp_path)
    chapter = tmp_path / "site" / "notebooks" / "one.html"
    page = chapter.read_text("utf-8")
    assert "<strong>kept</strong>" in page and "<math" in page
    assert re.search(r'href="\.\./_downloads/\w+/params\.yaml"', page)

    with pytest.raises(SystemExit, match="Sphinx reports"):
        build_with(r"$\nonsense$ in [no file](../gone.yaml).", tmp_path)
    reported = capfd.readouterr().err
    assert "gone.yaml" in reported and r"\nonsense" in reported
    with pytest.raises(SystemExit, match="dead link to gone.csv"):
        build_with('<a href="gone.csv">no file</a>', tmp_path)
    assert chapter.read_text("utf-8") == page


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ('<a href="other%20page.html#here"></a><a href="#"></a>', None),
        ('<a href="https://example.org"></a><img src="data:image/png;base64,">', None),
        ('<a href="other%20page.html#there"></a>', "dead link"),
        ('<a href="../outside.txt"></a>', "dead link"),
        ('<img src="gone.png">', "dead link"),
        ('<script src="https://example.org/math.js"></script>', "needs the network"),
    ],
)
def test_links_anchors_and_loaded_files_are_checked(tmp_path, html, fault):
    site = tmp_path / "site"
    site.mkdir()
    (tmp_path / "outside.txt").touch()
    (site / "other page.html").write_text('<p id="here"></p>')
    (site / "index.html").write_text(html)
    assert [fault in found for found in broken_links(site)] == ([True] if fault else [])


def test_the_reference_has_a_page_for_every_public_name():
    pages = "".join(path.read_text("utf-8") for path in ROOT.glob("book/reference/*.md"))
    covered = " ".join(re.findall(r"public-names:: (.*)", pages)).split()
    names = public_names()
    assert {"graphite.GraphGP", "graphite.evaluation.rate.Rate"} <= names.keys()
    assert {thing.__module__.split(".")[1] for thing in names.values()} <= set(covered)


def test_a_docstring_keeps_its_signs_and_its_entries():
    text = "Sets rho_ to |x| *2*.\n\na, b_ : first,\n    continued:\n    - one\n    - two\nc: last."
    html = publish_parts(as_rst(text), writer="html5")["body"]
    assert "Sets rho_ to |x| *2*." in html and "first, continued:" in html
    assert (html.count("<dt>"), html.count("<li>")) == (2, 2)


def test_tidy_names_the_kernel_as_jupyterlab_does():
    notebook = new_notebook(metadata=METADATA)
    tidy(notebook)
    own_name = get_kernel_spec("python3").display_name
    assert notebook.metadata.kernelspec == KERNEL | {"display_name": own_name} != KERNEL


def test_saved_notebooks_open_unchanged_and_promise_no_slider():
    own_name = get_kernel_spec("python3").display_name
    for path in [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/stages/*.ipynb")]:
        notebook = nbformat.read(path, 4)
        assert notebook.metadata.kernelspec.display_name == own_name, path.name
        assert "version" in notebook.metadata.language_info, path.name
        prose = " ".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        sentences = [s for s in re.split(r"\.\s", prose) if "slider" in s]
        assert all("JupyterLab" in sentence for sentence in sentences), path.name

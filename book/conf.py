"""Sphinx's settings. The pages are the repository's own files, and README.md is the first."""

import sys
from pathlib import Path

from sphinx.application import Sphinx

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE), str(HERE.parent)]

project = "graphite"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "formulas", "public_names"]

root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "book/**",
    "docs/**",
    "notebooks/**",
    "graphite/datasets/bundled/README.md",
]
exclude_patterns = ["book/contents.md", "**/.ipynb_checkpoints", "**/output"]

nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # what `say` shows has tables and formulas
nb_merge_streams = True
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
smartquotes = False  # "rmst" and --solutions are to be typed as they stand

default_role = "code"
autosummary_generate = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"

html_theme = "sphinx_book_theme"
html_title = "graphite: who benefits from which treatment?"
html_math_renderer = "mathml"
html_static_path = ["static"]
html_css_files = ["book.css"]
html_copy_source = html_use_index = html_domain_indices = False
html_show_search_summary = False  # a browser cannot fetch one from a folder
html_context = {"default_mode": "light"}  # as the figures are
html_theme_options = {
    "footer_content_items": [],
    "home_page_in_toc": True,
    "navbar_persistent": [],  # or a second, hidden menu button takes the clicks on a phone
    "use_download_button": False,
    "use_fullscreen_button": False,
}


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    if name == root_doc:
        source[0] += "\n" + Path(app.srcdir, "book", "contents.md").read_text("utf-8")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)

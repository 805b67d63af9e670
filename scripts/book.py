"""Build the course and the docs as a static site in build/book/, which needs no network to read."""

import re
import shutil
from html import escape
from pathlib import Path
from typing import Any

import nbformat
from jinja2 import Template
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "build" / "book"


def coloured(code: str, language: str = "python", attributes: str = "") -> str:
    return (
        highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)) if language == "python" else ""
    )


def mathml(latex: str, options: dict[str, Any]) -> str:
    return convert(latex, display="block" if options["display_mode"] else "inline")


MARKDOWN = MarkdownIt("commonmark", {"highlight": coloured}).enable("table").use(anchors_plugin)
MARKDOWN.use(dollarmath_plugin, renderer=mathml, double_inline=True)


def output_html(output: Any) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "image/png" in data:
        return f'<img alt="figure" src="data:image/png;base64,{data["image/png"]}">'
    if "text/markdown" in data:
        return MARKDOWN.render(data["text/markdown"])
    return data.get("text/html") or f"<pre>{escape(data['text/plain'])}</pre>"


def cell_html(cell: Any) -> str:
    if cell.cell_type == "markdown":
        return MARKDOWN.render(cell.source)
    outputs = "".join(f'<div class="output">{output_html(output)}</div>' for output in cell.outputs)
    return f"<pre><code>{coloured(cell.source)}</code></pre>{outputs}"


def page_html(path: Path) -> str:
    if path.suffix == ".md":
        body = MARKDOWN.render(path.read_text("utf-8"))
    else:
        body = "".join(map(cell_html, nbformat.read(path, 4).cells))
    return re.sub(r'(href="[^":#]+)\.(?:md|ipynb)\b', r"\1.html", body)


def main() -> None:
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.copytree(ROOT / "figures", SITE / "figures")
    sources = [
        ROOT / "README.md",
        ROOT / "CHANGELOG.md",
        *sorted(ROOT.glob("notebooks/*.ipynb")),
        *sorted(ROOT.glob("docs/*.md")),
    ]
    pages = {path.relative_to(ROOT).with_suffix(".html"): page_html(path) for path in sources}
    titles = {page: re.findall(r"<h1.*?>(.*?)[:<]", body)[0] for page, body in pages.items()}
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))
    colours = HtmlFormatter().get_style_defs("code")
    for page, body in pages.items():
        up = "../" * (len(page.parts) - 1)
        (SITE / page).parent.mkdir(exist_ok=True)
        html = template.render(page=page, titles=titles, body=body, up=up, colours=colours)
        (SITE / page).write_text(html, "utf-8")
    shutil.copy(SITE / "README.html", SITE / "index.html")
    print("Open build/book/index.html")


if __name__ == "__main__":
    main()

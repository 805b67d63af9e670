"""Build the course and the docs as a static site in build/book/, with Sphinx and book/conf.py.

No notebook is run, and neither the build nor a reader needs a network. A dead link is a failure.
"""

import shutil
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

from sphinx.cmd.build import build_main

ROOT = Path(__file__).resolve().parents[1]


class ParsedPage(HTMLParser):
    """A page's anchors, the links that a reader may follow, and the files that it loads."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors: set[str] = {""}
        self.links: set[str] = set()
        self.loads: set[str] = set()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if name == "id":
                self.anchors.add(value or "")
            elif name in ("href", "src"):
                (self.links if tag == "a" else self.loads).add(value or "")


def broken_links(site: Path) -> Iterator[str]:
    """Sphinx checks Markdown's links. This also sees those in HTML, in outputs and in the theme."""
    site = site.resolve()
    paths = [path for path in sorted(site.rglob("*.html")) if "_static" not in path.parts]
    pages = {path: ParsedPage(path) for path in paths}
    for path, page in pages.items():
        for link in sorted(page.links | page.loads):
            url = urlsplit(link)
            if url.scheme or url.netloc:
                if link in page.loads and url.scheme != "data":
                    yield f"{path.relative_to(site)} needs the network for {link}"
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            has_anchor = target not in pages or unquote(url.fragment) in pages[target].anchors
            if not (target.is_file() and target.is_relative_to(site) and has_anchor):
                yield f"{path.relative_to(site)} has a dead link to {link}"


def build(source: Path, site: Path, *options: str) -> None:
    """The site is replaced only by one without a fault."""
    with TemporaryDirectory() as scratch:
        draft = Path(scratch) / "html"
        sphinx = ["--quiet", "--fail-on-warning", *options]
        folders = ["--conf-dir", ROOT / "book", "--doctree-dir", Path(scratch) / "doctrees"]
        if build_main([*sphinx, *map(str, [*folders, source, draft])]):
            raise SystemExit("The book was not built. Mend what Sphinx reports above.")
        shutil.copy(draft / "README.html", draft / "index.html")
        if broken := list(broken_links(draft)):
            raise SystemExit("\n".join([*broken, "The book was not built."]))
        shutil.rmtree(site, ignore_errors=True)
        shutil.copytree(draft, site)


if __name__ == "__main__":
    build(ROOT, ROOT / "build" / "book")
    print("Open build/book/index.html")

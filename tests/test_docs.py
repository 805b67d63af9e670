"""Every Python example of the README and the docs runs, and every link leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run_and_show_something(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks" / "examples").symlink_to(ROOT / "notebooks" / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples(page)), {"__name__": "__main__"})
    assert capsys.readouterr().out


def test_links_lead_to_files():
    broken = [
        (page.name, target)
        for page in [*PAGES, *ROOT.glob("notebooks/*.ipynb")]
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken

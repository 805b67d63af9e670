import gc
import os
from pathlib import Path

import execute  # noqa: F401  for the two seconds that it takes off importing nbformat
import matplotlib
import pytest
from hypothesis import settings

from graphite.files import read_table
from graphite.pipeline.stages import load_stage

gc.set_threshold(50_000)
matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # or each full collection searches all the libraries' objects


@pytest.fixture
def downloads():
    if not os.environ.get("GRAPHITE_DATA"):
        pytest.skip("needs the downloaded data: set GRAPHITE_DATA to its folder")


@pytest.fixture
def read(tmp_path):
    def from_content(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return from_content


@pytest.fixture
def no_pictures(request, monkeypatch):
    """Drawing takes longer than a small analysis, so only the tests of pages draw."""
    for kind in [] if "page" in request.node.name else ["screens", "trials"]:
        monkeypatch.setattr(f"graphite.analysis.{kind}.sections.picture", lambda text, *_: text)


@pytest.fixture(scope="session")
def stage():
    """Gives what a long stage's notebook defines."""
    return lambda name: load_stage(Path(__file__).parents[1] / f"notebooks/stages/{name}.ipynb")


@pytest.fixture(autouse=True)
def private_task_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHITE_CACHE", str(tmp_path / "task-cache"))

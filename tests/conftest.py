import os

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def downloads():
    if not os.environ.get("GRAPHITE_DATA"):
        pytest.skip("needs the downloaded data: set GRAPHITE_DATA to its folder")


@pytest.fixture(autouse=True)
def private_trial_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHITE_CACHE", str(tmp_path / "trial-cache"))

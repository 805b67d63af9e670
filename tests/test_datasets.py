from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pandas as pd
import pytest

from graphite.datasets import downloads as source
from graphite.datasets import load_screen, load_social_pressure, selection_steps, simulate_mailing


def size(outcomes):
    return *outcomes.shape, outcomes.count().sum()


def assert_consistent(screen):
    assert screen.covariates.index.equals(screen.outcomes.index)
    assert screen.smiles.index.equals(screen.outcomes.columns)
    assert np.diag(screen.covariates) == pytest.approx(1)


def test_bundled_screen():
    screen = load_screen("gdsc17")
    assert size(screen.outcomes) == (914, 119, 105_628) and len(screen.pairs()) == 105_628
    assert_consistent(screen)
    # SN-38 (1494) kills at nanomolar doses, so it must score far above the typical drug.
    assert screen.outcomes["1494"].mean() > screen.outcomes.mean().median() + 5


@pytest.mark.parametrize(
    ("name", "counts"), [("ccle", (491, 24, 11_360)), ("gdsc", (903, 105, 92_586))]
)
def test_downloaded_screens(downloads, name, counts):
    screen = load_screen(name)
    assert size(screen.outcomes) == counts
    assert_consistent(screen)


def test_the_rules_give_the_papers_table_1(downloads):
    assert size(selection_steps("gdsc")["well measured"]) == (925, 117, 105_694)
    assert load_screen("ccle").outcomes.drop(columns="Irinotecan").count().sum() == 11_054


def test_an_unknown_screen_names_the_known_ones():
    with pytest.raises(ValueError, match="ccle, gdsc or gdsc17"):
        load_screen("cclf")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder of a local server from which a.csv, holding b"right", is to be fetched."""
    (folder := tmp_path / "served").mkdir()
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    entry = {
        "sha256": sha256(b"right").hexdigest(),
        "url": f"http://127.0.0.1:{server.server_port}/a.csv",
    }
    monkeypatch.setattr(source, "SOURCES", pd.DataFrame([entry], ["a.csv"]))
    monkeypatch.setenv("GRAPHITE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def test_a_file_is_fetched_once_and_again_if_it_was_damaged(served):
    (served / "a.csv").write_bytes(b"right")
    source.fetch("a.csv").write_bytes(b"rig")
    assert source.fetch("a.csv").read_bytes() == b"right"
    (served / "a.csv").unlink()
    assert source.fetch("a.csv").read_bytes() == b"right"


@pytest.mark.parametrize("content", [None, b"wrong"])
def test_a_failed_download_says_what_to_do_and_leaves_nothing(served, tmp_path, content):
    if content:
        (served / "a.csv").write_bytes(content)
    with pytest.raises(source.DownloadError, match="a.csv.*http://127.0.0.1.*GRAPHITE_DATA"):
        source.fetch("a.csv")
    assert not list((tmp_path / "data").glob("*"))


def test_the_social_pressure_study_has_its_published_turnout(downloads):
    study = load_social_pressure()
    assert study.covariates.shape == (344_084, 9)
    turnout = 100 * study.voted.groupby(study.arm).mean()
    assert turnout.round(2).tolist() == [29.66, 31.45, 32.24, 34.52, 37.79]
    assert (study.arm.groupby(study.household).nunique() == 1).all()


def test_the_simulated_mailing_follows_its_stated_truth():
    study = simulate_mailing(200_000, random_state=1000)
    assert (study.arm.groupby(study.household).nunique() == 1).all()
    assert study.arm.value_counts(normalize=True).to_dict() == pytest.approx(
        study.chances, abs=0.01
    )
    for arm, truth in study.turnout.items():
        got = study.arm == arm
        line = np.polyfit(truth[got], study.voted[got], 1)
        assert line == pytest.approx([1, 0], abs=0.1)

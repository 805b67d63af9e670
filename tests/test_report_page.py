"""The page that analyses share: its numbers, its safety, and its files."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphite.analysis.page import MOST_ROWS, Page, Section, describe_input, picture, strong
from graphite.analysis.reports import Report
from graphite.analysis.wording import as_text, in_words, interval, number, p_value, percent
from graphite.plots.toc import plot_intervals

MARKUP = '<b onclick="x()">{{ 7 * 7 }} & $a$</b>'


@dataclass(frozen=True, repr=False, eq=False)
class Small(Report):
    average: pd.DataFrame
    patients: pd.DataFrame


def small(benefit=1.0, text="arm", blocks=()):
    average = pd.DataFrame({text: [text]}, pd.Index([text], name=f"{text}s"))
    sections = [Section(text, [text, strong(text) + text, [text], average, *blocks])]
    page = Page(text, [strong(text, text)], sections, {text: text}, {"rules": {text: [text]}})
    return Small(page, average, pd.DataFrame({"id": ["P-0017"], "benefit": [benefit]}))


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def test_numbers_read_as_people_write_them():
    values = [3650.0, 1234567.8, 12.345, -0.5, 1.234e-6, 0, 100, np.nan]
    expected = ["3,650", "1,234,568", "12.3", "−0.5", "0.00000123", "0", "100", "–"]
    assert [number(value) for value in values] == expected
    assert interval(12.345, 8.123, 16.567) == ("12.3", "8.1 to 16.6")
    assert interval(-0.001, -250.4, 250.4) == ("0", "−250 to 250")
    assert [p_value(p) for p in (1e-9, 0.0496, 0.5)] == ["p < 0.001", "p = 0.050", "p = 0.50"]
    assert [percent(s) for s in (0, 0.001, 0.25, 0.999)] == ["0%", "under 1%", "25%", "over 99%"]
    assert as_text(pd.Series([1.5, 22.25, np.nan, 3])) == ["1.50", "22.25", "–", "3.00"]
    assert [in_words("abc"[:n]) for n in (1, 2, 3)] == ["a", "a and b", "a, b and c"]


@given(st.floats(1e-12, 1e15), st.sampled_from([-1, 1]))
def test_a_written_number_keeps_three_digits_and_has_no_exponent(size, sign):
    text = number(sign * size)
    assert "e" not in text
    assert float(text.replace(",", "").replace("−", "-")) == pytest.approx(sign * size, 0.0051, 0)


def test_users_text_stays_text_everywhere():
    plain, marked = (Parsed(small(text=text).page.html()) for text in ("QQ", MARKUP))
    assert marked.tags == plain.tags
    assert marked.text == plain.text.replace("QQ", MARKUP)
    assert small(text=MARKUP).verdict == f"{MARKUP} {MARKUP}"


def test_the_page_is_one_file_and_the_patients_lie_beside_it(tmp_path):
    table = pd.DataFrame({"estimate": [1], "ci_low": [0], "ci_high": [2]})
    before = dict(plt.rcParams), plt.get_fignums()
    figure = picture(MARKUP, plot_intervals, table, "Benefit")
    assert (dict(plt.rcParams), plt.get_fignums()) == before
    html = small(blocks=[figure]).save(tmp_path / "new" / "trial.html").read_text("utf-8")
    assert html.count("src=") == html.count('src="data:image/png;base64,iVBOR') == 1
    assert not any(word in html for word in ("href", "<script", "<b ", "P-0017"))
    assert "P-0017" in (tmp_path / "new" / "trial_patients.csv").read_text()


def test_the_page_names_no_folder_and_lists_no_value_per_row(tmp_path):
    (tmp_path / "in.csv").write_bytes(b"abc")
    inputs = {"table": describe_input(tmp_path / "in.csv")}
    long = Section("Long", [pd.DataFrame({"x": np.arange(2000)})])
    html = Page("", [], [long], inputs, {"weights": np.full(3, 0.123), "cache": tmp_path}).html()
    assert "in.csv (SHA-256 ba7816bf8f01" in html  # the standard's test vector
    assert f"first {MOST_ROWS} of 2,000 rows" in html and html.count("<tr>") == MOST_ROWS + 1
    assert str(tmp_path) not in html and "0.123" not in html


def test_a_second_analysis_gets_another_name_and_a_rerun_does_not(tmp_path):
    path = tmp_path / "trial.html"
    assert small(1.0).save(path) == path
    (tmp_path / "trial_average.csv").write_text("with my notes")
    first = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert small(2.0).save(path).name == "trial-2.html"  # Only a patient's value differs.
    assert [small(b).save(path).name for b in (1.0, 2.0)] == ["trial.html", "trial-2.html"]
    assert all(file.read_bytes() == content for file, content in first.items())
    assert len(list(tmp_path.iterdir())) == 6


def test_an_input_with_a_tables_name_is_kept(tmp_path):
    (tmp_path / "trial_patients.csv").write_text("my only copy")
    assert small().save(tmp_path / "trial.html").name == "trial-2.html"
    assert (tmp_path / "trial_patients.csv").read_text() == "my only copy"


def test_runs_at_once_each_keep_their_own_tables(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda b: small(b).save(tmp_path / "t.html"), range(4)))
    saved = [pd.read_csv(tmp_path / f"{page.stem}_patients.csv")["benefit"][0] for page in pages]
    assert saved == [0, 1, 2, 3]


def test_a_save_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(ValueError, match="control characters"):
        small(text="\x07").save(tmp_path / "trial.html", "xlsx")
    with pytest.raises(ValueError, match="HTML file"):
        small().save(tmp_path / "trial.csv")
    assert not list(tmp_path.iterdir())

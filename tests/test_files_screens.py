import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from graphite.files import read_screen, read_table, write_table

EXAMPLES = Path(__file__).parents[1] / "notebooks" / "examples"
FILES = {
    "outcomes": "unit,drug,outcome\n007,=1+1,1.5\n007,NA,2\nNA,=1+1,-3\n7,NA,4\n",
    "covariates": "unit,age,site\n7,50,a\n007,60,b\nNA,70,a\nnew,80,b\n",
    "smiles": "drug,smiles\n=1+1,C1CCCCC1\nNA,c1ccccc1\n<b>,CCO\n",
}
WIDE = "unit,=1+1,NA\n007,1.5,2\nNA,-3,\n7,NA,4\n"
EXPECTED = pd.DataFrame(
    [[np.nan, 4, np.nan], [1.5, 2, np.nan], [-3, np.nan, np.nan], [np.nan] * 3],
    pd.Index(["7", "007", "NA", "new"], name="unit"),
    pd.Index(["=1+1", "NA", "<b>"], name="drug"),
)


@pytest.fixture
def read(tmp_path):
    def from_content(**given):
        paths = {name: tmp_path / f"{name}.csv" for name in FILES}
        for name, path in paths.items():
            path.write_bytes(given.pop(name, FILES[name]).encode())
        return read_screen(**paths, **given)

    return from_content


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"outcomes": WIDE},
        {"outcomes": WIDE.removeprefix("unit")},
        {"outcomes": "N,Outcome,DRUG,Unit\n1,1.5,=1+1,007\n2,2,na,007\n?,-3,=1+1, na\n3,4,NA,7\n"},
        {"outcomes": FILES["outcomes"].replace("drug,outcome", "drug,IC50"), "outcome": "ic50"},
        {"outcomes": FILES["outcomes"].replace(",4", ",3\n7,NA,5"), "average_repeats": True},
        {"outcomes": "unit,=1+1,NA,note\n007,1.5,2,1\nNA,-3,,2\n7,,4,?\n", "ignore": "note"},
        {"smiles": "Plate\nList,A\n" + FILES["smiles"], "by_file": {"smiles": {"header_row": 3}}},
    ],
)
def test_layouts_give_one_screen_with_new_units_and_candidates(read, given):
    screen = read(**given)
    assert_frame_equal(screen.outcomes, EXPECTED)
    assert screen.covariates["age"].to_dict() == {"7": 50, "007": 60, "NA": 70, "new": 80}
    assert screen.smiles.to_dict() == {"=1+1": "C1CCCCC1", "NA": "c1ccccc1", "<b>": "CCO"}


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "parquet"])
def test_formats_give_one_screen(read, tmp_path, suffix):
    read()
    labels = {"outcomes": [0, 1], "covariates": 0, "smiles": [0, 1]}
    tables = [read_table(tmp_path / f"{name}.csv", text=labels[name]) for name in FILES]
    paths = [write_table(table, tmp_path / f"{i}.{suffix}") for i, table in enumerate(tables)]
    assert_frame_equal(read_screen(*paths).outcomes, EXPECTED)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("outcomes", "\n7,", "\n8,", "1 of its 3 units are not in covariates.csv: '8'"),
        ("outcomes", "\n7,NA", "\n7,x", "drugs are not in smiles.csv: 'x'"),
        ("outcomes", "\n7,", "\n007,", "'007' and 'NA' in row 3, 5.*average_repeats"),
        ("outcomes", "\n7,", "\n,", "'unit' is blank in row 5"),
        ("outcomes", ",4", ",", "row 5 .nan"),
        ("outcomes", ",4", ",inf", "row 5 .inf"),
        ("outcomes", "outcome", "y", "no column 'outcome'.*outcome="),
        ("outcomes", "drug", "compound", "'compound'.*drug="),
        ("covariates", "new", "7", "repeats ids: '7' .row"),
        ("smiles", "<b>", "NA", "repeats ids: 'NA'"),
        ("smiles", "CCO", "aspirin", "row <b>: 'aspirin'"),
        ("smiles", "smiles", "formula", "structure="),
    ],
)
def test_files_that_do_not_match_up(read, name, old, new, message):
    with pytest.raises(ValueError, match=f"(?s)^{name}.csv: .*{message}"):
        read(**{name: FILES[name].replace(old, new)})


def test_a_blank_structure_or_covariate_is_kept(read):
    screen = read(
        smiles=FILES["smiles"].replace("CCO", ""), covariates=FILES["covariates"].replace("80", "")
    )
    assert screen.smiles["<b>"] == "name:<b>" and np.isnan(screen.covariates.loc["new", "age"])


def test_an_id_that_could_be_either_of_two_is_not_guessed(read):
    with pytest.raises(ValueError, match="not in covariates.csv: 'nA'"):
        read(covariates=FILES["covariates"] + "na,1,a\n", outcomes=WIDE.replace("\nNA", "\nnA"))


def test_ignored_columns_must_exist(read):
    assert read(ignore="Site").covariates.columns.tolist() == ["age"]
    with pytest.raises(ValueError, match="neither table: sit"):
        read(ignore="sit")


def test_padded_numbers_are_not_taken_for_labels_unasked(read):
    covariates = "unit,week\n7,01\n007,02\nNA,03\n" + "".join(f"u{i},{i}\n" for i in range(10, 30))
    with pytest.raises(ValueError, match="week holds numbers as text.*text="):
        read(covariates=covariates)
    screen = read(covariates=covariates, by_file={"covariates": {"text": "week"}})
    assert screen.covariates["week"].dtype == "category"


def test_the_examples_are_what_their_script_cuts_from_the_bundled_screen():
    for name, table in runpy.run_path(EXAMPLES / "make_screen.py")["example_tables"]().items():
        stored = read_table(EXAMPLES / f"screen_{name}.csv", text=0)
        assert_frame_equal(stored, table.reset_index(drop=True), atol=0.011)

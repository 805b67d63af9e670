import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from graphite.core.covariates import as_matrix, learn_schema
from graphite.files import read_screen, read_table, write_table
from graphite.files.names import loose
from graphite.files.screens.ids import spellings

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
        ("outcomes", ",4", ",", "blank in row 5.*drop_missing"),
        ("outcomes", ",4", ",inf", "row 5 .inf"),
        ("outcomes", "outcome", "y", "no column 'outcome'.*outcome="),
        ("outcomes", "drug", "compound", "'compound'.*drug="),
        ("covariates", "new", "7", "repeats ids: '7' .row"),
        ("smiles", "<b>", "=1+1", "repeats ids: '=1.1'"),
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


def test_ids_may_differ_in_punctuation_and_each_file_may_name_its_own_column(read):
    screen = read(
        outcomes="line,drug,outcome\nMCF-7,(+)-JQ1,1\n22Rv1,PLX 4720,2\n",
        covariates="age,name\n50,22RV1\n60,MCF7\n",
        smiles="smiles,code\nCCO,(-)-JQ1\nCCN,(+)JQ-1\nCCC,PLX-4720\n",
        unit="line",
        by_file={"covariates": {"unit": "name"}},
    )
    assert screen.outcomes.stack().dropna().to_dict() == {
        ("22RV1", "PLX-4720"): 2,
        ("MCF7", "(+)JQ-1"): 1,
    }


@pytest.mark.parametrize(
    ("ids", "known"),
    [
        (["T-T", "TT"], ["TT"]),
        (["KM H-2"], ["KM-H2", "KMH-2"]),
        (["P1-1"], ["P11"]),
        (["+"], ["-"]),
    ],
)
def test_a_doubtful_spelling_is_no_match(ids, known):
    assert pd.isna(spellings(ids, known)[ids[0]])


@given(st.sets(st.text("aB1-_ .", min_size=1, max_size=4), min_size=1), st.data())
def test_an_exact_id_is_itself_and_two_names_never_become_one(known, data):
    ids = data.draw(st.sets(st.text("Ab1-_ .", min_size=1, max_size=4) | st.sampled_from([*known])))
    found = spellings(ids, known).dropna()
    assert all(found[name] == name for name in ids & known) and set(found) <= known
    assert all(len(set(map(loose, names))) == 1 for names in found.groupby(found).groups.values())


def test_what_does_not_match_is_left_out_only_on_request(read):
    outcomes = FILES["outcomes"] + "8,NA,5\n7,x,6\n"
    with pytest.raises(ValueError, match="'8'.*drop_unmatched=True"):
        read(outcomes=outcomes)
    assert_frame_equal(read(outcomes=outcomes, drop_unmatched=True).outcomes, EXPECTED)
    screen = read(outcomes=outcomes, drop_unmatched=True, by_name=True)
    assert (screen.smiles["x"], screen.outcomes.loc["7", "x"]) == ("name:x", 6)


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        (
            {"outcomes": "id,007,NA,7\n=1+1,1.5,-3,\nNA,2,,4\n"},
            {"outcomes": {"transpose": True}},
        ),
        (
            {"covariates": "gene,7,007,NA,new\nTP53,1,2,3,4\n"},
            {"covariates": {"transpose": True}},
        ),
        (
            {"smiles": "n,name,smiles\n1,=1+1,C1CCCCC1\n2,NA,c1ccccc1\n3,<b>,CCO\n"},
            {"smiles": {"drug": "name"}},
        ),
    ],
)
def test_the_error_gives_the_very_option_that_is_needed(read, given, remedy):
    with pytest.raises(ValueError, match=re.escape(f"by_file={remedy!r}")):
        read(**given, drop_unmatched=True)
    assert_frame_equal(read(**given, by_file=remedy).outcomes, EXPECTED)


def test_na_is_no_id_where_several_rows_have_it(read):
    covariates = FILES["covariates"] + "N/A,1,a\nN/A,2,a\n"
    with pytest.raises(ValueError, match="blank in row 6, 7.*drop_missing"):
        read(covariates=covariates)
    assert_frame_equal(read(covariates=covariates, drop_missing=True).outcomes, EXPECTED)


def test_dates_are_days_or_refused(read):
    covariates = "unit,seen\n7,2024-01-02\n007,2024-01-04\nNA,2024-02-01\n"
    X = read(covariates=covariates).covariates
    assert np.diff(as_matrix(X, learn_schema(X), False).ravel()).tolist() == [2, 28]
    with pytest.raises(ValueError, match="'seen' holds dates such as '1/02/2024'"):
        read(covariates=re.sub(r"2024-0(.)-(..)", r"\1/\2/2024", covariates))


def test_blanks_are_left_out_on_request(read):
    outcomes = FILES["outcomes"] + "7,=1+1,\n,NA,1\n"
    assert_frame_equal(read(outcomes=outcomes, drop_missing=True).outcomes, EXPECTED)


@pytest.mark.parametrize("dose", ["dose", "Conc (uM)", "uM", "time_h"])
def test_doses_are_not_averaged_as_repeats(read, dose):
    outcomes = f"unit,drug,outcome,{dose},EC50 (uM)\n7,NA,1,0.1,1\n7,NA,3,10,2\n7,NA,5,10,3\n"
    with pytest.raises(ValueError, match=re.escape(f"where={ {dose: 0.1}!r}")):
        read(outcomes=outcomes, average_repeats=True)
    for more, mean in [({"where": {dose: 10}}, 4), ({"ignore": dose}, 3)]:
        assert read(outcomes=outcomes, average_repeats=True, **more).outcomes.loc["7", "NA"] == mean


def test_bounds_in_a_file_reach_the_screen(read):
    long = read(outcomes=FILES["outcomes"] + "7,NA,>10\n7,=1+1,<0.5\n", average_repeats=True)
    assert long.outcomes.loc["7"].tolist()[:2] == ["<0.5", ">7.0"]
    wide = read(outcomes=WIDE.replace(",4", ",> 10"))
    assert wide.outcomes["NA"].dropna().tolist() == [">10.0", 2]


def test_only_the_chosen_covariates_are_judged(read):
    covariates = "unit,age,sex\n7,50,f\n007,60,F\nNA,70,m\n"
    with pytest.raises(ValueError, match="'sex' has labels"):
        read(covariates=covariates)
    assert list(read(covariates=covariates, features=["Age"]).covariates) == ["age"]


def test_tables_in_memory_and_molecule_files(read, tmp_path):
    screen = read()
    again = read_screen(screen.outcomes, screen.covariates, screen.smiles)
    assert_frame_equal(again.outcomes, EXPECTED)
    assert_frame_equal(again.covariates, screen.covariates)
    (tmp_path / "drugs.smi").write_text("C1CCCCC1 =1+1\nc1ccccc1 NA\nCCO <b>\n")
    long = screen.pairs().rename(columns={"drug": "compound"})
    again = read_screen(long, screen.covariates, tmp_path / "drugs.smi", drug="compound")
    assert_frame_equal(again.outcomes, EXPECTED)
    assert read_screen(screen.pairs(), screen.covariates).smiles["NA"] == "name:NA"


def test_saved_row_numbers_and_means_are_neither_drugs_nor_covariates(tmp_path):
    outcomes = pd.DataFrame({"unit": list("uvw"), "a": [1.5, 2, 3], "b": [3, 1, 2]})
    outcomes.to_csv(tmp_path / "outcomes.csv")
    outcomes[["unit"]].assign(age=[30, 50, 40]).to_csv(tmp_path / "units.csv")
    for units in (tmp_path / "units.csv", pd.read_csv(tmp_path / "units.csv")):
        screen = read_screen(tmp_path / "outcomes.csv", units)
        assert list(screen.outcomes) == ["a", "b"] and list(screen.covariates) == ["age"]
    with pytest.raises(ValueError, match="'Mean' looks like no drug"):
        read_screen(outcomes.assign(Mean=2.0), units)


def test_tables_are_not_paired_by_their_saved_row_numbers(tmp_path):
    outcomes = pd.DataFrame(
        {"patient": list("uvwx"), "drug": list("abab"), "outcome": [1, 2, 3, 4]}
    )
    units = pd.DataFrame({"patient": list("xwvu"), "age": [40, 30, 20, 10]})
    files = tmp_path / "outcomes.csv", tmp_path / "units.csv"
    outcomes.to_csv(files[0])
    units.to_csv(files[1])
    with pytest.raises(ValueError, match="unit='patient'"):
        read_screen(*files)
    screen = read_screen(*files, unit="patient")
    assert (10 * screen.outcomes.sum(axis=1) == screen.covariates["age"]).all()

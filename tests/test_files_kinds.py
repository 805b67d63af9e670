"""Files as publishers save them: other formats, odd columns, bounds, and matrices on their side."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from rdkit import Chem

from graphite.core.inputs import bounded_numbers
from graphite.files import columns, delimited, limits, read_table, write_table

FIXTURES = Path(__file__).parent / "fixtures"
TRIAL = pd.DataFrame({"id": ["007", "NA", "x"], "arm": ["a", None, "b"], "y": [0.0, np.nan, -1.5]})
WRITERS = {
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "tsv.gz": lambda table, path: table.to_csv(path, sep="\t", index=False),
    "dta": lambda table, path: table.fillna({"arm": ""}).to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
    "zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "xpt": pyreadstat.write_xport,
    "rds": lambda table, path: rdata.write_rds(path, for_r(table)),
    "RData": lambda table, path: rdata.write_rda(path, {"trial": for_r(table), "n": 3}),
}


def for_r(table):
    return (
        table.astype(object)
        .astype({"y": float})
        .replace({"arm": {np.nan: None}})
        .set_axis(pd.RangeIndex(1, 4))
    )


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_table_and_a_damaged_one_an_error(tmp_path, suffix):
    path = tmp_path / f"trial.{suffix}"
    WRITERS[suffix](TRIAL, path)
    assert_frame_equal(read_table(path), TRIAL)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(ValueError, match=f"trial.{suffix}: .*damaged"):
        read_table(path)


def test_labelled_codes_are_their_labels_unless_only_some_have_one(tmp_path):
    table = pd.DataFrame({"arm": [2.0, 1, 9], "age": [50.0, 99, 60]})
    labels = {"arm": {1: "usual", 2: "new"}, "age": {99: "99 or more"}}
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_value_labels=labels)
    found = read_table(tmp_path / "t.sav", missing=9)
    assert found["arm"].cat.categories.tolist() == ["usual", "new"]
    assert found["arm"].cat.codes.tolist() == [1, 0, -1]
    assert found["age"].tolist() == [50, 99, 60]


def test_one_of_an_r_files_tables_must_be_chosen(tmp_path):
    rdata.write_rda(tmp_path / "t.rda", {"a": for_r(TRIAL), "b": for_r(TRIAL.assign(y=1.0))})
    with pytest.raises(ValueError, match="'a', 'b'.*sheet="):
        read_table(tmp_path / "t.rda")
    assert read_table(tmp_path / "t.rda", sheet="b")["y"].tolist() == [1, 1, 1]


def test_molecule_files(read, tmp_path):
    expected = {"name": ["ethyl alcohol", "007"], "smiles": ["CCO", "C[C@H](N)O"]}
    for header in ["", "SMILES Name\n", "# made by hand\n"]:
        found = read(header + "CCO ethyl alcohol\r\n\nC[C@H](N)O\t007\t3.5\n", "t.smi")
        assert found.to_dict("list") == expected
    with Chem.SDWriter(tmp_path / "t.sdf") as writer:
        for name, smiles in zip(*expected.values(), strict=True):
            molecule = Chem.MolFromSmiles(smiles)
            molecule.SetProp("_Name", name)
            molecule.SetProp("code", "01")
            writer.write(molecule)
    text = (tmp_path / "t.sdf").read_text()
    (tmp_path / "t.sdf.gz").write_bytes(gzip.compress(text.encode()))
    assert read_table(tmp_path / "t.sdf.gz").to_dict("list") == expected | {"code": ["01", "01"]}
    with pytest.raises(ValueError, match="Record 2 is no valid molecule"):
        read(text.replace(" N ", " Qq"), "bad.sdf")


def test_a_table_in_memory_follows_the_same_rules_and_is_not_changed():
    table = pd.DataFrame({"Sex": [" f", "NA", "f"], "n": pd.array([1, None, -9]), "z": [[1]] * 3})
    table.index = pd.Index([7, 8, 9], name="unit")
    before = table.copy()
    found = read_table(table, columns=["sex", "n"], text="unit", missing=-9, numbered=True)
    expected = {"unit": ["7", "8", "9"], "sex": ["f", None, "f"], "n": [1, np.nan, np.nan]}
    assert_frame_equal(found.iloc[:, :3], pd.DataFrame(expected, [7, 8, 9]))
    assert_frame_equal(table, before)
    assert_frame_equal(read_table(pl.from_pandas(TRIAL)), TRIAL)


ODD = {
    "bounds": ["<1", "2", "3"],
    "percentages": ["5%", "6%", "7%"],
    "spellings": ["Male", "male", "male"],
    "decimal commas": ["1,5", "2,5", "3,5"],
    "errors": ["#DIV/0!", "1.5", "2"],
}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("kind", ODD)
def test_an_odd_column_stops_only_those_who_use_it(tmp_path, kind, suffix):
    table = pd.DataFrame({"odd": ODD[kind], "y": [0.5, 1, 2], "n": [1, 2, 3]})
    path = write_table(table, tmp_path / f"t.{suffix}")
    assert_frame_equal(read_table(path, columns="y"), table)
    assert_frame_equal(read_table(path, ignore="Odd"), table[["y", "n"]])
    with pytest.raises(ValueError, match="'odd'"):
        read_table(path, columns=["y", "odd"])


def test_unused_columns_may_lack_a_name_or_share_one(read):
    content = "id,,y,b,b\nu,x,1.5,2,3\n"
    assert read(content, columns="y").iloc[0].tolist() == ["u", "x", 1.5, 2, 3]
    with pytest.raises(ValueError, match="more than one column 'b'"):
        read(content, columns="b")
    with pytest.raises(ValueError, match=r"Column 2 has values but no name.*ignore='\(column 2\)'"):
        read(content)
    assert list(read(content, ignore=["(column 2)", "b"])) == ["id", "y"]


def test_a_list_of_doses_is_text(read):
    assert read('id,doses\nu,".0025,.0080,8"\nv,".25,.80,2.53"\n')["doses"][1] == ".25,.80,2.53"


def test_bounds_are_kept_on_request(read):
    content = "id;ic50\na;>10\nb;2,5\nc;≤ 0,1\nd;\n"
    with pytest.raises(ValueError, match="Row 2, column 'ic50', holds '>10'.*bounds=True"):
        read(content)
    values, sides = bounded_numbers(read(content, bounds=True)["ic50"].dropna(), "ic50")
    assert (values.tolist(), sides.tolist()) == ([10, 2.5, 0.1], [1, 0, -1])


@pytest.mark.parametrize(
    ("content", "message", "option", "expected"),
    [
        (
            "id,genes;alias\n1,TP53;KRAS\n",
            "';', ','.*separator=",
            {"separator": ","},
            {"id": [1], "genes;alias": ["TP53;KRAS"]},
        ),
        (
            "aspirin\tCC(=O)Oc1ccccc1C(=O)O\nethanol\tCCO\n",
            "looks like data.*names=",
            {"names": ["drug", "smiles"]},
            {"drug": ["aspirin", "ethanol"], "smiles": ["CC(=O)Oc1ccccc1C(=O)O", "CCO"]},
        ),
        ("a b\nu 1\n", "separator=", {"separator": " "}, {"a": ["u"], "b": [1]}),
        ("7,a\n8,b\n", "names=", {"names": ["n", "x"]}, {"n": [7, 8], "x": ["a", "b"]}),
        (
            "a\tb\nu\t1.5\t2\nv\t3\t4\n",
            "row_names=True",
            {"row_names": True},
            {"id": ["u", "v"], "a": [1.5, 3], "b": [2, 4]},
        ),
        (
            "#1.2\n1\t2\nName\tu\tv\nTP53\t1\t2\n",
            "header_row=3",
            {"header_row": 3},
            {"Name": ["TP53"], "u": [1], "v": [2]},
        ),
    ],
)
def test_a_doubtful_layout_is_an_error_whose_option_works(read, content, message, option, expected):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **option).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x\na,1.5\nb,2\nMean,1.75\nSD,0.35\n", "Row 4, 'Mean'"),
        ("id,,,\n1,2,3,4\n", "row of column names"),
        ('id,x,note\na,1.5,"open\nb,2,c\nc,3,d\n', "Row 2 has a stray quote"),
        ('id,note,x\na,same,1.5\nb,",2\nc,",3\nd,other,4\n', "Row 3 has a stray quote"),
        ('id,note,x\na,"big,1.5\nb,small,2\nc,"tall,3\nd,x,4\n', "Row 2 has a stray quote"),
        ("id,x,y\na,1.5,2\nb,2,3\n,,\nSource: our lab,,\n", "Row 5, 'Source: our lab'"),
        ("id,x,y\n" + "a,1.5,2.5\n" * 200 + "b,1.", "Row 202 has fewer fields"),
        ("id,x\n" + "a,1.5\n" * 200 + "\nb,?\n", "Row 203, column 'x'"),
        ("id,x\n" + "a,1.5\n" * 200 + "id,x\na,1\n", "Row 202 repeats the column names"),
    ],
)
def test_no_row_is_lost_or_invented(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_rows_that_only_look_like_a_comment_or_a_summary_are_kept(read):
    assert read("# gene,kind\nTP53,a\nMAX,b\n").to_dict("list")["# gene"] == ["TP53", "MAX"]
    assert list(read("# Made on Monday, by the night shift\ngene,kind\nTP53,a\n")) == [
        "gene",
        "kind",
    ]


def test_a_cell_of_several_lines_is_no_stray_quote(read):
    found = read('id,address,x\na,"1, High Street\nLeeds, UK",1\nb,"two\nlines",2\n')
    assert found["x"].tolist() == [1, 2]


def test_a_list_in_an_unused_column_does_not_make_thousands_decimals(read):
    with pytest.raises(ValueError, match="thousands="):
        read('id,cost,visits\na,"1,200","3,5"\nb,950,"1,2"\n', columns=["cost"])


def test_r_columns_that_are_matrices_or_whole_dates():
    """saveRDS of a frame with z = scale(1:3), S = a Surv matrix, and an IDate with a gap."""
    found = read_table(FIXTURES / "odd_columns.rds", columns=["z", "day"])
    assert found["z"].tolist() == [-1, 0, 1] and found["S"][0] == [1, 1]
    assert found["day"].tolist() == [pd.Timestamp("1970-01-02"), pd.NaT, pd.Timestamp("1970-01-04")]


def test_an_r_workspace_gives_its_table_or_says_what_else_is_in_the_way():
    """Saved by R: a frame with its lm, its table() and a function; with a closure; the lm alone."""
    assert read_table(FIXTURES / "workspace.RData")["y"].tolist() == [1, 2, 3, 5]
    with pytest.raises(ValueError, match="only R can read.*saveRDS"):
        read_table(FIXTURES / "closure.RData")
    with pytest.raises(ValueError, match="holds no table"):  # and not the model's own frame
        read_table(FIXTURES / "model.rds")


def test_the_notes_of_a_cxsmiles_are_not_its_name(read):
    assert read("C[C@H](N)O |&1:1| amine\n", "t.smi")["name"].tolist() == ["amine"]


def test_a_code_far_down_a_column_keeps_its_zeros(read):
    found = read("id,x\n" + "".join(f"{i},0.5\n" for i in range(300)) + "007,1\n")
    assert found["id"].tolist()[-2:] == ["299", "007"]


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "parquet"])
def test_genes_as_rows(tmp_path, suffix):
    genes = pd.DataFrame({"code": ["E1", "E2"], "gene": ["TP53", "NA"], "007": [1.5, 2], "b": 3})
    path = write_table(genes, tmp_path / f"t.{suffix}")
    with pytest.raises(ValueError, match=r"ignore=\['gene'\].*transpose="):
        read_table(path, transpose=True)
    expected = pd.DataFrame({"id": ["007", "b"], "TP53": [1.5, 3], "NA": [2.0, 3]})
    assert_frame_equal(read_table(path, transpose="Gene", ignore="code"), expected)


def test_numbers_are_copied_whole_in_parts_and_can_be_changed(read, monkeypatch):
    monkeypatch.setattr(columns, "COPIED_ROWS", 2)
    found = read("x,id,y\n0.5,a,1.5\n-9,b,2\n,c,3\n4,d,-9\n5,e,6\n", missing=-9)
    found.loc[0, "x"] = 1
    expected = {"x": [1, None, None, 4, 5], "id": list("abcde"), "y": [1.5, 2, 3, None, 6]}
    assert_frame_equal(found, pd.DataFrame(expected))


def test_the_limits_admit_a_whole_transcriptome():
    cells = 1_001 * 60_001
    assert cells <= limits.MAX_CELLS and cells * len("-1.2345678901234567e-05,") <= limits.MAX_BYTES


def test_a_small_packed_file_cannot_get_past_the_limit(tmp_path, monkeypatch):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"x,y\n" * 50_000))
    monkeypatch.setattr(delimited, "MAX_BYTES", 50_000)
    with pytest.raises(ValueError, match="unpacked bytes is past the limit"):
        read_table(tmp_path / "t.csv.gz")


CELLS = {
    "whole": st.integers(-999, 999),
    "fraction": st.floats(-1e9, 1e9).map(lambda x: round(x, 4)) | st.just(np.nan),
    "label": st.sampled_from(["a", "b c", "d;e", 'f"g', "é", np.nan]),
}


@given(
    data=st.data(),
    kinds=st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=5),
    style=st.sampled_from([(",", "."), ("\t", "."), (";", ","), (",", ",")]),
    band=st.sampled_from([1, 7, 1_000]),
)
def test_a_table_reads_as_pandas_reads_it(tmp_path_factory, data, kinds, style, band):
    rows = data.draw(st.lists(st.tuples(*map(CELLS.get, kinds)), min_size=1, max_size=12))
    table = pd.DataFrame(rows).add_prefix("x").assign(half=0.5)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    table.to_csv(path, sep=style[0], decimal=style[1], index=False)
    expected = pd.read_csv(path, sep=style[0], decimal=style[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "BAND_CELLS", band)
        assert_frame_equal(read_table(path), expected, rtol=1e-15)

import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from graphite.files import delimited, find_column, limits, read_table, sheets, stored, write_table

FORMATS = ["csv", "tsv", "xlsx", "parquet"]
CLEAN = "id,drug,dose,n\n007,é,0.5,1\nNA,b,-1.25,2\n12,c,NA,3\n"
TABLE = pd.DataFrame(
    {"id": ["007", "NA", "12"], "drug": list("ébc"), "dose": [0.5, -1.25, np.nan], "n": [1, 2, 3]}
)
AWKWARD = ["=1+1", "$x$", "<b>", "+x", "-x", "@x", "'=1", "#N/A", 'a,"b";c', "two\nlines", "NA"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save(path)
    return book


VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("-1.25", '"-1,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Plate 4\n" + CLEAN,
    "padded title": "Plate 4,,,\n,,,\n" + CLEAN,
    "title with a comma": "Plate 4, Monday\n" + CLEAN.replace(",", ";"),
    "metadata": "Exported:,2020-01-01\nBy:,lab\n\n" + CLEAN,
    "comment": "# doses, in mg\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace(",", " ,\xa0"),
    "spaces round quotes": CLEAN.replace(",b,", ', "b" ,'),
    "header case": CLEAN.replace("drug,dose", "Drug,DOSE"),
    "accents stored apart": CLEAN.replace("é", "e\u0301"),
    "minus sign and exponent": CLEAN.replace("-1.25", "−125E-2"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_clean_result(read, name):
    assert_frame_equal(read(VARIANTS[name], columns=["drug", "dose"]), TABLE)


@pytest.mark.parametrize(
    ("content", "message", "option", "expected"),
    [
        ("a;y\nu;1,234\nv;5\n", "Row 2, column 'y'.*decimal=", {"decimal": ","}, [1.234, 5]),
        ("a;y\nu;1.234\nv;5\n", "'1.234'.*thousands=", {"thousands": "."}, [1234, 5]),
        ('a,y\nu,"1,234"\nv,0.5\n', "'1,234'.*thousands=", {"thousands": ","}, [1234, 0.5]),
        ("a;y\nu;1\xa0234,5\nv;0,5\n", "thousands=", {"thousands": " "}, [1234.5, 0.5]),
        ("a,y\nu,1\nv,2\nw,?\n", "Row 4.*missing=", {"missing": "?"}, [1, 2, np.nan]),
        ("a,y\nu,<0.1\nv,2\n", "'<0.1'.*text=", {"text": "y"}, ["<0.1", "2"]),
        ("a,y\nu,Male\nv,male\nw,male\n", "ignore_case=", {"ignore_case": True}, ["male"] * 3),
        ("a,y\nu,low.\nv,low\nw,low\n", "punctuation", {"ignore_case": True}, ["low"] * 3),
        ("a,y\nu,Aa\nv,aa\n", "letter case.*text=", {"text": "y"}, ["Aa", "aa"]),
        ("a,y\nu,é\n".encode("cp1252"), "encoding=", {"encoding": "cp1252"}, ["é"]),
        ("a,y\nu,1\n".encode("utf-16"), "encoding=", {"encoding": "utf-16"}, [1]),
        ("a,y\nu,1\n".encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}, [1]),
        ("who,,what\na,y,b\nu,1,2\n", "header_row=", {"header_row": 2}, [1]),
        ("y\n1,5\n2,5\n", "looks like data", {"separator": ";"}, [1.5, 2.5]),
    ],
)
def test_a_doubt_is_an_error_that_an_option_settles(read, content, message, option, expected):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read(content)
    assert_frame_equal(read(content, **option)[["y"]], pd.DataFrame({"y": expected}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "row of column names"),
        ("a,b\n", "rows of data"),
        ("u,0.5\nv,0.7\n", "Row 1 looks like data"),
        ("a,b,b\nu,1,2\n", "more than one column 'b'"),
        ("a,b,c\nu,1,2\nv,1\nw,1,2\n", "Row 3 has fewer fields"),
        ("a,b\nu,1\nv,1,5\nw,2\n", "Row 3 has more fields"),
        ('a,b\nu,1\n"v,2\nw,3\n', "Row 3 has a stray quote"),
        ("a,b\nu,x\na,b\nv,y\n", "Row 3 repeats the column names"),
        ("a,b\nu,1\nv,2\nTotal,3\n", "Row 4, 'Total'"),
        ("a;b\nu;0.5\nv;0,5\n", "Row 3, column 'b', holds '0,5'"),
        ("a,b\nu,45%\nv,50%\n", "'45%'"),
        ("a,b\nu,1\nv,2\nw,#DIV/0!\n", "#DIV/0!"),
        ("a,b\n" + "".join(f"u,{i} kg\n" for i in range(60, 80)), "'60 kg'. Move the unit"),
    ],
)
def test_broken_tables_are_refused_with_the_place(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_types(read):
    table = read("a,b,c,d,e\n1,TRUE,12345678901234567,5 mg,07.5\nNA,false,2,10 mg,08\n", text="a")
    expected = {
        "a": ["1", "NA"],
        "b": [True, False],
        "c": ["12345678901234567", "2"],
        "d": ["5 mg", "10 mg"],
        "e": [7.5, 8.0],
    }
    assert table.to_dict("list") == expected


def test_row_labels_need_no_name_and_drug_ids_may_be_numbers(read):
    assert read(",1001,1002\nu,1.5,2\n").columns.tolist() == ["id", "1001", "1002"]


@pytest.mark.parametrize("name", ["id", "ID"])
def test_the_row_labels_that_r_writes_do_not_hide_a_column_of_ids(read, name):
    table = read(f'"","{name}","y"\n"1",7,0.5\n"2",9,1.5\n', columns=["id", "y"])
    assert table.to_dict("list") == {"(column 1)": [1, 2], "id": [7, 9], "y": [0.5, 1.5]}


def test_rows_can_keep_their_numbers_in_the_file(read):
    assert read("Title\n\na,b\nu,1\n\nv,2\n", numbered=True).index.tolist() == [4, 6]


def test_find_column():
    assert find_column(["Cell_Line", "x"], "cell line") == "Cell_Line"
    assert find_column(["x", "X"], "X") == "X"
    with pytest.raises(ValueError, match="More than one"):
        find_column(["Ab", "aB"], "ab")
    with pytest.raises(ValueError, match="no column 'y'.*'x'"):
        find_column(["x"], "y")


def test_a_workbook_with_a_title_and_an_id_format(tmp_path):
    rows = [
        ["Plate 4"],
        [],
        list(TABLE),
        [7, "é", 0.5, 1],
        ["NA", "b", "-1.25", 2],
        [12, "c", None, 3],
    ]
    book = workbook(tmp_path / "t.xlsx", data=rows, empty=[])
    book["data"]["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert_frame_equal(read_table(tmp_path / "t.xlsx"), TABLE)


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = tmp_path / "t.xlsx"
    workbook(path, first=[["a", "b"], ["u", 1]], second=[["a", "b"], ["u", 2]])
    for sheet in [None, "third"]:
        with pytest.raises(ValueError, match="'first', 'second'.*sheet="):
            read_table(path, sheet=sheet)
    assert read_table(path, sheet="second")["b"].tolist() == [2]


def test_a_formula_without_a_value_is_not_read_as_blank(tmp_path):
    workbook(tmp_path / "t.xlsx", data=[["a", "b"], ["u", 1], ["v", "=B2+1"]])
    with pytest.raises(ValueError, match="Row 3, column 'b'.*no saved value"):
        read_table(tmp_path / "t.xlsx")


def test_parquet_keeps_its_index_and_whole_ids(tmp_path):
    table = pd.DataFrame({"site": [7, np.nan]}, pd.Index([" u", "v"], name="unit"))
    table.to_parquet(tmp_path / "t.parquet")
    expected = pd.DataFrame({"unit": ["u", "v"], "site": ["7", None]})
    assert_frame_equal(read_table(tmp_path / "t.parquet", text="site"), expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.xlsx", "not an xlsx"), ("t.parquet", "not a Parquet"), ("t.xls", "kinds")],
)
def test_a_file_of_another_kind(read, name, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, name)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "t.csv", "wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="bytes is past the limit"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("suffix", FORMATS)
def test_too_many_cells_are_refused(tmp_path, monkeypatch, suffix):
    path = write_table(TABLE, tmp_path / f"t.{suffix}")
    for module in (delimited, sheets, stored):
        monkeypatch.setattr(module, "MAX_CELLS", 11)
    with pytest.raises(ValueError, match="cells is past the limit of 11"):
        read_table(path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_text_reads_back_as_itself(tmp_path, suffix):
    table = pd.DataFrame({"drug": AWKWARD, "=y": -np.arange(len(AWKWARD)) / 4})
    path = write_table(table.set_index("drug"), tmp_path / "new folder" / f"t.{suffix}")
    assert_frame_equal(read_table(path), table)


def test_text_is_no_formula_to_a_spreadsheet(tmp_path):
    table = pd.DataFrame({"=a": pd.Categorical(["=1+1", "@x"]), "y": [-1.5, 2]})
    text = write_table(table, tmp_path / "t.csv").read_text("utf-8-sig")
    assert text.splitlines() == ["'=a,y", "'=1+1,-1.5", "'@x,2.0"]
    page = openpyxl.load_workbook(write_table(table, tmp_path / "t.xlsx")).active
    assert [(c.value, c.data_type) for c in page["A"]] == [("=a", "s"), ("=1+1", "s"), ("@x", "s")]


@given(
    labels=st.lists(st.text("aB0.,;|=-'\"é", min_size=1), min_size=1, max_size=4),
    value=st.floats(allow_nan=False, allow_infinity=False),
    suffix=st.sampled_from(["csv", "tsv"]),
)
def test_any_labels_and_numbers_survive_a_round_trip(tmp_path_factory, labels, value, suffix):
    table = pd.DataFrame({"label": labels, "y": value, "z": 0.5})
    path = write_table(table, tmp_path_factory.getbasetemp() / f"round_trip.{suffix}")
    assert_frame_equal(read_table(path, text="label"), table, check_exact=True)


def test_an_input_is_never_overwritten(tmp_path):
    source = tmp_path / "in.csv"
    source.write_bytes(CLEAN.encode())
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ["in.csv", "sub/../in.csv", "soft.csv", "hard.csv"]:
        with pytest.raises(ValueError, match="overwrite an input"):
            write_table(TABLE, tmp_path / name, inputs=[source])
    assert source.read_bytes() == CLEAN.encode()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = write_table(TABLE, tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="control characters"):
        write_table(TABLE.assign(drug="a\x01"), path)
    assert list(tmp_path.iterdir()) == [path]
    assert_frame_equal(read_table(path), TABLE)


def test_reading_files_loads_neither_torch_nor_rdkit():
    code = "import sys, graphite.files; assert not {'torch', 'rdkit'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


ODD_COUNTS = [
    "7",
    "0",
    "-3",
    "",
    "NA",
    "007",
    " 07",
    '"07"',
    "0x1F",
    "1.5",
    "1.0",
    "+5",
    "9" * 17,
    "99",
]


@pytest.mark.parametrize("odd", ODD_COUNTS)
@pytest.mark.parametrize("missing", [(), 99])
def test_a_late_cell_among_counts_is_judged_as_in_any_text(read, monkeypatch, odd, missing):
    rows = [f"ACH-00{i},{i},{i % 3}" for i in range(300)]
    content = "\n".join(["id,a,b", *rows, f"last,{odd},1"])

    def outcome():
        try:
            return read(content, missing=missing).to_csv()
        except ValueError as error:
            return str(error)

    quick = outcome()
    monkeypatch.setattr(delimited, "_may_hold_codes", lambda dialect: True)
    assert quick == outcome()


@pytest.mark.parametrize("value", ["5", "5.25"])
def test_a_repeated_header_of_numbered_drugs_is_no_unit(read, value):
    part = "unit,1001,1003\n" + "".join(f"u{i},{value},{value}\n" for i in range(300))
    with pytest.raises(ValueError, match="Row 302 repeats the column names"):
        read(part + part.replace("\nu", "\nv"))


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_code_in_the_very_first_cell_stays_a_code(read, start):
    table = read(f"{start}007,1\n7,2\n12,3", names=["site", "n"])
    assert table["site"].tolist() == ["007", "7", "12"]


@pytest.mark.parametrize("value", ["0.5", "5"])
def test_values_that_equal_numbered_columns_are_no_header(read, value):
    assert len(read(f"line,0,1\nA,{value},{value}\nB,0,1\nC,2,3", header_row=1)) == 3

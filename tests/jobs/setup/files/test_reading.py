"""Files as people save them: the right values, or a message with the option that settles it."""

import datetime as dt
import gzip
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churn_jobs.errors import DataRefused, UsageError
from churn_jobs.setup.files.reading import TypedFile
from churn_jobs.setup.files.source import ReadOptions
from churn_jobs.warehouse.engines import Dialect

CLEAN = 'id,name,joined,spend\n007,"Müller, A",2024-01-25,1234.5\n7,Bo,2024-03-02,-2.25\n8,Cy,2024-03-04,\n'
VALUES = {
    "id": ["007", "7", "8"],
    "name": ["Müller, A", "Bo", "Cy"],
    "joined": [dt.date(2024, 1, 25), dt.date(2024, 3, 2), dt.date(2024, 3, 4)],
    "spend": [1234.5, -2.25, None],
}
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = "id;name;joined;spend\n007;Müller, A;25.01.2024;1.234,5\n7;Bo;02.03.2024;-2,25\n8;Cy;04.03.2024;\n"


@pytest.fixture
def read(tmp_path):
    def read(content=None, name="file [1].csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        file = TypedFile(
            path, ReadOptions(**options), tmp_path, lambda *_, **__: None, Dialect.unfit_in_names
        )
        return pa.Table.from_batches(file.batches()).to_pydict(), " ".join(file.notes)

    return read


@pytest.fixture
def column(read):
    def column(*values, **options):
        table, notes = read("key;x\n" + "".join(f"k;{value}\n" for value in values), **options)
        return table["x"], notes

    return column


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n"), id="BOM and CRLF"),
        pytest.param(CLEAN.replace("\n", "\r", 2), id="mixed line ends"),
        pytest.param(GERMAN, id="semicolons and decimal commas"),
        pytest.param(GERMAN.replace(";", "\t"), id="tabs"),
        pytest.param("sep=;\n" + GERMAN, id="separator hint"),
        pytest.param("Customers,,,\n,,,\n" + CLEAN, id="title"),
        pytest.param("Report\nExported,2024-05-01\n\n" + GERMAN, id="export details"),
        pytest.param(f"{HEADER}\n\n  \n{BODY},,,\n", id="empty rows"),
        pytest.param(CLEAN.replace("\n", ",\n"), id="trailing separators"),
        pytest.param(CLEAN.replace(',"', ', "').replace("Bo", " Bo "), id="padding"),
        pytest.param(CLEAN.replace("\n8", f"\n{HEADER}\n8"), id="two exports joined"),
        pytest.param(CLEAN.replace("1234.5", '"$1,234.50"').replace("-2.25", "($2.25)"), id="accounting"),
        pytest.param(CLEAN.replace("2024-01-25", "25-JAN-2024"), id="month names"),
    ],
)
def test_the_same_values_however_the_file_was_saved(read, content):
    assert read(content)[0] == VALUES


def test_the_separator_is_found_in_the_widest_file_allowed(read):
    names = [f"c{number}" for number in range(1000)]
    table, _ = read(";".join(names) + "\n" + ("1;" * 999 + "1\n") * 120)
    assert list(table) == names


def test_nul_characters_are_dropped(column):
    assert column("a\0b", "c", delimiter=";")[0] == ["ab", "c"]


def test_a_compressed_file(read):
    assert read(gzip.compress(CLEAN.encode()), "file.csv.gz")[0] == VALUES


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        (CLEAN.encode("cp1252"), "encoding", "cp1252"),
        (CLEAN.encode("utf-16"), "encoding", "utf-16"),
        (CLEAN + "Total,,,1232.25\n", "footer_rows", 1),
        (f"{HEADER}\n,,day,EUR\n{BODY}", "data_row", 3),
        (f"Who,Who,When,Money\n{CLEAN}", "header_row", 2),
        (GERMAN.replace(";\n", ";NA\n").replace(";", "   "), "delimiter", "aligned"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, option, value):
    with pytest.raises(UsageError, match=f"--{option.replace('_', '-')}"):
        read(content)
    assert read(content, **{option: value})[0] == VALUES


def test_a_customer_is_not_taken_for_the_header_in_a_file_of_words(read):
    with pytest.raises(UsageError, match="line 1 or line 2"):
        read("id,,city\nx,y,Paris\nz,w,Rome\n")


def test_backslashes_escape_quotes_and_nothing_else(read):
    table, _ = read('note,n\n"say \\"hi\\"",\\N\nC:\\x,3\nb,4\n')
    assert table == {"note": ['say "hi"', "C:\\x", "b"], "n": [None, 3, 4]}


def test_a_file_with_no_header(read):
    with pytest.raises(UsageError, match="--header-row 0"):
        read(BODY)
    assert list(read(BODY, header_row=0)[0].values()) == list(VALUES.values())


def test_dates_that_read_both_ways(read, column):
    with pytest.raises(UsageError, match=r"'x', from data row 2.*--date-order"):
        column("01/01/2024", "01/02/2024")
    assert column("01/02/2024", date_order="dmy")[0] == [dt.date(2024, 2, 1)]
    assert column("01/02/2024", date_order="mdy")[0] == [dt.date(2024, 1, 2)]
    table, notes = read("a,b\n01/02/2024,12/31/2024\n")
    assert table["a"] == [dt.date(2024, 1, 2)]
    assert "'a' was read month first" in notes


def test_numbers_that_read_both_ways(read, column):
    with pytest.raises(UsageError, match="--decimal"):
        column("1.234", "5")
    assert column("1.234", "5", decimal=",")[0] == [1234, 5]
    assert column("1.234", "5", decimal=".")[0] == [1.234, 5]
    assert read("a;b\n1.234;2,5\n")[0]["a"] == [1234]
    assert read("a,b\n1.234,2\n")[0]["a"] == [1.234]
    with pytest.raises(UsageError, match="--decimal"):
        read('a,b\n"1,234",2\n')


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (["9007199254740993", "12.0"], [2**53 + 1, 12]),
        (["9007199254740993", "1.5"], ["9007199254740993", "1.5"]),
        (["99999999999999999999", "1"], ["99999999999999999999", "1"]),
        (["+4915112345678", "+4915112345679"], ["+4915112345678", "+4915112345679"]),
        (["$5", "€5"], ["$5", "€5"]),
        (["1e999", "1"], ["1e999", "1"]),
        (["1,5", "Unknown", "2"], ["1.5", "Unknown", "2"]),
        (["1.5", "n/a", " "], [1.5, None, None]),
        (["Yes", "No", "NA"], ["Yes", "No", "NA"]),
        (["2024-01-31", "0000-00-00"], [dt.date(2024, 1, 31), None]),
        (["2024-01-31T23:30:00-02:00"], [dt.datetime(2024, 2, 1, 1, 30)]),
        (["1/31/2024 1:05 PM", "2/1/2024"], [dt.datetime(2024, 1, 31, 13, 5), dt.datetime(2024, 2, 1)]),
        (["2024-01-31 25:61"], ["2024-01-31 25:61"]),
    ],
)
def test_nothing_is_lost(column, written, stored):
    values, _ = column(*written)
    assert [(type(value), value) for value in values] == [(type(value), value) for value in stored]


def test_a_late_value_decides_the_type_of_the_whole_column(read):
    wide = "," * 998  # so that the rows span several batches
    table, _ = read(f"code,amount{wide}\n" + f"1,1{wide}\n" * 1500 + f"007,1.6{wide}\n")
    assert (table["code"][0], table["code"][-1], table["amount"][-1]) == ("1", "007", 1.6)


@pytest.mark.parametrize(
    ("written", "note"),
    [
        (
            ["1", "2", "about 3", "4"],
            "mostly numbers: 1 of its values cannot be read as one, the first in data row 3",
        ),
        (["1", "2", "Unknown"], "to keep 'unknown'"),
        (["1", "n/a", "n/a"], "2 of the values, such as n/a, became NULL"),
        (["1/31/24", "2/1/24"], "four-digit years"),
        (["45293", "45376"], "a spreadsheet's dates"),
        (["45293.25", "45376.5"], "a spreadsheet's dates"),
    ],
)
def test_the_summary_says_what_may_surprise(column, written, note):
    assert note in column(*written)[1]


def test_a_spreadsheets_errors_do_not_make_numbers_text(column):
    assert column("9.5", "#DIV/0!", "15", "#REF!")[0] == [9.5, None, 15, None]


def test_every_column_gets_a_name_of_its_own(read):
    long = "é" * 40
    table, notes = read(f",a,A,{long}1,{long}2\n1,2,3,4,5\n")
    assert table == {"column_1": [1], "a": [2], "A_2": [3], "é" * 31: [4], "é" * 30 + "_2": [5]}
    assert notes.count("so it is named") == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        (CLEAN + "9,Di", "Line 5 has 2 values, but the header has 4"),
        (CLEAN + "9,Di,2024-01-01,1,5\n", "Line 5 has 5 values"),
        (CLEAN + '9,"Di,2024-01-01,1\n', "Line 5 has a stray or unclosed quote"),
        (CLEAN.replace("Bo", "o" * 10_001), "'name' has a value past the limit of 10,000 .* data row 2"),
        (",".join(f"c{n}" for n in range(1001)) + "\n" + "1," * 1000 + "1", "the limit is 1,000"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_broken_file_is_refused(read, content, message):
    with pytest.raises(DataRefused, match=message):
        read(content)


@pytest.mark.parametrize("name", ["file.xlsx", "file.parquet", "file.csv.gz"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(DataRefused, match="cannot be read"):
        read(CLEAN, name)


def test_a_workbook(read, tmp_path):
    workbook = openpyxl.Workbook()
    for row in [[], ["Customers"], list(VALUES), *zip(*VALUES.values(), strict=True)]:
        workbook.active.append([None, *row])
    workbook.create_sheet("Empty")
    workbook.save(tmp_path / "book.XLSX")
    table, notes = read(name="book.XLSX")
    assert table == VALUES
    assert "Line 3 is the header" in notes

    workbook.create_sheet("Notes").append(["draft"])
    workbook.save(tmp_path / "book.XLSX")
    with pytest.raises(UsageError, match=r"'Sheet', 'Notes'.*--sheet"):
        read(name="book.XLSX")
    assert read(name="book.XLSX", sheet="Sheet", decimal=",")[0] == VALUES


def test_parquet_keeps_its_types(read, tmp_path):
    moment = dt.datetime(2024, 1, 1, 12)
    columns = {
        "code": (pa.array(["12"]).dictionary_encode(), "12"),
        "id": (pa.array([Decimal(2**53 + 1)], pa.decimal128(38, 0)), 2**53 + 1),
        "huge": (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        "price": (pa.array([Decimal("1.234")]), 1.234),
        "single": (pa.array([29.85], pa.float32()), 29.85),
        "nan": (pa.array([float("nan")]), None),
        "flag": (pa.array([True]), True),
        "seen": (
            pa.array([moment], pa.timestamp("ns", "UTC")).cast(pa.timestamp("ns", "Asia/Tokyo")),
            moment,
        ),
        "tags": (pa.array([[1, 2]]), "[1, 2]"),
        "nothing": (pa.nulls(1), None),
    }
    pq.write_table(pa.table({name: array for name, (array, _) in columns.items()}), tmp_path / "file.parquet")
    assert read(name="file.parquet")[0] == {name: [value] for name, (_, value) in columns.items()}


def test_a_workbooks_numbers_do_not_decide_for_its_text(read, tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["rate", "price", "worth"], [1.125, 2.5, "12.500"], [2, 3, "987"]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(UsageError, match=r"'worth'.*--decimal"):
        read(name="book.xlsx")
    assert read(name="book.xlsx", decimal=",")[0] == {
        "rate": [1.125, 2],
        "price": [2.5, 3],
        "worth": [12500, 987],
    }

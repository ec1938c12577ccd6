"""Small files that unpack to gigabytes are refused before they fill the memory."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MB = 1_000_000
ROWS = b"a,b\n" + b"1,x\n" * 100_000
VALUE_LIMIT = "limit of 10,000 characters"
# The peak is taken here, because a child of the test process would start with that process's peak.
MEASURED = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_AS, (4_096_000_000,) * 2)
status = subprocess.call(sys.argv[1:])
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000)
"""


def load(path):
    """The exit status and output of `churn load`, which must stay under 1 GB."""
    command = [sys.executable, "-m", "churn_jobs", "--project", path.parent, "load", path, "--table", "t"]
    output = subprocess.check_output(
        [sys.executable, "-c", MEASURED, *command], stderr=subprocess.STDOUT, text=True
    )
    status, megabytes = map(int, output.split()[-2:])
    assert megabytes < 1000, output
    return status, " ".join(output.split())


def assert_refused(path, limit):
    status, output = load(path)
    assert status == 3 and limit in output, output


@pytest.mark.parametrize(
    ("start", "repeated", "limit"),
    [
        pytest.param(b"", b"x", "Line 1 starts a row past the limit of 2,000,000", id="first line"),
        pytest.param(ROWS, b"x", "Line 100,002 starts a row past the limit", id="later line"),
        pytest.param(ROWS + b'1,"', b"x", "Line 100,002 starts a row past the limit", id="open quote"),
        pytest.param(ROWS + b'1,"', b"x\n", VALUE_LIMIT, id="open quote over many lines"),
        pytest.param(ROWS, b'"x\n",', "Line 100,002 starts a row past the limit", id="row over many lines"),
        pytest.param(ROWS, b"1," + b"x" * 99_997 + b"\n", VALUE_LIMIT, id="many long values"),
        pytest.param(b"", b"x," * 499_999 + b"x\n", "the limit is 1,000", id="many columns"),
    ],
)
def test_csv(tmp_path, start, repeated, limit):
    piece = gzip.compress(repeated * (MB // len(repeated)))
    (tmp_path / "f.csv.gz").write_bytes(gzip.compress(start) + piece * 1500)
    assert_refused(tmp_path / "f.csv.gz", limit)


def repeats(short_rows=0):
    return pa.DictionaryArray.from_arrays([0] * short_rows + [1] * 5000, ["x", "x" * MB])


@pytest.mark.parametrize(
    ("column", "limit"),
    [
        pytest.param(repeats, f"Column 'note' has a value past the {VALUE_LIMIT}", id="every row"),
        pytest.param(lambda: repeats(20_000), VALUE_LIMIT, id="later rows"),
        pytest.param(lambda: pa.StructArray.from_arrays([repeats(1)], ["a"]), VALUE_LIMIT, id="struct"),
        pytest.param(lambda: pa.ListArray.from_arrays([0, 5000], repeats()), VALUE_LIMIT, id="one list"),
    ],
)
def test_parquet(tmp_path, column, limit):
    pq.write_table(
        pa.table({"note": column()}), tmp_path / "f.parquet", store_schema=False, write_statistics=False
    )
    assert_refused(tmp_path / "f.parquet", limit)


def test_parquet_with_too_many_columns(tmp_path):
    pq.write_table(pa.table({f"c{n}": np.zeros(1) for n in range(1001)}), tmp_path / "f.parquet")
    assert_refused(tmp_path / "f.parquet", "1,001 columns; the limit is 1,000")


def test_a_workbook_with_a_far_cell(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["ZZ100000"] = "x"
    workbook.save(tmp_path / "f.xlsx")
    assert_refused(tmp_path / "f.xlsx", "MB of memory, the limit for a file of its size")


def test_a_workbook_that_repeats_a_long_value(tmp_path):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "f.ods", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            '<table:table table:name="s"><table:table-row table:number-rows-repeated="5000">'
            f'<table:table-cell office:value-type="string"><text:p>{"x" * MB}</text:p></table:table-cell>'
            "</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert_refused(tmp_path / "f.ods", VALUE_LIMIT)


def test_values_at_the_limit_are_loaded(tmp_path):
    notes = pa.DictionaryArray.from_arrays([0] * 10_000, ["x" * 10_000])
    pq.write_table(pa.table({"note": notes}), tmp_path / "f.parquet", store_schema=False)
    status, output = load(tmp_path / "f.parquet")
    assert status == 0 and "Loaded 10,000 rows" in output, output

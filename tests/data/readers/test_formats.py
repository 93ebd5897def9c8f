import gzip
import json
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt

from crossmode.errors import InvalidInputError, TooLargeError
from crossmode.limits import Limits
from tests.support.tables import contents, read, read_file

TABLE = {
    "participant_id": ["001", "002", "010", "011"],
    "age": [31.5, None, 40.0, 28.25],
    "iq": [99, -9999, 120, 87],
    "site": ["Zürich", "NYU", None, "NYU"],
    "crp": ["1.5", "<5", "7", "NA"],
}
EXPECTED = TABLE | {"iq": [99, None, 120, 87], "crp": ["1.5", "<5", "7", None]}


def write_xls(frame, path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for row, cells in enumerate([frame.columns, *frame.itertuples(index=False)]):
        for column, value in enumerate(cells):
            if not pd.isna(value):
                sheet.write(row, column, value)
    workbook.save(path)


WRITERS = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False),
    ".tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    ".xlsx": lambda frame, path: frame.to_excel(path, index=False),
    ".ods": lambda frame, path: frame.to_excel(path, index=False),
    ".xls": write_xls,
    ".parquet": lambda frame, path: frame.to_parquet(path),
    ".sav": pyreadstat.write_sav,
    ".json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    ".jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    path = tmp_path / f"table{request.param}"
    WRITERS[request.param](pd.DataFrame(TABLE), path)
    return path


def test_every_format_gives_the_same_dataset(saved):
    assert contents(read_file(saved)) == EXPECTED


def test_a_name_that_says_nothing_leaves_it_to_the_first_bytes(saved):
    assert contents(read_file(saved, "download")) == EXPECTED


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(InvalidInputError, match=r"no known format.*Parquet.*\.nii\.gz"):
        read(b"\x80\x04\x95\0\0", "model.pkl")


def test_a_file_that_is_cut_short_is_refused(saved):
    content = saved.read_bytes()
    # An .xls ends in padding, and plain text that is cut in a last cell is just a shorter table.
    late = len(content) // 4 if saved.suffix == ".xls" else len(content) - 12
    for length in (0, 5, len(content) // 3, late):
        with pytest.raises(InvalidInputError):
            read(content[:length], saved.name)


def test_other_bytes_under_a_formats_name_are_refused(saved):
    with pytest.raises(InvalidInputError, match=r"table|not text"):
        read(np.random.default_rng(0).bytes(3000), saved.name)


@pytest.mark.parametrize(
    ("limit", "setting"),
    [
        ({"max_cells": 19}, "MAX_CELLS"),
        ({"max_columns": 4}, "MAX_COLUMNS"),
        ({"max_upload_bytes": 50}, "MAX_UPLOAD_BYTES"),
    ],
)
def test_every_format_keeps_the_limits(saved, limit, setting):
    with pytest.raises(TooLargeError, match=setting):
        read_file(saved, limits=Limits(**limit))


def peak_bytes_of_refusal(content, name, setting, **limits):
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match=setting):
            read(content, name, limits=Limits(**limits))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_file_is_refused_before_its_numbers_are_held(monkeypatch):
    monkeypatch.setattr("crossmode.data.readers.tables.delimited.THREADS", 1)
    content = gzip.compress((b",".join([b"0.125"] * 1000) + b"\n") * 1000) * 21
    assert peak_bytes_of_refusal(content, "x.csv.gz", "CELLS", max_cells=20_000_000) < 60e6


def test_a_wide_line_is_refused_before_it_is_split():
    content = gzip.compress(b"1," * 5_000_000)
    assert peak_bytes_of_refusal(content, "x.csv.gz", "COLUMNS") < 50e6


def test_a_file_that_expands_too_far_is_refused(tmp_path):
    content = gzip.compress(b"1,2\n" * 1_000_000)
    with pytest.raises(TooLargeError, match="EXPANDED_BYTES"):
        read(content, "x.csv.gz", limits=Limits(max_expanded_bytes=10**5))
    with zipfile.ZipFile(tmp_path / "x.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 10**6)
    with pytest.raises(TooLargeError, match="EXPANDED_BYTES"):
        read_file(tmp_path / "x.xlsx", limits=Limits(max_expanded_bytes=10**5))


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "notes"
    book.active.append(["Scored in March"])
    for name, score in (("wave 1", 1.5), ("wave 2", 2.5)):
        sheet = book.create_sheet(name)
        for row in ([], [None, "Scores"], [None, "id", "a"], [None, 7, score], [None, 8, "3"]):
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_workbook_gives_its_first_table_and_names_the_other_sheets(workbook):
    dataset = read_file(workbook)
    assert contents(dataset) == {"id": ["7", "8"], "a": [1.5, 3]}
    assert "'wave 2'" in dataset.notices[0]
    assert contents(read_file(workbook, sheet="wave 2", header=3))["a"] == [2.5, 3]
    with pytest.raises(InvalidInputError, match="The sheets are 'notes', 'wave 1', 'wave 2'"):
        read_file(workbook, sheet="wave 3")


def test_a_stray_cell_in_a_sheets_far_corner_is_refused_before_the_sheet_is_loaded(workbook):
    book = openpyxl.load_workbook(workbook)
    book["wave 1"]["XFD1048576"] = 1
    book.save(workbook)
    with pytest.raises(TooLargeError, match="stray cells"):
        read_file(workbook)


def test_parquet_keeps_an_index_long_whole_numbers_and_categories(tmp_path):
    frame = pd.DataFrame(
        {"barcode": [2**60 + 1, 2**60 + 2], "ok": [True, False], "arm": pd.Categorical(["a", "a"])},
        index=["m1", "m2"],
    )
    frame.to_parquet(tmp_path / "t.parquet")
    assert contents(read_file(tmp_path / "t.parquet")) == {
        "column_1": ["m1", "m2"],
        "barcode": ["1152921504606846977", "1152921504606846978"],
        "ok": [1, 0],
        "arm": ["a", "a"],
    }


def test_parquet_keeps_ids_that_pandas_stores_as_a_range(tmp_path):
    index = pd.RangeIndex(101, 104, name="eid")
    pd.DataFrame({"a": [1.5, 2.5, 3.5]}, index).to_parquet(tmp_path / "t.parquet")
    assert read_file(tmp_path / "t.parquet").cells("eid") == ["101", "102", "103"]


def test_parquet_lists_are_refused_by_column(tmp_path):
    pq.write_table(pa.table({"edges": [[0.1, 0.2]]}), tmp_path / "t.parquet")
    with pytest.raises(InvalidInputError, match="Column 'edges' holds list"):
        read_file(tmp_path / "t.parquet")


def test_json_records_may_be_wrapped_nested_and_uneven():
    text = '{"n": 2, "data": [{"id": 1, "iq": {"verbal": "99"}}, {"ok": true, "id": 2}]}'
    assert contents(read(text, "t.json")) == {
        "id": ["1", "2"],
        "iq.verbal": [99, None],
        "ok": [None, 1],
    }


def test_a_json_key_may_first_appear_in_a_late_record():
    records = [{"a": row / 2} for row in range(600)] + [{"b": "late", "a": 0.25}]
    found = contents(read(json.dumps(records), "t.json"))
    assert found == {"a": [record["a"] for record in records], "b": [None] * 600 + ["late"]}


def test_json_by_column_is_refused_with_the_form_to_use():
    with pytest.raises(InvalidInputError, match='orient="records"'):
        read(pd.DataFrame(TABLE).to_json(), "t.json")


def test_parquet_text_reads_alike_whether_it_is_distinct_or_repeats(tmp_path):
    table = {
        "id": [f"s{row}" if row % 900 else None for row in range(5000)],
        "site": ["NYU", None, "Pitt", "NYU"] * 1250,
    }
    pq.write_table(pa.table(table), tmp_path / "t.parquet", row_group_size=999)
    assert contents(read_file(tmp_path / "t.parquet")) == table

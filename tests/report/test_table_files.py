import csv
import io

import pyarrow as pa
import pyarrow.parquet
import pytest

from crossmode.report.table_files import csv_bytes, parquet_bytes, records

NUMBERS = [0.1 + 0.2, -1e-300, None, float("nan"), float("inf")]
IDS = ["001", 'a,"b"\nc', "é", None, "001"]
TABLE = pa.table({"id": pa.array(IDS).dictionary_encode(), "value": NUMBERS})
ROWS = [{"id": name, "value": None} for name in IDS]
ROWS[0]["value"], ROWS[1]["value"] = NUMBERS[:2]


def read_csv(pieces):
    return list(csv.reader(io.StringIO(b"".join(csv_bytes(pieces)).decode(), newline="")))


def test_csv_has_one_header_every_digit_and_empty_cells_for_undefined_numbers():
    assert read_csv([TABLE[:2], TABLE[2:]]) == [
        ["id", "value"],
        ["001", "0.30000000000000004"],
        ['a,"b"\nc', "-1e-300"],
        ["é", ""],
        ["", ""],
        ["001", ""],
    ]


@pytest.mark.parametrize("encode", [False, True])
def test_no_csv_cell_or_header_starts_a_formula(encode):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-1\n=2"]
    harmless = ["-1", "+2.5e3", "a=b", "sub-01"]
    column = pa.array(formulas + harmless)
    table = pa.table({"=name": column.dictionary_encode() if encode else column})
    cells = [row[0] for row in read_csv([table])]
    assert cells == ["'=name", *(f"'{text}" for text in formulas), *harmless]


def test_an_empty_table_is_its_header():
    assert b"".join(csv_bytes([TABLE[:0]])) == b'"id","value"\n'


def test_parquet_holds_every_piece_with_plain_text_columns():
    file = io.BytesIO(b"".join(parquet_bytes([TABLE[:2], TABLE[2:]])))
    table = pyarrow.parquet.read_table(file)
    assert table.to_pylist() == ROWS
    assert table["id"].type == pa.string()


def test_records_have_null_for_undefined_numbers():
    assert records(TABLE) == ROWS

import csv
import gzip
import io

import numpy as np
import pytest

from crossmode.data.readers.tables import decoding
from crossmode.errors import InvalidInputError
from tests.support.tables import contents, numbers, read

CLEAN = {"id": ["s1", "s2", "s3"], "age": [31.5, 40, None], "iq": [99, 105, 120]}
ROWS = "s1,31.5,99\ns2,40,105\ns3,,120\n"
FORMS = {
    "plain": "id,age,iq\n" + ROWS,
    "no last line break": "id,age,iq\n" + ROWS[:-1],
    "old Mac line ends": ("id,age,iq\n" + ROWS).replace("\n", "\r"),
    "doubled returns": ("id,age,iq\n" + ROWS).replace("\n", "\r\r\n"),
    "title": "Visit 1, all sites\n\nid,age,iq\n" + ROWS,
    "padded title": "Visit 1,,\n,,\nid,age,iq\n" + ROWS,
    "export details": "Exported,2024-03-01\nRows,3\n\nid,age,iq\n" + ROWS,
    "comments": "# made by a script, version 2, on Monday\nid,age,iq\n" + ROWS,
    "group names": ",Demographics,Scores\nid,age,iq\n" + ROWS,
    "descriptions": "id,age,iq\nThe subject's id,Age at scan,Full-scale IQ\n" + ROWS,
    "units": "id,age,iq\n,years,\n" + ROWS,
    "empty rows": "\nid,age,iq\ns1,31.5,99\n\n,,\n  \ns2,40,105\ns3,,120\n,,\n\n",
    "empty columns": ",id,age,iq,,\n,s1,31.5,99,,\n,s2,40,105,,\n,s3,,120,,\n",
    "delimiter after data only": "id,age,iq\n" + ROWS.replace("\n", ",\n"),
    "stray spaces": ' id , age,iq \n s1 , "31.5" ,99\ns2,  40,105 \ns3, ,120\n',
    "aligned": "  id   age   iq\n  s1  31.5   99\n  s2    40  105\n  s3    NA  120\n",
    "spaces and decimal commas": "id age iq\ns1 31,5 99\ns2 40 105\ns3 . 120\n",
    "savetxt header": "# id age iq\ns1 31.5 99\ns2 40 105\ns3 nan 120\n",
    "Excel's hint": "sep=;\nid;age;iq\ns1;31,5;99\ns2;40;105\ns3;#N/A;120\n",
    "quoted decimal commas": 'id,age,iq\ns1,"31,5",99\ns2,40,105\ns3,NULL,120\n',
    "notations": "id,age,iq\ns1,3.15E+01,+99\ns2,40.,１０５\ns3,N/A,120.0\n",
    "total": "id,age,iq\n" + ROWS + "Total,71.5,324\n",
    "pasted files": "id,age,iq\ns1,31.5,99\nid,age,iq\ns2,40,105\ns3,,120\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(form):
    assert contents(read(FORMS[form])) == CLEAN


def random_table(random):
    n_rows, n_numeric = random.integers(4, 90), random.integers(1, 50)
    words = ["Zürich", "New York", 'the "annex"', "a,b", "c;d", "two\nlines", "5'10\"", "é\tè"]
    table = {"participant_id": [f"{row:03d}" for row in random.permutation(n_rows)]}
    for column in range(n_numeric):
        values = np.round(random.normal(size=n_rows) * 10.0 ** random.integers(-3, 7), 5)
        values = np.round(values) if column and random.random() < 0.3 else values + 0.03125
        table[f"größe {column}"] = [None if random.random() < 0.1 else v for v in values.tolist()]
    table["site"] = [words[index] for index in random.integers(len(words), size=n_rows)]
    return table


def in_random_dialect(table, random):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    delimiter, missing = pick(",", ";", "\t", "|", " "), pick("NA", "n/a", "NaN", ".", "null", "")
    mark = "." if delimiter == "," else pick(".", ",")
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=delimiter,
        quoting=csv.QUOTE_ALL if delimiter == " " else pick(csv.QUOTE_ALL, csv.QUOTE_MINIMAL),
        lineterminator=pick("\n", "\r\n"),
    )
    padding = [""] * pick(0, 0, 2)
    writer.writerows(pick([], [["Wave 2 export"], []]))
    writer.writerow([*table, *padding])
    for row in zip(*table.values(), strict=True):
        cells = [c if isinstance(c, str) else repr(c).replace(".", mark) for c in row]
        writer.writerow([missing if cell == "None" else cell for cell in cells] + padding)
        writer.writerows([[]] * (random.random() < 0.05))
    content = text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return pick(
        (content, "table.csv"), (content, "table.txt"), (gzip.compress(content), "t.tsv.gz")
    )


@pytest.mark.parametrize("seed", range(120))
def test_random_tables_in_random_dialects_read_back_equal(seed, monkeypatch):
    if seed % 2:
        # Blocks then end inside quotes, line breaks and characters.
        monkeypatch.setattr(decoding, "CHUNK_BYTES", 1999)
    random = np.random.default_rng(seed)
    table = random_table(random)
    assert contents(read(*in_random_dialect(table, random))) == table


def test_numbers_are_parsed_to_the_last_bit():
    values = np.random.default_rng(0).normal(size=(30, 4000)) * 10.0 ** np.arange(-15, 15)[:, None]
    text = io.StringIO()
    np.savetxt(text, values)
    assert np.array_equal(read(text.getvalue(), "x.txt").values, values)


@pytest.mark.parametrize("decimals", range(15))
def test_fixed_decimals_are_parsed_to_the_last_bit_among_other_cells(decimals):
    random = np.random.default_rng(decimals)
    sizes = 10.0 ** random.integers(-1, random.integers(1, 17 - decimals), size=(200, 40))
    cells = np.char.mod(f"%.{decimals}f", random.uniform(-1, 1, sizes.shape) * sizes).astype(object)
    odd = ["NA", "", "1e3", "+2.5", ".5", "-.25", "7.", "-0.0", "9007199254740993.5", "3"]
    for place in random.integers(cells.size, size=300):
        cells.flat[place] = odd[place % len(odd)]
    expected = np.array([[float(c if c[-1:] not in "A" else "nan") for c in row] for row in cells])
    lines = [["id", *(f"v{c}" for c in range(40))], *([f"s{r}", *cells[r]] for r in range(200))]
    text = "\n".join(map(";".join, lines))
    for content in (text, text.replace(".", ",")):
        values = read(content, decimal="." if "." in content else ",").values
        np.testing.assert_array_equal(values, expected)
        assert np.array_equal(
            np.signbit(values[expected == 0]), np.signbit(expected[expected == 0])
        )


@pytest.mark.parametrize(
    "word", ["1-25", "1/25", "1+25", "1.2.25", "--1.25", "1:.25", "1.2é", "x1.25", "1 1.25", "-"]
)
def test_a_word_that_resembles_its_neighbours_stays_text(word):
    rows = "".join(f"s{row},{word if row == 70 else '11.25'},2.50\n" for row in range(100))
    assert read(f"id,a,b\n{rows}").cells("a")[69:72] == ["11.25", word, "11.25"]


def test_a_byte_outside_ascii_may_come_late_in_a_large_file():
    rows = "".join(f"s{row},{row}.5\n" for row in range(150_000))
    assert read(f"id,a\n{rows}Søren,1\n".encode("cp1252")).cells("id")[-1] == "Søren"


def test_another_encoding_can_be_named():
    assert read("id,年齢\ns1,3\n".encode("shift_jis"), encoding="shift_jis").columns == ["年齢"]


def test_a_quote_inside_a_bare_cell_is_text():
    dataset = read('id\theight\tiq\ns1\t5\'10"\t99\ns2\t"6"" or so"\t101\ns3\t5\'2"\t87\n', "t.tsv")
    assert dataset.cells("height") == ["5'10\"", '6" or so', "5'2\""]
    assert numbers(dataset, "iq") == [99, 101, 87]


def test_row_names_from_r_have_no_heading():
    assert contents(read('"a" "b"\n"m1" 1.5 2\n"m2" 2.5 3\n', "t.txt")) == {
        "column_1": ["m1", "m2"],
        "a": [1.5, 2.5],
        "b": [2, 3],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("score\n1,5\n2\n-3,25\n", [1.5, 2, -3.25]),
        ("id;score\na;2,345\nb;2,512\n", [2.345, 2.512]),
        ("id;age;score\na;31,5;7.700\nb;40,25;8.123\n", [7700, 8123]),
        ("id;icv;score\na;1.584.160;7.700\nb;1.200.000;8.123\n", [7700, 8123]),
        ("id;score\na;1.234,5\nb;987,25\nc;2.000\n", [1234.5, 987.25, 2000]),
        ("id;score\na;1\u202f234,5\nb;−7,25\n", [1234.5, -7.25]),
        ('id,score\na,"1,234.5"\nb,"7,700"\n', [1234.5, 7700]),
        ('id,age,score\na,31.5,"1,234"\nb,40.25,"7,700"\n', [1234, 7700]),
        ("id;score\na;1.234\nb;7.700\n", [1.234, 7.7]),
        ("id\tscore\na\t1.5\nb\t2,5\nc\t3.5\n", [1.5, 2.5, 3.5]),
    ],
)
def test_the_decimal_mark_is_told_from_the_column_then_the_file(text, expected):
    assert numbers(read(text), "score") == expected


@pytest.mark.parametrize(
    "text", ["id\tv\na\t1,234\nb\t7,700\n", "id\tv\na\t1,234\nb\t2.5\nc\t3.25\nd\t1.5\n"]
)
def test_a_mark_in_doubt_is_asked_about(text):
    with pytest.raises(InvalidInputError, match=r"'1,234', in row 1 .* 'v'.*options.decimal"):
        read(text)
    assert numbers(read(text, decimal=","), "v")[0] == 1.234
    assert numbers(read(text, decimal="."), "v")[0] == 1234


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('id,note,a\ns1,"two\nlines",1\n\ns2,x\ns3,y,3\n', "Line 5 has 2 cells"),
        ("id,a,b\ns1,1,2\ns2,1,5,3\ns3,1,2\n", "Line 3 has 4 cells"),
        ("id,a\ns1,1,5\ns2,2,5\n", "Line 2 has 3 cells"),
        ('id,a\ns1,1\n"s2,2\ns3,3\n', "quote is never closed"),
        ('"id,a\ns1,1\n', "quote is never closed"),
        ("id,a\n", "no rows of data"),
        (" \n\n", "no cells"),
        ("id,a\ns1,1\ns2,-inf\n", r"Row 2 \('s2'\) of the data has -inf in column 'a'"),
    ],
)
def test_a_malformed_table_is_refused_with_the_place(text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(text)


def test_the_line_of_a_fault_is_counted_across_blocks(monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 500)
    rows = [f's{row},"a\nb",{row}' for row in range(400)]
    with pytest.raises(InvalidInputError, match="Line 802 has 2 cells"):
        read("\n".join(["id,note,a", *rows, "s400,c"]))

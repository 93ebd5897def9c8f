import io

import numpy as np
import pandas as pd
import pytest

from crossmode.data.readers.tables.matrix import read_matrix
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits
from tests.support.tables import contents, read


@pytest.mark.parametrize(
    ("text", "columns", "n_rows"),
    [
        ("1.5,2.5\n3.5,4.5\n", ["column_1", "column_2"], 2),
        ("0,0,0\n0.1,0.2,0.3\n0.2,0.1,0.5\n", ["column_1", "column_2", "column_3"], 3),
        ("1,1\n-1,1\n0,-2\n", ["column_1", "column_2"], 3),
        ("s1,1,M\ns2,3,F\ns3,4,M\n", ["column_2", "column_3"], 3),
        ("s1,<5,2\ns2,3,4\ns3,4,5\n", ["column_2", "column_3"], 3),
        ("s1,NA,NA\ns2,3,4\ns3,4,5\n", ["column_2", "column_3"], 3),
        ("NA,NA,NA\n2.5,3,4\n1.5,4,5\n", ["column_1", "column_2", "column_3"], 3),
        ("1.5,,,,\n1,7,3,4,5\n2,3,4,5,6.5\n", [f"column_{n}" for n in range(1, 6)], 3),
        ("sub-01\nsub-02\nsub-03\n", [], 3),
        ("0,1,2\n0.5,0.1,0.2\n0.3,0.4,0.6\n", ["0", "1", "2"], 2),
        ("id,2019,2020\ns1,3,4\ns2,5,6\n", ["2019", "2020"], 2),
        ("mouse,7,14\nm1,3,4\nm2,5,6\n", ["7", "14"], 2),
        ("mouse,0.5,1.5\nm1,3,4\nm2,5,6\n", ["0.5", "1.5"], 2),
        (",10,11\ns1,3,4\ns2,5,6\n", ["10", "11"], 2),
        ("id,a,b\ns1,<5,<2\ns2,3,4\ns3,4,5\n", ["a", "b"], 3),
        ("id,a,b\ns1,failed,failed\ns2,3,4\ns3,4,5\n", ["a", "b"], 3),
        ("code,diet,line\nanna,lin,wt\nbert,sun,ko\n", ["diet", "line"], 2),
        (",diet,line\nanna,lin,wt\nbert,sun,ko\n", ["diet", "line"], 2),
        ("code,diet,diet\nanna,lin,sun\nbert,sun,lin\n", ["diet", "diet_2"], 2),
        ("v1,v2\n1,2\n", ["v1", "v2"], 1),
        ("Left Thalamus\nRight Thalamus\nBrain Stem\n", [], 2),
    ],
)
def test_the_header_is_told_from_the_data(text, columns, n_rows):
    dataset = read(text)
    assert (dataset.columns, dataset.n_rows) == (columns, n_rows)


def test_the_header_can_be_named_or_denied():
    assert read("a,b\nc,d\n1,2\n3,4\n", header=2).columns == ["c", "d"]
    assert read("0,1\n0.5,0.2\n0.3,0.4\n", header=0).n_rows == 3


@pytest.mark.parametrize("header", [None, "numbers", "names"])
@pytest.mark.parametrize("shape", [(12, 5), (12, 60), (50, 50), (60, 8)])
@pytest.mark.parametrize("base", [0, 1])
def test_an_index_table_keeps_every_row_and_column(header, shape, base):
    random = np.random.default_rng(0)
    n_rows, n_resamples = shape
    table = np.array([random.permutation(n_rows) for _ in range(n_resamples)]).T + base
    table[:, 0] = np.arange(n_rows) + base
    frame = pd.DataFrame(table)
    frame = frame.add_prefix("perm") if header == "names" else frame
    dataset = read(frame.to_csv(index=False, header=header is not None))
    assert np.array_equal(dataset.values, table)
    assert not dataset.labels.keys
    assert not dataset.labels.bookkeeping


@pytest.mark.parametrize("width", [6, 70])
def test_an_index_table_may_begin_with_the_identity(width):
    random = np.random.default_rng(0)
    table = np.array([np.arange(width), *(random.permutation(width) for _ in range(9))])
    assert np.array_equal(read(pd.DataFrame(table).to_csv(index=False, header=False)).values, table)


@pytest.mark.parametrize(
    "text",
    [
        "id,007,008\nsex,M,F\nage,31.5,40\niq,99,<70\n",
        ",007,008\nsex,M,F\nage,31.5,40\niq,99,<70\n",
        "id;007;008\nsex;M;F\nage;31,5;40\niq;99;<70\n",
    ],
)
def test_subjects_may_be_in_columns(text):
    assert contents(read(text, transpose=True)) == {
        "id": ["007", "008"],
        "sex": ["M", "F"],
        "age": [31.5, 40],
        "iq": ["99", "<70"],
    }


def test_a_table_without_labels_can_be_transposed():
    assert read("1.5,2,3\n4,5,6.5\n", transpose=True).values.tolist() == [
        [1.5, 4],
        [2, 5],
        [3, 6.5],
    ]
    assert contents(read("s1,s2\n1.5,2\n4,5\n", transpose=True)) == {
        "id": ["s1", "s2"],
        "column_1": [1.5, 2],
        "column_2": [4, 5],
    }


SQUARE = [[1, 0.25, -0.5], [0.25, 1, 0.125], [-0.5, 0.125, 1]]


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        (None, None),
        (["0", "1", "2"], None),
        (["#10", "#11", "#12"], None),
        (["a", "b", "c"], ["a", "b", "c"]),
        (["0", "1", "2"], ["0", "1", "2"]),
    ],
)
@pytest.mark.parametrize("name", ["m.tsv", "m.xlsx"])
def test_a_matrix_gives_its_labels_apart_from_its_numbers(header, labels, name):
    frame, file = pd.DataFrame(SQUARE, labels, header), io.BytesIO()
    layout = {"header": header is not None, "index": labels is not None}
    frame.to_csv(file, sep="\t", **layout) if name == "m.tsv" else frame.to_excel(file, **layout)
    matrix = read_matrix(file.getvalue(), name, Limits())
    assert (matrix.header, matrix.row_labels, matrix.values.tolist()) == (header, labels, SQUARE)


@pytest.mark.parametrize("region", [0, 2])
def test_a_matrix_keeps_a_region_that_is_all_missing(region):
    values = np.array(SQUARE)
    values[region] = values[:, region] = np.nan
    text = pd.DataFrame(values).to_csv(sep="\t", na_rep="n/a", header=False, index=False)
    assert np.array_equal(read_matrix(text.encode(), "m.tsv", Limits()).values, values, True)


def test_a_matrix_refuses_text_by_cell():
    with pytest.raises(InvalidInputError, match="'oops' in row 2 of its data and column 3"):
        read_matrix(b"1,2,3.5\n4,5,oops\n7,8,9\n", "m.csv", Limits())

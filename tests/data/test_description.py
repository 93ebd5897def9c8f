from crossmode.data.description import describe_columns, preview
from tests.support.tables import read

TEXT = ",id,iq,crp,site,unused\n0,s1,99,1.5,NYU,\n1,s2,-9999,<5,Yale,\n2,,120,7,,\n"


def test_each_column_is_described_by_kind_gaps_and_range():
    described = describe_columns(read(TEXT)).to_pylist()
    assert [list(row.values()) for row in described] == [
        ["id", "id", 1, None, None, None, None, None],
        ["column_1", "number", 0, 0, 2, None, None, "a row counter"],
        ["iq", "number", 1, 99, 120, None, "-9999", None],
        ["crp", "mixed", 0, 1.5, 7, "<5", None, None],
        ["site", "text", 1, None, None, "NYU, Yale", None, None],
        ["unused", "empty", 3, None, None, None, None, None],
    ]


def test_the_preview_shows_the_first_cells_as_they_were_read():
    assert preview(read(TEXT), n_rows=2, n_columns=3).to_pydict() == {
        "id": ["s1", "s2"],
        "column_1": [0, 1],
        "iq": [99, None],
        "crp": ["1.5", "<5"],
    }

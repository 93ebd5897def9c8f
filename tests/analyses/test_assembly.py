import numpy as np
import pytest

from crossmode.errors import InvalidInputError
from tests.support.studies import dataset_from, dataset_of, new_subjects, subjects_of

X, Y = {"dataset": "x"}, {"dataset": "y"}


def numbered(ids, name="a", **keys):
    return dataset_of({name: list(range(len(ids)))}, ids, **keys)


def reasons(subjects):
    return {row["id"]: row["reason"] for row in subjects.rows.to_pylist() if not row["used"]}


@pytest.mark.parametrize("seed", range(8))
def test_rows_join_by_id_in_key_order_whatever_the_files_order(seed):
    random = np.random.default_rng(seed)
    left, right = (random.permutation(30)[:22] for _ in range(2))
    found = subjects_of(
        x=dataset_of({"a": left}, [f"sub-{n:03d}" for n in left]),
        y=dataset_of({"b": -right}, [str(n) for n in right]),
    )
    shared = sorted(set(left) & set(right))
    assert list(found.x.read()[:, 0]) == list(-found.y[:, 0]) == shared
    assert found.keys["id"].to_pylist() == [f"sub-{n:03d}" for n in shared]
    assert found.rows.num_rows == len({*left, *right})
    assert list(left[found.file_rows]) == shared


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("NDAR_INV01AB", "sub-NDARINV01AB"),
        ("s07", "S7"),
        ("10-001", "sub-10001"),
        ("12", "12.0"),
        ("100000", "1e+05"),
        ("1.2e+07", "sub-12000000"),
        ("sub01", "sub-01"),
        ("1-02-3", "sub-1_02_3"),
    ],
)
def test_ids_match_across_spellings(left, right):
    found = subjects_of(x=numbered([left, "other"]), y=numbered(["other", right], "b"))
    assert found.n_rows == 2


@pytest.mark.parametrize(("left", "right"), [(["01", "1"], ["sub-1"]), (["1-12"], ["11-2"])])
def test_ids_that_are_only_alike_are_not_joined(left, right):
    found = subjects_of(x=numbered([*left, "z"]), y=numbered([*right, "z"], "b"))
    assert found.keys["id"].to_pylist() == ["z"]
    assert any("not one-to-one" in notice for notice in found.notices)


def test_an_id_that_r_wrote_with_an_exponent_finds_its_row(tmp_path):
    (tmp_path / "y.csv").write_text('"","id","b"\n"1",99999,4\n"2",1e+05,5\n"3",100001,6\n')
    found = subjects_of(x=numbered(["100000", "99999"]), y=dataset_from(tmp_path / "y.csv"))
    assert found.y[:, 0].tolist() == [4, 5]


@pytest.mark.parametrize(
    "roles", [("y", "confounds"), ("y", "clusters"), ("confounds", "clusters")], ids="-".join
)
def test_columns_of_one_name_in_two_files_each_leave_out_their_own_gaps(roles):
    ids, spec, datasets = list("abcdefgh"), {}, {}
    for gap, role in enumerate(roles):
        spec[role] = {"dataset": role} | ({"column": "score"} if role == "clusters" else {})
        datasets[role] = dataset_of({"score": np.where(np.eye(8)[gap], np.nan, range(8))}, ids)
    found = subjects_of(spec, **{"x": numbered(ids), "y": numbered(ids, "b")} | datasets)
    assert reasons(found) == {"a": "missing 'score'", "b": "missing 'score'"}


def test_no_overlap_shows_both_sides_and_the_column_that_would_match():
    y = dataset_of({"b": [1, 2], "file": ["Pitt_1", "Pitt_2"]}, ["501", "502"])
    with pytest.raises(InvalidInputError, match=r"'Pitt_1'.*'501'.*column 'file' of `y`"):
        subjects_of(x=numbered(["Pitt_1", "Pitt_2"]), y=y)
    assert subjects_of({"y": Y | {"id_column": "file"}}, x=numbered(["Pitt_2"]), y=y).y == [[2]]


def test_data_without_ids_joins_by_position_only_when_that_is_safe_or_asked_for():
    bare = dataset_of({"b": [5, 6, 7]}, None)
    assert subjects_of(x=dataset_of({"a": [1, 2, 3]}, None), y=bare).y[:, 0].tolist() == [5, 6, 7]
    with pytest.raises(InvalidInputError, match='"join": "position"'):
        subjects_of(x=numbered(["c", "a", "b"]), y=bare)
    paired = subjects_of({"join": "position"}, x=numbered(["c", "a", "b"]), y=bare)
    assert paired.y[:, 0].tolist() == [6, 7, 5]
    with pytest.raises(InvalidInputError, match="2 rows and `y` has 3"):
        subjects_of(x=dataset_of({"a": [1, 2]}, None), y=bare)


def test_unnamed_ids_in_another_order_are_not_paired_by_position():
    roster = np.arange(1001, 1081, 4)
    x = dataset_of({"roster": roster, "a": roster / 8}, None)
    y = dataset_of({"b": roster[::-1] / 8, "code": roster[::-1]}, None)
    with pytest.raises(InvalidInputError, match="'roster' of `x` and 'code' of `y` look like ids"):
        subjects_of(x=x, y=y)
    named = subjects_of(
        {"x": X | {"id_column": "roster"}, "y": Y | {"id_column": "code"}}, x=x, y=y
    )
    assert named.x.read().tolist() == named.y.tolist()
    assert subjects_of({"join": "position"}, x=x, y=y).y[0, 1] == roster[-1]


@pytest.mark.parametrize(
    "form", ["sub-{}_ses-{}", "sub-{}_task-rest_run-{}_bold", "S{}_v{}", "OAS2_000{}_MR{}"]
)
def test_visits_written_into_ids_belong_to_one_subject(form):
    ids = [form.format(subject, visit) for subject in (1, 2) for visit in (1, 2)]
    by_visit = subjects_of(x=numbered(ids), y=numbered(ids[::-1], "b"))
    assert by_visit.subject.tolist() == [0, 0, 1, 1]
    assert by_visit.y[:, 0].tolist() == [3, 2, 1, 0]
    people = by_visit.keys["id"].unique().to_pylist()
    assert subjects_of(x=numbered(ids), y=numbered(people, "b")).y[:, 0].tolist() == [0, 0, 1, 1]


def test_a_visit_written_into_ids_can_be_picked():
    x = numbered(["sub-1_ses-1", "sub-1_ses-2", "sub-2_ses-1", "sub-2_ses-2"])
    y = numbered(["sub-1", "sub-2"], "b", session=["1", "1"])
    found = subjects_of({"x": X | {"where": {"session": [2]}}}, x=x, y=y)
    assert found.x.read().tolist() == [[1], [3]]


def test_ids_in_parts_that_are_no_visits_stay_whole():
    ids = ["002_S_0295", "fam1_t1", "fam1_t2", "NYU_v01", "NYU_v02", "sub-NYU_01", "sub-NYU_02"]
    assert subjects_of(x=numbered(ids), y=numbered(ids, "b")).keys["id"].to_pylist() == ids


def test_a_repeated_id_needs_a_filter_or_a_name_for_the_repeats():
    x = dataset_of({"a": [1, 2, 3, 4], "visit": [2, 1, 1, 2]}, ["p", "p", "q", "q"])
    y = dataset_of({"b": [10, 20]}, ["p", "q"])
    with pytest.raises(InvalidInputError, match="more than one row for the ids 'p', 'q'"):
        subjects_of(x=x, y=y)
    first = subjects_of({"x": X | {"where": {"visit": [1]}, "columns": ["a"]}}, x=x, y=y)
    assert first.x.read().tolist() == [[2], [3]]
    both = subjects_of({"sessions": X | {"column": "visit"}}, x=x, y=y)
    assert both.x.read().tolist() == [[2], [1], [3], [4]]
    assert both.y[:, 0].tolist() == [10, 10, 20, 20]
    assert both.subject.tolist() == [0, 0, 1, 1]
    assert both.keys["session"].to_pylist() == ["1", "2", "1", "2"]


def test_sessions_join_with_sessions_unless_a_filter_picks_one():
    x = numbered(["p", "p", "q"], session=["ses-01", "ses-02", "ses-02"])
    y = dataset_of({"b": [20, 10, 30]}, ["p", "p", "q"], session=["2", "1", "1"])
    found = subjects_of(x=x, y=y)
    assert found.y[:, 0].tolist() == [10, 20]
    assert reasons(found) == {"q": "no matching session or condition"}
    pinned = subjects_of({"y": Y | {"where": {"session": ["1"]}}}, x=x, y=y)
    assert pinned.y[:, 0].tolist() == [10, 10, 30]


def test_every_input_row_is_accounted_for():
    gap = np.nan
    x = dataset_of(np.array([[1, 2, 3]] * 5 + [[gap, gap, 1]] + [[1, 2, 3]] * 2), list("abcdefgh"))
    y = dataset_of({"iq": [1, 2, 3, 4, None, 6, 7, 8], "ok": [1] * 6 + [0, 1]}, list("abcdefgz"))
    found = subjects_of({"y": Y | {"columns": ["iq"], "where": {"ok": [1]}}}, x=x, y=y)
    assert reasons(found) == {
        "e": "missing 'iq'",
        "f": "missing 'most of X'",
        "g": "filtered out by y.where",
        "h": "not in y",
        "z": "not in x",
    }
    assert found.rows.num_rows == 9


def test_losing_most_rows_needs_a_decision():
    data = {
        "x": numbered(list("abcd")),
        "y": dataset_of({"b": [1, 2, 3, 4], "c": [1, None, None, None]}, list("abcd")),
    }
    with pytest.raises(InvalidInputError, match="3 lack 'c'"):
        subjects_of(**data)
    assert subjects_of({"missing": "drop"}, **data).n_rows == 1
    assert np.isnan(subjects_of({"missing": "impute"}, **data).y).sum() == 3


def test_colour_by_changes_neither_rows_nor_columns():
    colours = dataset_of({"hue": ["red"]}, ["b"])
    spec = {"colour_by": {"dataset": "c", "column": "hue"}}
    found = subjects_of(spec, x=numbered(["a", "b"]), y=numbered(["a", "b"], "b"), c=colours)
    colour = found.factors["colour_by"]
    assert [colour.levels[code] for code in colour.codes] == ["n/a", "red"]


def test_globs_and_exclusions_select_columns_but_exact_names_win():
    x = dataset_of({"lh_a": [1], "lh_b": [2], "rh_a": [3], "v[1]": [4], "lh_note": ["ok"]})
    block = X | {"columns": ["v[1]", "lh_*"], "exclude": ["*_b"]}
    found = subjects_of({"x": block}, x=x, y=dataset_of({"b": [0]}))
    assert found.inputs.x.variables == ["v[1]", "lh_a"]
    assert found.x.read().tolist() == [[4, 1]]


SCORES = {
    "iq": [100, 104, 96, 110, 90, 101, 99, 105, 999],
    "dose": ["1", "<5", "3", "4", "5", "6", "7", "8", "9"],
    "site": [1, 2, 3] * 3,
    "sex": ["M", "m", "F"] * 3,
    "age": [20, 21, 22] * 3,
}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"y": Y | {"columns": ["fiq"]}}, "no column 'fiq'. Did you mean 'iq'"),
        ({"y": Y | {"columns": ["id"]}}, "holds the subjects' ids"),
        ({"y": Y | {"columns": ["iq"]}}, "holds '999' for 's00008'.*from 90 to 110"),
        ({"y": Y | {"columns": ["dose"]}}, "'<5' for 's00001'"),
        ({"confounds": Y | {"columns": ["site"]}}, "`categorical` if they are codes"),
        ({"x": Y | {"columns": ["site", "age"]}}, "'age' is selected in both"),
        ({"x": Y | {"columns": ["sex"]}}, "X must be numeric"),
        ({"y": Y | {"where": {"site": [7]}}}, "No row has '7'.*'1', '2', '3'"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(spec, message):
    with pytest.raises(InvalidInputError, match=message):
        subjects_of(
            {"y": Y | {"columns": ["age"]}} | spec, x=dataset_of(np.eye(9)), y=dataset_of(SCORES)
        )


def test_declarations_settle_the_questions():
    spec = {
        "y": Y | {"columns": ["iq"], "numeric": ["iq"]},
        "confounds": Y | {"columns": ["site", "age"], "categorical": ["site"]},
    }
    found = subjects_of(spec, x=dataset_of(np.eye(9)), y=dataset_of(SCORES))
    assert found.inputs.confounds.terms == ["site=1", "site=2", "site=3", "age"]
    assert found.confounds.values[:2].tolist() == [[1, 0, 0, 20], [0, 1, 0, 21]]
    assert found.y.max() == 999


def test_a_name_in_two_blocks_is_kept_once_or_qualified():
    left = dataset_of({"l": [1, 2], "eTIV": [5, 6], "mean": [1, 1]})
    right = dataset_of({"r": [3, 4], "eTIV": [5, 6], "mean": [1, 2]})
    blocks = [{"dataset": "left"}, {"dataset": "right"}]
    found = subjects_of({"x": blocks}, left=left, right=right, y=dataset_of({"b": [0, 1]}))
    assert found.inputs.x.variables == ["l", "eTIV", "x1:mean", "r", "x2:mean"]
    assert found.x.read().tolist() == [[1, 5, 1, 3, 1], [2, 6, 1, 4, 2]]
    first_only = [blocks[0] | {"where": {"l": [1]}}, blocks[1]]
    again = new_subjects(found.inputs, {"x": first_only}, left=left, right=right)
    assert again.x.read().tolist() == [[1, 5, 1, 3, 1]]


def test_new_subjects_are_read_as_the_training_subjects_were():
    x = dataset_of({"a": [1, 2], "b": [3, None], "c": [5, 6]})
    x.labels.missing_codes["b"] = [-9999]
    y = dataset_of({"iq": [1, 2], "site": ["north", "south"]})
    spec = {"y": Y | {"columns": ["iq"]}, "confounds": Y | {"columns": ["site"]}}
    inputs = subjects_of(spec, x=x, y=y).inputs
    new = dataset_of({"c": [7, 8], "site": ["south", "west"], "b": [-9999, 4], "a": [9, 0]})
    request = {"confounds": X, "y": Y}
    found = new_subjects(inputs, request, x=new, y=dataset_of({"iq": [50]}))
    np.testing.assert_array_equal(found.x.read(), [[9, np.nan, 7], [0, 4, 8]])
    np.testing.assert_array_equal(found.confounds.values, [[0, 1], [np.nan, np.nan]])
    np.testing.assert_array_equal(found.y, [[50], [np.nan]])
    assert found.x.has_missing
    with pytest.raises(InvalidInputError, match="fitted with the confounds 'site'"):
        new_subjects(inputs, x=new)
    with pytest.raises(InvalidInputError, match=r"lacks 2 column.*'a', 'c'"):
        new_subjects(inputs, {"confounds": X}, x=dataset_of({"b": [1], "site": ["north"]}))


def test_abide_has_682_complete_subjects(shared_data):
    found = subjects_of(
        {"y": Y | {"columns": ["AGE_AT_SCAN", "FIQ", "VIQ", "PIQ"]}},
        x=dataset_from(shared_data / "abide/connectivity.npz"),
        y=dataset_from(shared_data / "abide/phenotypes.csv"),
    )
    assert (found.n_subjects, found.rows.num_rows) == (682, 1112)


def test_imputed_confounds_are_counted_since_their_effect_stays_in():
    ids, spec = list("abcd"), {"confounds": {"dataset": "c"}, "missing": "impute"}
    c = dataset_of({"age": [30.5, None, 41.5, 52.5], "site": ["u", "v", None, "u"]}, ids)
    found = subjects_of(spec, x=numbered(ids), y=numbered(ids, "b"), c=c)
    assert any(notice.startswith("2 row(s) lack a confound") for notice in found.notices)

"""Files as labs save them, from their readers through the join."""

import nibabel
import numpy as np
import pandas as pd
import pytest

from crossmode.errors import InvalidInputError
from tests.support.studies import dataset_of, new_subjects, subjects_of
from tests.support.tables import read

X, Y = {"dataset": "x"}, {"dataset": "y"}
SCANS = "participant_id,a,b\nsub-01,1,5\nsub-02,2,7\n"
SESSIONS = (
    "participant_id,session_id,a\nsub-01,ses-1,1\nsub-01,ses-2,2\nsub-02,ses-1,3\nsub-02,ses-2,4\n"
)
EVENTS = (
    "study_id,redcap_event_name,age,iq\n"
    "1,baseline_arm_1,30,100\n1,year_1_arm_1,,101\n2,baseline_arm_1,40,110\n2,year_1_arm_1,,111\n"
)
REPEATS = (
    "record_id,redcap_repeat_instrument,redcap_repeat_instance,age,bp,hr\n"
    "1,,,30,,\n1,bp,1,,120,\n1,bp,2,,125,\n1,hr,1,,,60\n2,,,40,,\n2,bp,1,,130,\n"
)


def scores(found):
    return found.y[:, 0].tolist()


def test_one_scan_is_not_paired_with_every_visit_unasked():
    data = {"x": read(SCANS), "y": read(EVENTS)}
    y = Y | {"columns": ["iq"]}
    with pytest.raises(InvalidInputError, match="'redcap_event_name': 'baseline_arm_1', 'year_1"):
        subjects_of({"y": y}, **data)
    later = {"y": y | {"where": {"redcap_event_name": ["year_1_arm_1"]}}}
    first = Y | {"columns": ["age"], "where": {"redcap_event_name": ["baseline_arm_1"]}}
    found = subjects_of(later | {"confounds": first}, **data)
    assert (scores(found), found.confounds.values.tolist()) == ([101, 111], [[30], [40]])
    every = subjects_of({"y": y, "sessions": Y | {"column": "redcap_event_name"}}, **data)
    assert (scores(every), every.subject.tolist()) == ([100, 101, 110, 111], [0, 0, 1, 1])


def test_a_confound_with_sessions_does_not_multiply_the_subjects():
    with pytest.raises(InvalidInputError, match="`confounds` has more than one row"):
        subjects_of(
            {"confounds": {"dataset": "c"}},
            x=read(SCANS),
            y=read("id,iq\n1,9\n2,8\n"),
            c=read(SESSIONS),
        )


@pytest.mark.parametrize(
    ("column", "where", "expected"),
    [
        ("age", {"redcap_repeat_instrument": [None]}, [30, 40]),
        ("age", {"redcap_repeat_instance": [""]}, [30, 40]),
        ("bp", {"redcap_repeat_instrument": ["bp"], "redcap_repeat_instance": [1]}, [120, 130]),
    ],
)
def test_where_picks_among_redcap_repeats_whatever_runs_the_scans_have(column, where, expected):
    x = dataset_of({"a": [1, 2, 3, 4]}, ["1", "1", "2", "2"], run=["1", "2", "1", "2"])
    found = subjects_of({"y": Y | {"columns": [column], "where": where}}, x=x, y=read(REPEATS))
    assert scores(found) == np.repeat(expected, 2).tolist()


def test_a_scanners_runs_are_not_joined_to_a_forms_repeats():
    x = dataset_of({"a": [1, 2, 3]}, ["1", "1", "2"], run=["1", "2", "1"])
    y = Y | {"columns": ["bp"], "where": {"redcap_repeat_instrument": ["bp"]}}
    with pytest.raises(InvalidInputError, match="more than one row for the ids '1'"):
        subjects_of({"y": y}, x=x, y=read(REPEATS))


def test_a_redcap_base_row_is_never_one_more_repeat():
    repeats = read(REPEATS.replace("1,hr,1,,,60\n", ""))
    spec = {"x": X | {"columns": ["age", "bp"]}, "y": Y | {"columns": ["a"]}}
    with pytest.raises(InvalidInputError, match="'redcap_repeat_instance': 'null', '1', '2'"):
        subjects_of(spec, x=repeats, y=read(SCANS))
    spec["sessions"] = X | {"column": "redcap_repeat_instance"}
    found = subjects_of(spec, x=repeats, y=read(SCANS))
    assert found.x.read().tolist() == [[30, 120], [30, 125], [40, 130]]


def test_sessions_and_conditions_of_different_tables_are_not_crossed():
    y = read("id,task,rt\n1,go,5\n1,stop,6\n2,go,7\n2,stop,8\n")
    spec = {"x": [X, {"dataset": "z"}], "y": Y | {"where": {"task": ["go"]}}}
    z = dataset_of({"c": [1, 2, 3, 4]}, ["1", "1", "2", "2"], condition=["go", "stop"] * 2)
    with pytest.raises(InvalidInputError, match=r"`x\.1` has more than one row"):
        subjects_of(spec, x=read(SESSIONS), y=y, z=z)


def test_the_scans_of_one_session_get_that_sessions_scores():
    y = read("id,Session,iq\n1,2,101\n1,1,100\n2,1,110\n2,2,111\n")
    found = subjects_of({"x": X | {"where": {"session_id": ["ses-2"]}}}, x=read(SESSIONS), y=y)
    assert (found.x.read().tolist(), scores(found)) == ([[2], [4]], [101, 111])


def test_freesurfers_longitudinal_ids_join_bids_sessions():
    x = read(
        "lh.aparc.thickness\tlh_a_thickness\n"
        "sub-01_ses-02.long.sub-01\t2.5\nsub-01_ses-01.long.sub-01\t2.25\n"
    )
    found = subjects_of(x=x, y=read(SESSIONS))
    assert (found.x.read().tolist(), scores(found)) == ([[2.25], [2.5]], [1, 2])


@pytest.mark.parametrize("content", [SCANS, SESSIONS, EVENTS, REPEATS])
def test_the_count_of_columns_leaves_out_only_the_id(content):
    assert read(content).n_columns == content.partition("\n")[0].count(",")


def test_columns_are_found_in_another_case_unless_two_could_be_meant():
    y = read("Code,IQ,Site,n,N,Fam\n1,100,A,1,2,f\n2,110,A,3,4,g\n", id_column="code")
    spec = {
        "y": Y | {"columns": ["iq", "N"], "where": {"site": ["a"]}, "id_column": "CODE"},
        "clusters": Y | {"column": "fam"},
    }
    found = subjects_of(spec, x=read(SCANS), y=y)
    assert (found.inputs.y.variables, found.y.tolist()) == (["IQ", "N"], [[100, 2], [110, 4]])
    assert subjects_of({"y": Y | {"columns": ["i*"]}}, x=read(SCANS), y=y).inputs.y.variables == [
        "IQ"
    ]
    with pytest.raises(InvalidInputError, match="no column 'iq'"):
        subjects_of({"y": Y | {"columns": ["iq"]}}, x=read(SCANS), y=read("id,IQ,Iq\n1,2,3\n"))
    assert new_subjects(found.inputs, x=read("id,B,A\n9,4,3\n")).x.read().tolist() == [[3, 4]]


def test_one_new_column_does_not_stand_for_two_of_the_models():
    inputs = subjects_of(x=read("id,ab,AB\n1,2,3\n"), y=read(SCANS)).inputs
    for header in ("ab", "Ab"):
        with pytest.raises(InvalidInputError, match=r"lacks .*'AB'"):
            new_subjects(inputs, x=read(f"id,{header}\n9,4\n"))


def test_a_category_typed_in_several_ways_is_one_but_genotypes_differ():
    y = read(
        "id,iq,smokes,gene\n1,1,no,AA\n2,2,No,Aa\n3,4,no,aa\n4,3,yes,AA\n5,5,YES.,AA\n6,9,yes,aa\n"
    )
    x = dataset_of(np.eye(6), list("123456"))
    spec = {"y": Y | {"columns": ["iq"]}, "confounds": Y | {"exclude": ["iq"]}}
    found = subjects_of(spec, x=x, y=y)
    assert found.inputs.confounds.levels == {"smokes": ["no", "yes"], "gene": ["AA", "Aa", "aa"]}
    assert any("'No', 'YES.' became 'no', 'yes'" in notice for notice in found.notices)
    assert scores(subjects_of({"y": Y | {"where": {"smokes": ["no"]}}}, x=x, y=y)) == [1, 2, 4]


def test_one_new_subject_gets_the_training_codes_and_categories():
    x = read(SCANS, missing_values=[555])
    y = read(
        "id,iq,age,site,sex\n1,90,30,01,male\n2,95,40,02,female\n", missing_values={"age": [-1]}
    )
    confounds = Y | {"exclude": ["iq"], "categorical": ["site"]}
    spec = {"y": Y | {"columns": ["iq"]}, "confounds": confounds, "missing": "impute"}
    inputs = subjects_of(spec, x=x, y=y).inputs
    one = "a,b,age,site,Sex\n555,4,-1,2,Male\n"
    found = new_subjects(inputs, {"confounds": X}, x=read(one))
    np.testing.assert_array_equal(found.x.read(), [[np.nan, 4]])
    np.testing.assert_array_equal(found.confounds.values, [[np.nan, 0, 1, 0, 1]])
    with pytest.raises(InvalidInputError, match="'age' of `confounds` holds '999'"):
        new_subjects(inputs, {"confounds": X}, x=read(one.replace("-1", "999")))


@pytest.mark.parametrize("cell", ["2021-03-{:02d}", "{} years"])
def test_dates_and_distinct_text_are_not_categories_unasked(cell):
    rows = "".join(f"{n},{n * n},{cell.format(n)}\n" for n in range(1, 13))
    data = {
        "x": dataset_of(np.eye(12), list(map(str, range(1, 13)))),
        "y": read(f"id,iq,c\n{rows}"),
    }
    confounds = Y | {"columns": ["c"]}
    with pytest.raises(InvalidInputError, match="12 different values in 12 rows"):
        subjects_of({"confounds": confounds}, **data)
    declared = subjects_of({"confounds": confounds | {"categorical": ["c"]}}, **data)
    assert len(declared.inputs.confounds.terms) == 12


def test_new_images_must_lie_on_the_models_grid():
    def images(origin):
        affine = np.eye(4)
        affine[0, 3] = origin
        image = nibabel.Nifti1Image(np.arange(16, dtype="f4").reshape(2, 2, 2, 2), affine)
        return read(image.to_bytes(), "maps.nii")

    inputs = subjects_of(x=images(0), y=read("iq\n90\n95\n")).inputs
    assert new_subjects(inputs, x=images(0)).n_rows == 2
    with pytest.raises(InvalidInputError, match=r"another grid.*40\.0"):
        new_subjects(inputs, x=images(40))


def test_a_wider_table_without_names_is_not_cut_down_to_the_models_columns():
    inputs = subjects_of(x=read("1.5,2.5\n3.5,4.5\n"), y=read("iq\n90\n95\n")).inputs
    assert new_subjects(inputs, x=read("5.5,6.5\n")).x.read().tolist() == [[5.5, 6.5]]
    with pytest.raises(InvalidInputError, match="3 columns without names"):
        new_subjects(inputs, x=read("4.5,5.5,6.5\n"))


@pytest.mark.parametrize("where", [{"session": [2]}, {"session_id": ["ses-02"]}, {"ses": ["2"]}])
def test_where_takes_a_session_in_any_spelling_that_a_join_would(where):
    x = dataset_of({"a": [1, 2, 3, 4]}, ["1", "1", "2", "2"], session=["01", "02"] * 2)
    found = subjects_of({"x": X | {"where": where}}, x=x, y=read("id,iq\n1,90\n2,95\n"))
    assert found.x.read().tolist() == [[2], [4]]


def test_a_missing_score_keeps_its_place_in_a_file_of_one_column():
    y = read(pd.DataFrame({"iq": [90, None, 110]}).to_csv(index=False) + "\n")
    found = subjects_of(x=read("a\n1.5\n2.5\n3.5\n"), y=y)
    assert (found.x.read().tolist(), scores(found)) == ([[1.5], [3.5]], [90, 110])


@pytest.mark.parametrize("date", ["2021-03-0{}", "0{}/03/2021", "{}.3.21", "0{}-Mar-2021"])
def test_dates_are_never_taken_for_ids(date):
    rows = "".join(f"{date.format(n)},P{n},{n}.5\n" for n in range(1, 4))
    assert read(f"seen,code,a\n{rows}").id_column == "code"


def test_missing_values_name_a_column_in_any_case():
    dataset = read("id,IQ\n1,555\n2,refused\n3,90\n", missing_values={"iq": [555, "refused"]})
    assert dataset.cells("IQ") == [None, None, "90"]
    assert dataset.codes_of(["IQ"]) == {"IQ": [555]}


def test_text_that_is_declared_numeric_never_becomes_a_category():
    y = read("id,session,iq,dose\n1,1,90,5mg\n2,2,95,10mg\n")
    for name, message in (("dose", "not numbers: '5mg'"), ("session", "is a key")):
        spec = {
            "y": Y | {"columns": ["iq"]},
            "confounds": Y | {"columns": [name], "numeric": [name]},
        }
        with pytest.raises(InvalidInputError, match=message):
            subjects_of(spec, x=read(SCANS), y=y)


def test_a_models_variables_are_found_among_keys_and_bookkeeping():
    spec = {"y": Y | {"columns": ["b"]}, "confounds": X | {"columns": ["session_id"]}}
    inputs = subjects_of(spec, x=read(SESSIONS), y=read(SCANS)).inputs
    counting = "id,session_id,a\n" + "".join(f"p{n},ses-2,{n}\n" for n in range(10))
    found = new_subjects(inputs, {"confounds": X}, x=read(counting))
    assert found.x.read()[:, 0].tolist() == list(range(10))
    assert found.confounds.values.tolist() == [[0, 1]] * 10


def test_a_table_with_two_numberings_that_both_match_is_not_joined_by_a_guess():
    x, y = read("ID,a\n1,10\n2,20\n3,30\n"), read("record_id,ID,iq\n1,3,33\n2,1,11\n3,2,22\n")
    with pytest.raises(InvalidInputError, match="Both 'record_id' and 'ID' of `y`"):
        subjects_of(x=x, y=y)
    assert scores(subjects_of({"y": Y | {"id_column": "ID"}}, x=x, y=y)) == [11, 22, 33]
    assert scores(subjects_of({"y": Y | {"id_column": "record_id"}}, x=x, y=y)) == [33, 11, 22]
    assert scores(subjects_of(x=x, y=read("record_id,ID,iq\n2,02,22\n1,01,11\n"))) == [11, 22]


@pytest.mark.parametrize(
    ("name", "ids"), [("RID", ["7", "21", "35"]), ("participant_id", ["1.1", "1.10", "2.1"])]
)
def test_numeric_ids_under_a_telling_name_are_joined_by(name, ids):
    x = read(f"{name},a\n{ids[0]},10\n{ids[1]},20\n{ids[2]},30\n")
    y = read(f"{name},iq\n{ids[2]},-30\n{ids[0]},-10\n{ids[1]},-20\n")
    found = subjects_of(x=x, y=y)
    assert (found.x.read() + found.y).tolist() == [[0], [0], [0]]


def test_minus_99_far_below_a_score_is_asked_about():
    y = read("participant_id,iq\nsub-01,-99\nsub-02,101\nsub-03,104\n")
    with pytest.raises(InvalidInputError, match="holds '-99' for 'sub-01'"):
        subjects_of(x=read(SCANS + "sub-03,3,9\n"), y=y)


def two_scans_each(first, second):
    ids = [form.format(100 + subject) for form in (first, second) for subject in range(12)]
    x, y = (read(f"id,{name}\n" + "".join(f"{each},1\n" for each in ids)) for name in "ab")
    return subjects_of(x=x, y=y)


@pytest.mark.parametrize(
    "forms", [("S{}_T1", "S{}_T2"), ("S{}_LR", "S{}_RL"), ("pre_{}", "post_{}")]
)
def test_time_points_and_phase_directions_in_ids_are_one_subjects(forms):
    found = two_scans_each(*forms)
    assert (found.n_rows, found.n_subjects, found.notices) == (24, 12, [])


@pytest.mark.parametrize("form", ["{}.5%", "{} mg", "{}y", "${}"])
def test_numbers_with_a_unit_are_not_taken_for_categories(form):
    x = read("id,a\n" + "".join(f"s{row},{row / 2}\n" for row in range(60)))
    y = read("id,b\n" + "".join(f"s{row},{form.format(row % 15)}\n" for row in range(60)))
    with pytest.raises(InvalidInputError, match="without a unit"):
        subjects_of(x=x, y=y)
    assert subjects_of({"y": Y | {"categorical": ["b"]}}, x=x, y=y).y.shape == (60, 15)


def test_an_empty_column_of_ids_is_named_as_the_cause():
    with pytest.raises(InvalidInputError, match="its column 'participant_id' is empty"):
        subjects_of(x=read(SCANS), y=read("participant_id,iq\n,100\n,101\n"))

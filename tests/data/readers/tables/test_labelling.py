import json

import numpy as np
import pandas as pd
import pytest

from crossmode.errors import InvalidInputError
from tests.support.tables import contents, numbers, read


@pytest.mark.parametrize(
    ("text", "id_column"),
    [
        ("site,Subject ID,a\nx,1,1.5\nx,2,2.5\n", "Subject ID"),
        ("id,participant_id,a\n1,p1,1.5\n2,p2,2.5\n", "participant_id"),
        ("code,a\nx1,1.5\nx2,2.5\n", "code"),
        ("code,a\n001,1.5\n002,2.5\n", "code"),
        ("a,code\n1.5,x1\n2.5,x2\n", "code"),
        (",a\n50002,1.5\n50007,2.5\n", "column_1"),
        ("subject,a\ns1,1\ns1,2\n,3\n", "subject"),
        ("a,scanned\n1.5,2020-01-02\n2.5,2020-03-04\n", None),
        ("iq,a\n99,1.5\n<70,2.5\n104,1\n", None),
        ("sex,a\nM,1\nF,2\nM,3\n", None),
        ("ID,a\n0.25,1\n0.5,2\n", None),
    ],
)
def test_the_id_column_is_found_by_name_then_by_content(text, id_column):
    assert read(text).id_column == id_column


def test_ids_stay_as_written_in_any_column():
    ids = ["001", "12345678901234567890", "5E10", "7"]
    dataset = read("id,other\n" + "".join(f"{each},{each}\n" for each in ids))
    assert dataset.cells("id") == dataset.cells("other") == ids


def test_the_id_column_can_be_chosen():
    assert read("id,scan\na,1.10\nb,1.1\n", id_column="scan").cells("scan") == ["1.10", "1.1"]
    with pytest.raises(InvalidInputError, match="The nearest are 'scan'"):
        read("id,scan\na,1\n", id_column="scans")


def test_row_counters_and_copies_of_the_id_are_bookkeeping():
    frame = pd.DataFrame({"case": range(1, 31), "eid": range(700, 730), "age": 20.5})
    frame["scan"] = frame["eid"]
    assert set(read(frame.to_csv()).labels.bookkeeping) == {"column_1", "case", "scan"}
    filtered = read(frame[["age"]].sample(12, random_state=0).to_csv())
    assert (filtered.id_column, filtered.labels.bookkeeping) == (
        None,
        {"column_1": "a row counter"},
    )


@pytest.mark.parametrize(
    ("header", "n_rows", "counters"),
    [("X,age", 12, {"X"}), ("X.1,age", 12, {"X.1"}), ("X,Y", 12, set()), ("X,age", 4, set())],
)
def test_rs_old_row_numbers_are_no_data_even_when_reordered(header, n_rows, counters):
    rows = np.random.default_rng(0).permutation(n_rows) + 1
    dataset = read(f"id,{header}\n" + "".join(f"s{row},{row},20.5\n" for row in rows))
    assert set(dataset.labels.bookkeeping) == counters


def test_a_few_text_cells_leave_the_numbers_readable():
    dataset = read("id,crp,ok\na,1.5,TRUE\nb,<5,false\nc,NA,\n")
    assert dataset.labels.text == {"crp": ["1.5", "<5", None]}
    assert (numbers(dataset, "crp"), numbers(dataset, "ok")) == ([1.5, None, None], [1, 0, None])


CODED = "id,iq,shift,region\na,-999,-999,NA\nb,-9999,-1200,EU\nc,99,800,-9999\nd,NA,-9999,EU\n"


def test_usual_codes_are_missing_unless_other_values_are_of_their_size():
    dataset = read(CODED)
    assert contents(dataset)["iq"] == [None, None, 99, None]
    assert contents(dataset)["shift"] == [-999, -1200, 800, None]
    assert contents(dataset)["region"] == [None, "EU", None, "EU"]
    assert dataset.labels.missing_codes == {
        "iq": [-9999, -999],
        "shift": [-9999],
        "region": [-9999],
    }
    assert "-999 was read as missing in 'iq'." in dataset.notices


def test_the_users_markers_replace_the_rule():
    everywhere = contents(read(CODED + "e,refused,1,Refused\n", missing_values=[99, "refused"]))
    assert everywhere["iq"] == [-999, -9999, None, None, None]
    assert everywhere["region"] == ["NA", "EU", "-9999", "EU", None]
    by_column = contents(read(CODED, missing_values={"shift": ["800"]}))
    assert by_column["iq"] == [None, None, 99, None]
    assert by_column["shift"] == [-999, -1200, None, -9999]
    assert numbers(read("id,a\ns1,inf\ns2,1\n", missing_values=["inf"]), "a") == [None, 1]
    with pytest.raises(InvalidInputError, match="missing_values names 'fiq'"):
        read(CODED, missing_values={"fiq": [0]})


def test_columns_named_as_edges_give_the_geometry():
    assert read(",id,b~a,c~a,c~b\n0,s1,.1,.2,.3\n1,s2,.2,.3,.4\n").labels.geometry.regions == [
        *"abc"
    ]


def test_a_session_column_is_a_key_but_socio_economic_status_is_not():
    dataset = read("participant_id,SES,session_id\nsub-1,3,ses-01\nsub-1,3,ses-02\n")
    assert dataset.labels.keys["session"].values == ["ses-01", "ses-02"]
    assert dataset.columns == ["SES"]


def test_a_bids_sessions_file_takes_its_subject_from_its_name():
    dataset = read("session_id\tmood\nses-pre\t3\nses-post\tn/a\n", "sub-07_sessions.tsv")
    assert contents(dataset) == {
        "participant_id": ["sub-07", "sub-07"],
        "session_id": ["ses-pre", "ses-post"],
        "mood": [3, None],
    }


def test_a_bids_sidecar_names_the_levels(tmp_path):
    sidecar = tmp_path / "participants.json"
    sidecar.write_text(
        json.dumps({"sex": {"Levels": {"1": "male", "2": {"Description": "female"}}}})
    )
    dataset = read("participant_id\tsex\nsub-1\t1\nsub-2\t2\n", dictionary=sidecar)
    assert dataset.labels.levels == {"sex": {"1": "male", "2": "female"}}


def test_an_nda_file_loses_its_descriptions_and_record_numbers():
    rows = [
        ["collection_id", "abcd_tbss01_id", "subjectkey", "src_subject_id", "eventname", "score"],
        ["collection_id", "abcd_tbss01_id", "The NDAR GUID", "Lab's id", "The event", "Raw score"],
        ["2573", "811", "NDAR_INV01", "NDAR_INV01", "baseline", "88"],
        ["2573", "945", "NDAR_INV02", "NDAR_INV02", "baseline", ""],
    ]
    dataset = read("".join('"' + '"\t"'.join(row) + '"\n' for row in rows), "abcd_tbss01.txt")
    assert [key.column for key in dataset.labels.keys.values()] == ["subjectkey", "eventname"]
    assert set(dataset.columns) - dataset.labels.bookkeeping.keys() == {"score"}
    assert numbers(dataset, "score") == [88, None]


@pytest.mark.parametrize("delimiter", ["\t", " ", ",", ";"])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_freesurfer_thickness_of_zero_is_missing(delimiter, transposed):
    cells = np.array(
        [
            ["lh.aparc.thickness", "lh_cuneus_thickness", "lh_insula_thickness", "holes"],
            ["101", "2.5", "0.0", "0.0"],
            ["102", "2.25", "3.125", "4.0"],
        ]
    )
    text = "\n".join(map(delimiter.join, cells.T if transposed else cells))
    assert contents(read(text, "lh.txt")) == {
        "lh.aparc.thickness": ["101", "102"],
        "lh_cuneus_thickness": [2.5, 2.25],
        "lh_insula_thickness": [None, 3.125],
        "holes": [0, 4],
    }


def test_freesurfer_timepoints_belong_to_one_subject():
    text = "Measure:volume\tCSF\nsub-1_ses-a.long.sub-1\t9\nbert_tp2.long.bert\t8\n"
    keys = read(text, "aseg.tsv").labels.keys
    assert (keys["id"].values, keys["session"].values) == (["sub-1", "bert"], ["ses-a", "tp2"])


def test_redcap_repeats_take_their_events_values():
    text = (
        "code,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,age,arm,bp,hr\n"
        "1,pre,,,30,left,,\n1,pre,bp,1,,,110,\n1,pre,hr,1,,,,60\n1,post,bp,1,,,120,\n"
    )
    found = contents(read(text))
    assert found["redcap_repeat_instance"] == [None, "1", "1", "1"]
    assert found["age"] == [30, 30, 30, None]
    assert found["arm"] == ["left", "left", "left", None]
    assert found["bp"] == [None, 110, None, 120]

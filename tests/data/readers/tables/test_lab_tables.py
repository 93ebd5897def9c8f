"""Public files as they are. The expected figures are those of the data folder's READMEs."""

import numpy as np
import pytest

from crossmode.data.readers.tables.matrix import read_matrix
from crossmode.limits import Limits
from tests.support.tables import cell, contents, numbers, read_file


@pytest.fixture
def lab(shared_data):
    return shared_data / "lab-files"


@pytest.mark.parametrize(
    ("path", "shape", "id_column", "subject", "column", "value"),
    [
        ("redcapr/simple/data.csv", (5, 24), "record_id", "5", "height", 193.04),
        ("redcapr/simple/data.csv", (5, 24), "record_id", "1", "sex", 0),
        ("redcapr/checkboxes-1/data.csv", (4, 13), "record_id", "1", "check_two___c", 1),
        ("redcapr/longitudinal/data.csv", (18, 125), "study_id", "100", "bmi", 31.3),
        ("redcapr/repeating-instruments/data.csv", (6, 15), "record_id", "1", "age", 8.9),
        ("redcapr/multilevel-model-1/data.csv", (220, 19), "patient_id", "1001", "cog_1", None),
        ("redcapr/decimal-comma/data.csv", (4, 6), "record_id", "1", "height", 1.54),
        ("redcapr/decimal-comma/data.csv", (4, 6), "record_id", "1", "bmi", 22.1),
        (
            "redcapr/simple/dictionary.csv",
            (16, 18),
            "Variable / Field Name",
            "race",
            "Field Type",
            "checkbox",
        ),
        ("abide2/ABIDEII_Composite_Phenotypic.csv", (1114, 348), "SUB_ID", "29006", "FIQ", 131),
        ("enigma/cov.csv", (20, 9), "SubjID", "sub-PX003", "ICV", 1684160),
        ("enigma/metr1_SubVol.csv", (20, 18), "SubjID", "sub-PX003", "Lthal", 7700.2),
        (
            "enigma/metr2_CortThick.csv",
            (20, 74),
            "SubjID",
            "sub-PX003",
            "L_bankssts_thickavg",
            2.564,
        ),
        ("modelarrayio/cohort_FA.csv", (20, 6), "subject_id", "sub-01", "age", 18),
        ("atlaspack/atlas-4S156Parcels_dseg.tsv", (156, 9), "label", "LH-Pu", "index", 101),
    ],
)
def test_lab_files_read_as_documented(lab, path, shape, id_column, subject, column, value):
    dataset = read_file(lab / path)
    assert (dataset.n_rows, len(contents(dataset))) == shape
    assert dataset.id_column == id_column
    assert cell(dataset, subject, column) == value


def test_abide_has_its_ids_counters_and_codes_told_apart(shared_data):
    dataset = read_file(shared_data / "abide/phenotypes.csv")
    assert dataset.id_column == "SUB_ID"
    assert set(dataset.labels.bookkeeping) == {"column_1", "Unnamed: 0", "X", "subject"}
    assert not (dataset.values == -9999).any()
    scores = [dataset.positions[name] for name in ("AGE_AT_SCAN", "FIQ", "VIQ", "PIQ")]
    complete = np.array(dataset.cells("SUB_ID"))[np.isfinite(dataset.values[:, scores]).all(axis=1)]
    scanned = np.load(shared_data / "abide/connectivity.npz")["ids"].astype(str)
    assert len(np.intersect1d(complete, scanned)) == 682


def test_redcap_events_and_repeats_are_keys(lab):
    events = read_file(lab / "redcapr/longitudinal/data.csv")
    assert events.labels.keys["session"].values[2] == "visit_1_arm_1"
    assert numbers(events, "vld5")[2] == 0.34
    repeats = read_file(lab / "redcapr/repeating-instruments/data.csv")
    assert repeats.labels.keys["run"].values[:4] == [None, "1", "2", "3"]
    assert (numbers(repeats, "bp_systolic")[3], numbers(repeats, "age")[3]) == (112, 8.9)
    assert {"demographics_complete", "bp_complete"} <= repeats.labels.bookkeeping.keys()


def test_a_redcap_dictionary_gives_levels_and_identifiers(lab):
    folder = lab / "redcapr/simple"
    labels = read_file(folder / "data.csv", dictionary=folder / "dictionary.csv").labels
    assert labels.levels["sex"] == {"0": "Female", "1": "Male"}
    assert list(labels.bookkeeping.values()).count("flagged as identifying") == 6


def test_spss_missing_codes_and_labels_are_taken_from_the_file(lab):
    dataset = read_file(lab / "pyreadstat/sample_missing.sav")
    assert numbers(dataset, "mynum") == [1.1, 1.2, -1000.3, -1.4, 1000.3, None, None]
    assert dataset.labels.missing_codes["myord"] == [-3, -1]
    assert dataset.labels.levels["mylabl"]["2"] == "Female"
    assert dataset.cells("mydate")[0] == "2018-05-06"


def test_an_untidy_workbook_reads_as_documented(lab):
    dataset = read_file(lab / "janitor/dirty_data.xlsx")
    assert (dataset.values.shape, dataset.id_column) == ((12, 11), None)
    assert numbers(dataset, "% Allocated")[0] == 0.75
    assert dataset.cells("Subject")[3] == "#REF!"
    assert {"Certification", "Certification_2"} <= set(dataset.columns)


def test_giga_connectomes_header_of_numbers_is_no_data(lab):
    path = min((lab / "giga-connectome").glob("*.tsv"))
    values = read_matrix(path.read_bytes(), path.name, Limits()).values
    assert (values.shape, values[0, 1], values[0, 99]) == ((100, 100), 0.48046985, 0.5200146)

"""A model takes only the kind of connectivity that it was trained on."""

import numpy as np
import pytest

from crossmode.errors import InvalidInputError
from tests.support import imaging, tables
from tests.support.studies import new_subjects, subjects_of

IDS = [f"sub-{number}" for number in range(6)]
SERIES = np.random.default_rng(0).normal(size=(6, 40, 4))
R = np.array([np.corrcoef(series.T) for series in SERIES])
SCORES = "id,iq\n" + "".join(f"{subject},{90 + row}\n" for row, subject in enumerate(IDS))


@pytest.fixture
def read(tmp_path):
    def read(form, **options):
        if form == "series":
            np.savez(path := tmp_path / "x.npz", values=SERIES, ids=IDS)
            return imaging.read(path, content="time_series", **options)
        hollow = R - np.eye(4)
        values = {"r": R, "hollow r": hollow, "z": np.arctanh(hollow), "counts": 50 * hollow}
        np.savez(path := tmp_path / "x.npz", values=values[form], ids=IDS)
        return imaging.read(path, **options)

    return read


def applied(trained, new):
    inputs = subjects_of({}, x=trained, y=tables.read(SCORES)).inputs
    stored = type(inputs).model_validate_json(inputs.model_dump_json())
    return new_subjects(stored, {"x": {"dataset": "x"}}, x=new).x.read()


@pytest.mark.parametrize(
    ("trained", "new", "said"),
    [
        (("r", {"fisher_z": True}), ("r", {}), r"holds correlations \(r\).*options.fisher_z"),
        (("r", {"fisher_z": True}), ("hollow r", {}), "within ±1.*trained on Fisher's z"),
        (("hollow r", {}), ("r", {"fisher_z": True}), "holds Fisher's z.*without"),
        (("series", {}), ("series", {"fisher_z": True}), "holds Fisher's z"),
        (("series", {}), ("counts", {}), "beyond ±1"),
        (("series", {"connectivity": "partial"}), ("series", {}), "Pearson.*set to 'partial'"),
    ],
)
def test_another_kind_of_connectivity_is_refused(read, trained, new, said):
    with pytest.raises(InvalidInputError, match=said):
        applied(read(trained[0], **trained[1]), read(new[0], **new[1]))


@pytest.mark.parametrize(
    ("form", "options"), [("series", {"fisher_z": True}), ("z", {"already_z": True})]
)
def test_the_same_kind_is_taken_however_it_came(read, form, options):
    found = applied(read("r", fisher_z=True), read(form, **options))
    np.testing.assert_allclose(found, np.arctanh(imaging.lower(R)))


def test_fisher_z_applies_to_the_edges_of_a_table():
    dataset = tables.read("id,age,b~a,c~a\ns1,30,0.5,-0.1\ns2,41,0.25,NA\n", fisher_z=True)
    expected = [[30, np.arctanh(0.5), np.arctanh(-0.1)], [41, np.arctanh(0.25), np.nan]]
    np.testing.assert_array_equal(dataset.values, expected)
    assert dataset.ranges[2, 1] == np.arctanh(0.5)


def test_new_subjects_may_list_the_regions_in_another_order(tmp_path):
    def matrices(values, order):
        names = np.array(list("ABCD"))[order]
        path = tmp_path / "x.npz"
        np.savez(path, values=values[:, order][:, :, order], ids=IDS, regions=names)
        return imaging.read(path)

    found = applied(matrices(R, [0, 1, 2, 3]), matrices(R, [2, 0, 3, 1]))
    np.testing.assert_allclose(found, imaging.lower(R))


@pytest.mark.parametrize(("name", "step"), [("time", 0.72), ("", 1), ("", 0.8)])
def test_the_clock_of_a_time_series_is_no_region(tmp_path, name, step):
    files = {
        f"{subject}.tsv": imaging.text(np.c_[np.arange(40) * step, series], [name, *"ABCD"])
        for subject, series in zip(IDS, SERIES, strict=True)
    }
    dataset = imaging.read(imaging.archive(tmp_path / "x.zip", files))
    assert dataset.columns[0] == "B~A"
    np.testing.assert_allclose(dataset.values, imaging.lower(R))

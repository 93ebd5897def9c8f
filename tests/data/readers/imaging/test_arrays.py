import struct
import tracemalloc

import h5py
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from crossmode.errors import InvalidInputError
from tests.support.imaging import cells, connectomes, keys, lower, mat, npy, read, write

VALUES = np.arange(12.0).reshape(3, 4) / 7
IDS = ["001", "002", "Ø3"]
NAMES = ["a", "bb", "c", "d"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("stored", "kept"),
    [("f4", "f4"), (">f4", "f4"), ("f8", "f8"), ("i2", "f4"), ("i8", "f8"), ("?", "f4")],
)
def test_npy_keeps_its_values_in_the_narrowest_float_that_holds_them(tmp_path, stored, kept, order):
    values = np.array(np.random.default_rng(0).normal(size=(5, 300)) * 9, stored, order=order)
    dataset = read(write(tmp_path / "x.npy", npy(values)))
    assert_array_equal(dataset.values, values)
    assert dataset.values.dtype == kept
    assert dataset.values.flags.c_contiguous
    assert (dataset.columns[:2], dataset.id_column) == (["column_1", "column_2"], None)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.h5"])
def test_large_arrays_are_mapped_and_not_copied(tmp_path, name):
    values, path = np.ones((8000, 500), dtype=np.float32), tmp_path / name
    if name == "x.h5":
        with h5py.File(path, "w") as file:
            file["x"] = values
    else:
        (np.save if name == "x.npy" else np.savez_compressed)(path, values)
    read(path)
    tracemalloc.start()
    read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2


def labelled_files(folder):
    np.savez(folder / "x.npz", values=VALUES, ids=IDS, columns=NAMES, other=np.eye(2))
    write(folder / "x.mat", mat(X=VALUES, ids=cells(IDS), columns=np.array(NAMES), tr=2.0))
    study = {"X": VALUES, "subject_ids": cells(IDS), "columns": cells(NAMES)}
    write(folder / "struct.mat", mat(True, study=study))
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_dataset("group/x", data=VALUES, compression="gzip")
        file["group/ids"], file["columns"] = IDS, np.array(NAMES, dtype="S")
    matlab_73(folder / "new.mat", X=VALUES, ids=IDS, columns=NAMES)


def matlab_73(path, **variables):
    """As MATLAB lays it out: axes reversed, text as 16-bit codes, cells as references."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def store(name, value):
            if isinstance(value, list):
                stored = [store(f"#refs#/{name}{i}", item).ref for i, item in enumerate(value)]
                data, kind = np.array([stored], dtype=h5py.ref_dtype), "cell"
            elif isinstance(value, str):
                data, kind = np.array([[ord(letter)] for letter in value], "u2"), "char"
            else:
                data, kind = value.T, "double"
            node = file.create_dataset(name, data=data)
            node.attrs["MATLAB_class"] = np.bytes_(kind)
            return node

        for name, value in variables.items():
            store(name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


@pytest.mark.parametrize("name", ["x.npz", "x.mat", "struct.mat", "x.h5", "new.mat"])
def test_ids_and_column_names_come_from_the_arrays_beside_the_values(tmp_path, name):
    labelled_files(tmp_path)
    dataset = read(tmp_path / name)
    assert_array_equal(dataset.values, VALUES)
    assert (keys(dataset), dataset.columns) == ({"id": IDS}, NAMES)


def matlab_object(name):
    """A variable of MATLAB's class `string`, as a v5 file stores it."""

    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    words = b"".join(element(1, word) for word in (name.encode(), b"MCOS", b"string"))
    handle = mat(x=np.uint32([0xDD000000, 2, 1, 1, 1, 1]))[128:]
    return element(14, element(6, struct.pack("<II", 17, 0)) + words + handle)


def test_a_matlab_object_is_an_error_only_where_it_is_needed(tmp_path):
    path = write(tmp_path / "x.mat", mat(X=VALUES) + matlab_object("note"))
    assert_array_equal(read(path).values, VALUES)
    with pytest.raises(InvalidInputError, match=r"'ids' is a MATLAB object.*cellstr"):
        read(write(path, mat(X=VALUES) + matlab_object("ids")))


def test_numeric_ids_lose_their_decimal_point_and_show_which_axis_is_subjects(tmp_path):
    dataset = read(write(tmp_path / "x.mat", mat(X=VALUES.T, subjects=[50003.0, 7, 8])))
    assert keys(dataset) == {"id": ["50003", "7", "8"]}
    assert_array_equal(dataset.values, VALUES)


def test_a_column_of_ids_is_never_a_feature(tmp_path):
    np.savez(tmp_path / "x.npz", values=[[11, 0.5], [12, 0.7]], columns=["subject", "age"])
    dataset = read(tmp_path / "x.npz")
    assert (keys(dataset), dataset.columns) == ({"id": ["11", "12"]}, ["age"])


@pytest.mark.parametrize(
    "listed",
    ["001\n002\nØ3\n", "participant_id\r\n001\r\n002\r\nØ3\r\n", "age,id\n5,001\n6,002\n7,Ø3"],
)
def test_the_subjects_companion_gives_ids_in_order(tmp_path, listed):
    path = write(tmp_path / "x.npy", npy(VALUES))
    assert keys(read(path, subjects=write(tmp_path / "s.csv", listed))) == {"id": IDS}


def test_the_subjects_companion_cannot_swap_a_file_s_own_ids(tmp_path):
    np.savez(tmp_path / "x.npz", values=VALUES, ids=list("abc"))
    with pytest.raises(InvalidInputError, match="ids of its own"):
        read(tmp_path / "x.npz", subjects=write(tmp_path / "s.txt", "b\na\nc\n"))


def test_missing_codes_are_blanked_without_changing_the_file(tmp_path):
    values = np.random.default_rng(0).normal(100, 15, size=(30, 2))
    values[3, 1] = -9999
    dataset = read(path := write(tmp_path / "x.npy", npy(values)))
    assert np.argwhere(np.isnan(dataset.values)).tolist() == [[3, 1]]
    assert dataset.labels.missing_codes == {"column_2": [-9999]}
    assert np.load(path)[3, 1] == -9999


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": VALUES, "y": VALUES}, r"options.variable to one of 'x \(3 × 4\)', 'y \(3 × 4\)'"),
        ({"rois": VALUES, "age": [5, 6, 7]}, "several arrays"),
        ({"x": VALUES, "ids": ["a", "b"]}, "2 entries.*3 subjects"),
        ({"x": VALUES, "columns": ["a", "b"]}, "names 2 columns"),
        ({"x": VALUES, "columns": list("abca")}, "repeats 'a'"),
        ({"x": VALUES, "ids": np.array(IDS, dtype=object)}, "pickles are never loaded"),
        ({"x": np.array([{}])}, "pickles are never loaded"),
        ({"x": VALUES * 1j}, "no array of real numbers"),
        ({"x": np.ones((2, 2, 2, 2))}, "up to three axes"),
        ({"x": np.array([[1, 2], [3, np.inf]])}, "(?i)infinit"),
        ({"x": np.arange(45.0).reshape(3, 3, 5)}, "options.subject_axis"),
    ],
)
def test_an_unusable_or_ambiguous_file_is_refused_with_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(InvalidInputError, match=message):
        read(tmp_path / "x.npz")


@pytest.mark.parametrize("count", [3, 5, 8])
@pytest.mark.parametrize("layout", ["first", "last", "cells", "cells 7.3", "last 7.3"])
def test_a_stack_of_connectomes_gives_the_lower_triangle(tmp_path, layout, count):
    stack, path = connectomes(count, 5), tmp_path / "x.mat"
    last = stack.transpose(1, 2, 0)
    if "7.3" in layout:
        matlab_73(path, fc=list(stack) if "cells" in layout else last)
    else:
        write(path, mat(fc={"first": stack, "last": last, "cells": cells(stack)}[layout]))
    dataset = read(path, regions=write(tmp_path / "r.txt", "A\nB\nC\nD\nE\n"))
    assert_array_equal(dataset.values, lower(stack))
    assert dataset.columns[:4] == ["B~A", "C~A", "C~B", "D~A"]


def test_one_asymmetric_matrix_makes_all_keep_both_triangles(tmp_path):
    stack = connectomes(4, 3)
    stack[2, 0, 1] = 0.123
    np.savez(tmp_path / "x.npz", values=stack, regions=list("abc"))
    dataset = read(tmp_path / "x.npz")
    assert not dataset.labels.geometry.symmetric
    assert len(dataset.columns) == 6
    for name, column in zip(dataset.columns, dataset.values.T, strict=True):
        assert_allclose(column, stack[:, "abc".index(name[0]), "abc".index(name[2])])


@pytest.mark.parametrize("half", [np.triu, np.tril])
def test_matrices_with_one_filled_triangle_read_as_the_full_ones(tmp_path, half):
    stack = connectomes(3, 5)
    assert_allclose(read(write(tmp_path / "x.npy", npy(half(stack)))).values, lower(stack))


def test_fisher_z_applies_to_correlations_only(tmp_path):
    stack = connectomes(3, 5)
    dataset = read(write(tmp_path / "r.npy", npy(stack)), fisher_z=True)
    assert_allclose(dataset.values, np.arctanh(lower(stack)))
    with pytest.raises(InvalidInputError, match="already z"):
        read(write(tmp_path / "z.npy", npy(stack * 9)), fisher_z=True)


def test_a_lone_symmetric_matrix_is_one_subject_unless_called_a_table(tmp_path):
    [matrix] = connectomes(1, 6)
    path = write(tmp_path / "sub-07_conn.mat", mat(tracts=scipy.sparse.csc_array(matrix)))
    assert keys(read(path)) == {"id": ["sub-07"]}
    assert_array_equal(read(path).values, lower([matrix]))
    assert_array_equal(read(path, content="table").values, matrix)


def test_signals_get_a_column_for_each_channel_and_time(tmp_path):
    signals = np.random.default_rng(0).normal(size=(4, 2, 5)).astype("f4")
    np.savez(
        tmp_path / "x.npz",
        eeg=signals,
        ch_names=["Fz", "Cz"],
        ids=[1, 1, 2, 2],
        conditions=list("abab"),
    )
    dataset = read(tmp_path / "x.npz")
    assert_array_equal(dataset.values[:, dataset.positions["Cz@3"]], signals[:, 1, 3])
    assert dataset.values.dtype == np.float32
    assert keys(dataset) == {"id": ["1", "1", "2", "2"], "condition": list("abab")}


def test_a_stack_of_time_series_gives_correlations(tmp_path):
    series = np.random.default_rng(0).normal(size=(3, 40, 4))
    dataset = read(write(tmp_path / "x.npy", npy(series)), content="time_series")
    assert_allclose(dataset.values, lower([np.corrcoef(each.T) for each in series]))


@pytest.mark.parametrize("way", ["link", "storage", "virtual", "soft link to a link"])
def test_hdf5_never_reads_values_from_another_file(tmp_path, way):
    other, raw = tmp_path / "other.h5", write(tmp_path / "raw", VALUES.tobytes())
    with h5py.File(other, "w") as file:
        file["x"] = VALUES
    with h5py.File(tmp_path / "x.h5", "w") as file:
        if way == "storage":
            file.create_dataset("values", (3, 4), "f8", external=[(str(raw), 0, 96)])
        elif way == "virtual":
            layout = h5py.VirtualLayout((3, 4), "f8")
            layout[:] = h5py.VirtualSource(other, "x", (3, 4))
            file.create_virtual_dataset("values", layout)
        else:
            file["values" if way == "link" else "far"] = h5py.ExternalLink(other, "x")
            file["near" if way == "link" else "values"] = h5py.SoftLink("/far")
    for variable in (None, "values"):
        with pytest.raises(InvalidInputError, match=r"other files|no array"):
            read(tmp_path / "x.h5", variable=variable)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("shape", [(3, 5), (300, 7), (1, 1)])
def test_an_uncompressed_mat_is_read_among_other_variables_and_left_unchanged(
    tmp_path, dtype, shape
):
    values = np.random.default_rng(0).integers(9, size=shape).astype(dtype)
    values[0, 0] = -9999
    content = mat(before=VALUES, a_long_name=values, after=VALUES * 1j)
    path = write(tmp_path / "x.mat", content)
    expected = np.where(values == -9999, np.nan, values)
    assert_array_equal(read(path, variable="a_long_name").values, expected)
    assert path.read_bytes() == content
    with pytest.raises(InvalidInputError, match="complex"):
        read(path, variable="after")

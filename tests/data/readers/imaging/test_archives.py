"""The XCP-D and CONN files here are synthetic, laid out as those tools' documentation says."""

import tarfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import LedoitWolf

from crossmode.errors import InvalidInputError
from tests.support.imaging import (
    archive,
    cells,
    connectomes,
    keys,
    lower,
    mat,
    npy,
    read,
    text,
    write,
)

STACK = connectomes(4, 3)
REGIONS = ["Vis", "Mot", "Def"]


def matrices(path, names):
    return archive(path, {name: text(matrix) for name, matrix in zip(names, STACK, strict=False)})


@pytest.mark.parametrize(
    "name", ["x.zip", "x.tar", "x.tar.gz", "x.tar.bz2", "x.tar.xz", "x.tar.zst"]
)
def test_rows_follow_their_ids_whatever_the_order_in_the_archive(tmp_path, name):
    members = {
        f"study/s{n}_conn.csv": text(m, delimiter=",")
        for n, m in zip((10, 2, 33, 1), STACK, strict=True)
    }
    litter = {
        "study/README.txt": "Hello",
        "__MACOSX/study/._s1_conn.csv": "?",
        "study/.DS_Store": "?",
    }
    dataset = read(archive(tmp_path / name, litter | members))
    assert keys(dataset) == {"id": ["s1", "s2", "s10", "s33"]}
    assert_array_equal(dataset.values, lower(STACK[[3, 1, 0, 2]]))


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (["fc_0010.txt", "fc_0011.txt"], {}, {"id": ["0010", "0011"]}),
        (["a/101/fc.txt", "a/102/fc.txt"], {}, {"id": ["101", "102"]}),
        (["nyu/101/101_fc.txt", "ucla/102/102_fc.txt"], {}, {"id": ["101", "102"]}),
        (["sub-01-fc.txt", "sub-02-fc.txt"], {}, {"id": ["sub-01", "sub-02"]}),
        (["1.netcc", "2.netcc", "notes.txt"], {"files": "*.netcc"}, {"id": ["1", "2"]}),
        (["../../1.txt", "/2.txt"], {}, {"id": ["1", "2"]}),
        (["sub-1_task-a_run-1.txt", "sub-2_task-a_run-2.txt"], {}, {"id": ["sub-1", "sub-2"]}),
        (
            ["sub-1/ses-a/task-x_fc.txt", "sub-1/ses-a/task-y_fc.txt"],
            {},
            {"id": ["sub-1"] * 2, "session": ["a", "a"], "condition": ["x", "y"]},
        ),
        (
            ["d/post/p_1 (fc).txt", "d/pre/p_1 (fc).txt"],
            {"id_pattern": "{session}/{id} (*)"},
            {"id": ["p_1", "p_1"], "session": ["post", "pre"]},
        ),
    ],
)
def test_keys_come_from_the_paths(tmp_path, names, options, expected):
    assert keys(read(matrices(tmp_path / "x.zip", names), **options)) == expected


def test_a_subjects_table_must_say_which_file_is_whose(tmp_path):
    path = matrices(tmp_path / "x.zip", ["out/a.txt", "out/b.txt"])
    table = write(tmp_path / "s.csv", "subject,file\nP1,/data/out/b.txt\nP2,/data/out/a.txt\n")
    assert_array_equal(read(path, subjects=table).values, lower(STACK[[1, 0]]))
    with pytest.raises(InvalidInputError, match="no column that names each file"):
        read(path, subjects=write(tmp_path / "s.txt", "P1\nP2\n"))


@pytest.mark.parametrize(
    ("members", "options", "message"),
    [
        (
            {"1.txt": text(STACK[0]), "2.txt": text(np.eye(4))},
            {},
            "'2.txt' and '1.txt' differ in size",
        ),
        ({"1.txt": text(STACK[0], "abc"), "2.txt": text(STACK[0], "abd")}, {}, "'c', 'd'"),
        ({"1.txt": text(STACK[0]), "2.txt": "1 2 3\n4 five 6\n7 8 9\n"}, {}, "2.txt"),
        ({"1.txt": text(STACK[0]), "1.npy": npy(STACK[0])}, {}, "several kinds of file"),
        ({f"{a}/{b}.txt": text(STACK[0]) for a in "ab" for b in "12"}, {}, "options.id_pattern"),
        ({f"{n}.txt": text(STACK[0]) for n in "12"}, {"id_pattern": "x{id}"}, "does not match"),
        ({f"{n}.txt": text(STACK[0]) for n in "12"}, {"id_pattern": "{name}"}, "must hold {id}"),
        ({f"{n}.txt": text(STACK[0]) for n in "12"}, {"files": "*.tsv"}, "'1.txt', '2.txt'"),
        ({f"{n}.npy": npy(np.ones((3, 9))) for n in "12"}, {}, "options.content"),
        ({f"{n}.csv": "id,a,b\nx,1,2\ny,3,5\nz,4,1\n" for n in "12"}, {}, "one by one"),
        ({"notes.pdf": "?"}, {}, "no matrix, time series or image"),
    ],
)
def test_an_ambiguous_archive_is_refused_with_the_cause(tmp_path, members, options, message):
    with pytest.raises(InvalidInputError, match=message):
        read(archive(tmp_path / "x.zip", members), **options)


def test_a_link_in_a_tar_is_refused_and_not_followed(tmp_path):
    path = matrices(tmp_path / "x.tar", ["1.txt", "2.txt"])
    with tarfile.open(path, "a") as tar:
        link = tarfile.TarInfo("3.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(write(tmp_path / "other", text(STACK[0])))
        tar.addfile(link)
    with pytest.raises(InvalidInputError, match="is a link"):
        read(path)


def test_regions_are_matched_by_name_across_files(tmp_path):
    order = [2, 0, 1]
    names = [REGIONS[index] for index in order]
    members = {
        "1.tsv": text(STACK[0], REGIONS, REGIONS),
        "2.tsv": text(STACK[1][order][:, order], names, names),
    }
    assert_allclose(read(archive(tmp_path / "x.zip", members)).values, lower(STACK[:2]))


def test_a_zipped_table_is_read_as_that_table(tmp_path):
    dataset = read(archive(tmp_path / "x.zip", {"scores.csv": "id,iq\na,100\nb,90\n"}))
    assert (keys(dataset), dataset.columns) == ({"id": ["a", "b"]}, ["iq"])


def test_a_vector_for_each_subject_is_a_row(tmp_path):
    members = {f"{n}.npy": npy(np.arange(5.0) * n) for n in (1, 2)}
    assert_array_equal(read(archive(tmp_path / "x.zip", members)).values[1], [0, 2, 4, 6, 8])


def xcp_d(path, atlases):
    stack = STACK.copy()
    stack[1, 2] = stack[1, :, 2] = np.nan
    members = {"xcp_d/dataset_description.json": "{}"}
    for atlas in atlases:
        members[f"xcp_d/atlases/atlas-{atlas}/atlas-{atlas}_dseg.tsv"] = (
            f"index\tlabel\tnetwork_label\n1\tVis\t{atlas}1\n2\tMot\t{atlas}2\n3\tDef\tn/a\n"
        )
        for number, matrix in enumerate(stack):
            stem = f"xcp_d/sub-0{number}/func/sub-0{number}_task-rest_space-MNI_atlas-{atlas}"
            members[f"{stem}_stat-pearsoncorrelation_relmat.tsv"] = text(matrix, REGIONS, REGIONS)
            members[f"{stem}_stat-pearsoncorrelation_relmat.json"] = "{}"
            members[f"{stem}_stat-pearsoncorrelation_desc-26volumes_relmat.tsv"] = text(
                matrix / 2, REGIONS, REGIONS
            )
            members[f"{stem}_stat-mean_timeseries.tsv"] = text(np.eye(9, 3), REGIONS)
            members[f"{stem}_stat-coverage_bold.tsv"] = "Node\tcoverage\nVis\t1\n"
    return archive(path, members), lower(stack)


def test_an_xcp_d_folder_reads_as_it_comes(tmp_path):
    path, expected = xcp_d(tmp_path / "x.tar.gz", ["Gordon"])
    dataset = read(path)
    assert_array_equal(dataset.values, expected)
    assert dataset.columns == ["Mot~Vis", "Def~Vis", "Def~Mot"]
    assert dataset.labels.geometry.networks == ["Gordon1", "Gordon2", None]
    assert_array_equal(read(path, files="*26volumes*").values, expected / 2)


def test_several_atlases_need_a_choice(tmp_path):
    path, expected = xcp_d(tmp_path / "x.zip", ["Gordon", "Glasser"])
    with pytest.raises(InvalidInputError, match=r"among 'atlas-Glasser', 'atlas-Gordon'"):
        read(path)
    dataset = read(path, files="*atlas-Glasser_*")
    assert_array_equal(dataset.values, expected)
    assert dataset.labels.geometry.networks[0] == "Glasser1"


def conn(stack):
    """Targets are in another order than sources, and there is one more of them."""
    z = np.concatenate([np.ones((len(stack), 3, 1)), stack[:, :, ::-1]], axis=2).transpose(1, 2, 0)
    z = z[:, :, 0] if len(stack) == 1 else z
    return mat(Z=z, SE=z, names=cells(REGIONS), names2=cells(["Grey Matter", *REGIONS[::-1]]))


def test_conn_results_take_their_ids_from_an_ordered_list(tmp_path):
    path = write(tmp_path / "resultsROI_Condition001.mat", conn(STACK * 3))
    dataset = read(path, subjects=write(tmp_path / "s.txt", "d\nc\nb\na\n"), fisher_z=True)
    assert keys(dataset) == {"id": list("dcba")}
    assert_allclose(dataset.values, lower(STACK * 3))
    with pytest.raises(InvalidInputError, match="CONN stores no subject ids"):
        read(path)
    with pytest.raises(InvalidInputError, match=r"3 entries.*4 subjects"):
        read(path, subjects=write(tmp_path / "s.txt", "d\nc\nb\n"))


def test_conn_files_of_single_subjects_keep_their_conditions(tmp_path):
    names = [f"resultsROI_Subject00{s}_Condition00{c}.mat" for c in (1, 2) for s in (2, 1)]
    path = archive(
        tmp_path / "x.zip", {n: conn(m[None]) for n, m in zip(names, STACK, strict=True)}
    )
    dataset = read(path, subjects=write(tmp_path / "s.txt", "a\nb\n"))
    assert keys(dataset) == {"id": list("baba"), "condition": list("1122")}
    assert_allclose(dataset.values, lower(STACK))


def obvious_connectivity(series, confounds, measure):
    design = np.column_stack([np.ones(len(series)), confounds])
    residuals = series - design @ np.linalg.lstsq(design, series)[0]
    if measure == "pearson":
        return np.corrcoef(residuals.T)
    fitted = LedoitWolf().fit(residuals / residuals.std(axis=0))
    matrix = fitted.covariance_ if measure == "ledoit_wolf" else -fitted.precision_
    return matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))


@pytest.mark.parametrize("measure", ["pearson", "ledoit_wolf", "partial"])
@pytest.mark.parametrize("n_regions", [6, 50])
def test_connectivity_after_confounds_matches_the_obvious_way(tmp_path, measure, n_regions):
    random, members, expected = np.random.default_rng(n_regions), {}, []
    for number, n_times in enumerate((30, 45, 80)):
        confounds = random.normal(size=(n_times, 3))
        series = 1e4 + random.normal(size=(n_times, n_regions)) + random.normal(size=(n_times, 1))
        series += confounds @ random.normal(size=(3, n_regions))
        members[f"series/p{number}.npy"] = npy(series)
        members[f"confounds/p{number}_motion.tsv"] = text(confounds, ["rot_x", "rot_y", "csf"])
        expected.append(obvious_connectivity(series, confounds[:, :2], measure))
    path = archive(tmp_path / "x.tar.gz", members)
    dataset = read(path, connectivity=measure, confound_columns=["rot_?"])
    assert_allclose(dataset.values, lower(expected), atol=1e-9)


def test_censored_times_are_dropped_and_dead_regions_are_missing(tmp_path):
    series = np.random.default_rng(0).normal(size=(30, 4))
    damaged = series.copy()
    damaged[:, 2], damaged[:, 3], damaged[5] = np.nan, 0.1, np.nan
    members = {"1.tsv": text(series, "abcd"), "2.tsv": text(damaged, "abcd")}
    dataset = read(archive(tmp_path / "x.zip", members))
    assert_allclose(dataset.values[1, 0], np.corrcoef(np.delete(series, 5, axis=0).T)[0, 1])
    assert np.isnan(dataset.values[1, 1:]).all()
    assert any("'2.tsv'" in notice and "constant" in notice for notice in dataset.notices)


@pytest.mark.parametrize(
    ("confounds", "message"),
    [
        ({"1": text(np.eye(20, 2))}, "no confound file for 'sub-2"),
        ({"1": text(np.eye(20, 2)), "2": text(np.eye(24, 2))}, "20 time points.*have 24"),
        (dict.fromkeys("12", text(np.eye(20, 19) / 2)), "leaves too few"),
        (
            dict.fromkeys("12", text(np.eye(20, 2), ["csf", "framewise_displacement"])),
            "Choose some",
        ),
    ],
)
def test_confounds_that_do_not_fit_are_refused(tmp_path, confounds, message):
    series = text(np.random.default_rng(0).normal(size=(20, 3)))
    members = {f"sub-{n}_timeseries.tsv": series for n in "12"}
    members |= {f"sub-{n}_desc-confounds_timeseries.tsv": each for n, each in confounds.items()}
    with pytest.raises(InvalidInputError, match=message):
        read(archive(tmp_path / "x.zip", members))


@pytest.mark.parametrize(
    "change",
    [
        lambda clean: clean.replace("\n", "\r\n"),
        lambda clean: clean.replace("\t", ";").replace(".", ","),
        lambda clean: clean.replace("n/a", ""),
        lambda clean: clean.replace("n/a", "NaN").rstrip(),
        lambda clean: clean.replace("\n", "\t\n") + "\n",
        lambda clean: clean.encode("utf-16"),
    ],
)
@pytest.mark.parametrize("labels", [(), (REGIONS,), (REGIONS, REGIONS)])
def test_a_file_saved_differently_from_the_first_reads_the_same(tmp_path, change, labels):
    stack = connectomes(8, 3)
    stack[6:, 0, 1] = stack[6:, 1, 0] = np.nan
    members = {f"{number}.txt": text(matrix, *labels) for number, matrix in enumerate(stack)}
    members["7.txt"] = change(members["7.txt"])
    assert_array_equal(read(archive(tmp_path / "x.zip", members)).values, lower(stack))

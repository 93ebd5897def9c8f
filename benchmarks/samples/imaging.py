"""Arrays, connectomes and images. The small ones have a few subjects."""

import gzip
import io
import tarfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import scipy.io
from nibabel import cifti2, gifti
from sklearn.covariance import LedoitWolf

from benchmarks.samples import Sample

GRID, VERTICES = (91, 109, 91), 32_492


def zipped(folder: Path, suffix: str, contents: list[bytes]) -> Path:
    with zipfile.ZipFile(path := folder / "x.zip", "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"sub-{number:04d}_{suffix}", content)
    return path


def each_member(path: Path, read: Callable[[bytes], np.ndarray]) -> Callable[[], np.ndarray]:
    def script() -> np.ndarray:
        with zipfile.ZipFile(path) as archive:
            return np.array([read(archive.read(name)) for name in archive.namelist()])

    return script


def as_text(values: np.ndarray) -> bytes:
    np.savetxt(buffer := io.BytesIO(), values, fmt="%.8f", delimiter="\t")
    return buffer.getvalue()


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, "f4")


def symmetric(count: int, size: int) -> np.ndarray:
    halves = np.random.default_rng(0).uniform(-0.5, 0.5, size=(count, size, size))
    return halves + halves.transpose(0, 2, 1)


def brain() -> np.ndarray:
    """An ellipsoid of about the 228,000 voxels of the MNI brain at 2 mm."""
    axes = np.meshgrid(*(np.linspace(-1.27, 1.27, length) for length in GRID), indexing="ij")
    return sum(axis**2 for axis in axes) < 1


def image_bytes(values: np.ndarray) -> bytes:
    return gzip.compress(nib.Nifti1Image(values, np.eye(4)).to_bytes(), compresslevel=1)


def image_values(content: bytes) -> np.ndarray:
    return nib.Nifti1Image.from_bytes(gzip.decompress(content)).get_fdata()


def array(folder: Path, big: bool) -> Sample:
    n, p = (10_000, 10_000) if big else (150, 2_000)
    np.save(path := folder / "x.npy", noise(n, p))
    return Sample(f"{n:,} × {p:,} .npy", path, "numpy.load", partial(np.load, path))


def npz(folder: Path, big: bool) -> Sample:
    n, p = (5_000, 10_000) if big else (150, 2_000)
    np.savez(path := folder / "x.npz", values=noise(n, p), ids=[f"s{row}" for row in range(n)])
    return Sample(f"{n:,} × {p:,} .npz", path, "numpy.load", lambda: np.load(path)["values"])


def hdf5(folder: Path, big: bool) -> Sample:
    n, p = (5_000, 10_000) if big else (150, 2_000)
    with h5py.File(path := folder / "x.h5", "w") as file:
        file["values"] = noise(n, p)

    def script() -> np.ndarray:
        with h5py.File(path) as file:
            return file["values"][()]

    return Sample(f"{n:,} × {p:,} .h5", path, "h5py", script)


def matlab(folder: Path, big: bool) -> Sample:
    n, p = (1_000, 10_000) if big else (150, 2_000)
    scipy.io.savemat(path := folder / "x.mat", {"X": noise(n, p)}, do_compression=True)

    def script() -> np.ndarray:
        return scipy.io.loadmat(path)["X"]

    return Sample(f"{n:,} × {p:,} compressed .mat", path, "loadmat", script)


def stack(folder: Path, big: bool) -> Sample:
    n, size = (300, 300) if big else (30, 100)
    scipy.io.savemat(path := folder / "x.mat", {"fc": symmetric(n, size).T})

    def script() -> np.ndarray:
        return scipy.io.loadmat(path)["fc"][np.tril_indices(size, -1)].T

    return Sample(f"{n} connectomes of {size} regions, .mat", path, "loadmat", script)


def conn(folder: Path, big: bool) -> Sample:
    n, size = (500, 164) if big else (30, 32)
    names = np.array([f"atlas.region{number}" for number in range(size)], dtype=object)
    path = folder / "resultsROI_Condition001.mat"
    variables = {"Z": symmetric(n, size).T, "names": names, "names2": names}
    scipy.io.savemat(path, variables, do_compression=True)
    (ids := folder / "subjects.txt").write_text("".join(f"s{row}\n" for row in range(n)))

    def script() -> np.ndarray:
        return scipy.io.loadmat(path)["Z"][np.tril_indices(size, -1)].T

    return Sample(
        f"CONN, {n} subjects of {size} regions", path, "loadmat", script, {}, {"subjects": ids}
    )


def matrices(folder: Path, big: bool) -> Sample:
    n, size = (300, 200) if big else (20, 100)
    path = zipped(folder, "relmat.tsv", [*map(as_text, symmetric(10, size))] * (n // 10))
    lower = np.tril_indices(size, -1)
    script = each_member(path, lambda text: np.loadtxt(io.BytesIO(text))[lower])
    return Sample(f"{n} text matrices of {size} regions, .zip", path, "numpy.loadtxt", script)


def tar(folder: Path, big: bool) -> Sample:
    n, size = (100, 200) if big else (20, 100)
    with tarfile.open(path := folder / "x.tar.gz", "w:gz", compresslevel=1) as archive:
        for number, text in enumerate([*map(as_text, symmetric(10, size))] * (n // 10)):
            (entry := tarfile.TarInfo(f"sub-{number:04d}_relmat.tsv")).size = len(text)
            archive.addfile(entry, io.BytesIO(text))
    lower = np.tril_indices(size, -1)

    def script() -> np.ndarray:
        with tarfile.open(path) as archive:
            return np.array([np.loadtxt(archive.extractfile(each))[lower] for each in archive])

    return Sample(f"{n} text matrices of {size} regions, .tar.gz", path, "numpy.loadtxt", script)


def time_series(folder: Path, big: bool) -> Sample:
    (n, times, size), random = (100, 400, 200) if big else (20, 150, 50), np.random.default_rng(0)
    series = random.normal(size=(10, times, size)) + random.normal(size=(10, times, 1))
    path = zipped(folder, "timeseries.tsv", [*map(as_text, series)] * (n // 10))
    lower = np.tril_indices(size, -1)

    def edges(text: bytes) -> np.ndarray:
        values = np.loadtxt(io.BytesIO(text))
        return LedoitWolf(store_precision=False).fit(values / values.std(axis=0)).covariance_[lower]

    work = f"{n} series of {times} × {size} to Ledoit-Wolf"
    script = each_member(path, edges)
    return Sample(
        work, path, "numpy.loadtxt, scikit-learn", script, {"connectivity": "ledoit_wolf"}
    )


def masked(folder: Path, big: bool) -> Sample:
    n, inside = 100 if big else 10, brain()
    (mask := folder / "mask.nii.gz").write_bytes(image_bytes(inside.astype("u1")))
    images = [image_bytes(volume * inside) for volume in noise(10, *GRID)] * (n // 10)
    path = zipped(folder, "map.nii.gz", images)
    script = each_member(path, lambda content: image_values(content)[inside])
    return Sample(f"{n} images at 2 mm with a mask", path, "nibabel", script, {}, {"mask": mask})


def volumes(folder: Path, big: bool) -> Sample:
    n, inside = 100 if big else 10, brain()
    (mask := folder / "mask.nii.gz").write_bytes(image_bytes(inside.astype("u1")))
    (path := folder / "all.nii.gz").write_bytes(image_bytes(noise(*GRID, n) * inside[..., None]))

    def script() -> np.ndarray:
        return np.asarray(nib.load(path).dataobj)[inside].T

    return Sample(
        f"a 4D image of {n} subjects with a mask", path, "nibabel", script, {}, {"mask": mask}
    )


def parcellated(folder: Path, big: bool) -> Sample:
    (n, times), inside = (4, 40) if big else (2, 10), brain()
    labels = np.zeros(GRID, "i2")
    labels[inside] = 1 + np.arange(inside.sum()) * 200 // inside.sum()
    (atlas := folder / "atlas.nii.gz").write_bytes(image_bytes(labels))
    run = image_bytes((999 * noise(*GRID, times)).astype("i2") * inside[..., None])
    path = zipped(folder, "bold.nii.gz", [run] * n)

    def edges(content: bytes) -> np.ndarray:
        values = image_values(content)
        means = [values[labels == label].mean(axis=0) for label in range(1, 201)]
        return np.corrcoef(means)[np.tril_indices(200, -1)]

    work = f"{n} runs of {times} volumes with an atlas"
    return Sample(work, path, "nibabel", each_member(path, edges), {}, {"atlas": atlas})


def cifti(folder: Path, big: bool) -> Sample:
    n, surface = 100 if big else 10, partial(cifti2.BrainModelAxis.from_surface, range(VERTICES))
    cortex = surface(VERTICES, "CortexLeft") + surface(VERTICES, "CortexRight")
    axes = [(cifti2.ScalarAxis([f"map {number}"]), cortex) for number in range(10)]
    images = map(cifti2.Cifti2Image, noise(10, 1, len(cortex)), axes, strict=True)
    path = zipped(folder, "myelin.dscalar.nii", [each.to_bytes() for each in images] * (n // 10))
    script = each_member(path, lambda content: cifti2.Cifti2Image.from_bytes(content).dataobj[0])
    return Sample(f"{n} CIFTI maps of {len(cortex):,} vertices", path, "nibabel", script)


def surfaces(folder: Path, big: bool) -> Sample:
    n = 300 if big else 10
    images = [gifti.GiftiImage(darrays=[gifti.GiftiDataArray(m)]) for m in noise(10, VERTICES)]
    path = zipped(folder, "hemi-L_curv.shape.gii", [each.to_bytes() for each in images] * (n // 10))
    script = each_member(path, lambda content: gifti.GiftiImage.from_bytes(content).agg_data())
    return Sample(f"{n} GIFTI maps of {VERTICES:,} vertices", path, "nibabel", script)


_ARRAYS = array, npz, hdf5, matlab, stack, conn
_ARCHIVES_AND_IMAGES = matrices, tar, time_series, masked, volumes, parcellated, cifti, surfaces
SAMPLES = {make.__name__.replace("_", "-"): make for make in (*_ARRAYS, *_ARCHIVES_AND_IMAGES)}

"""Reading arrays, connectomes and images, beside the script that a lab would write for each.

Both sides run in this process, from the file to a matrix in memory, and must agree.
"""

import gzip
import io
import tempfile
import tracemalloc
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import scipy.io
from sklearn.covariance import LedoitWolf

from benchmarks.harness import MB, Comparison, median_seconds
from crossmode.data.readers import read_dataset
from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.upload import File, Upload

GRID = (91, 109, 91)
RUNS = 3


def compare(work: str, peer: str, script: Callable[[], np.ndarray], upload: Upload) -> Comparison:
    tracemalloc.start()
    values = read_dataset(upload).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(values[::7], script()[::7], rtol=1e-5, atol=1e-6)
    ours = median_seconds(lambda: read_dataset(upload), RUNS, warm_up=False)
    theirs = median_seconds(script, RUNS, warm_up=False)
    return Comparison(work, peer, ours, theirs, None, peak, 2 * values.nbytes + 300 * MB)


def upload_of(path: Path, options: ReadOptions | None = None, **companions: Path) -> Upload:
    files = {role: File(each, each.name) for role, each in companions.items()}
    return Upload(File(path, path.name), options or ReadOptions(), files)


def zipped(path: Path, suffix: str, contents: list[bytes]) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"sub-{number:04d}_{suffix}", content)
    return path


def each_member(path: Path, read: Callable[[bytes], np.ndarray]) -> np.ndarray:
    with zipfile.ZipFile(path) as archive:
        return np.array([read(archive.read(name)) for name in archive.namelist()])


def as_text(values: np.ndarray) -> bytes:
    np.savetxt(buffer := io.BytesIO(), values, fmt="%.8f", delimiter="\t")
    return buffer.getvalue()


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


def array(folder: Path) -> Comparison:
    np.save(path := folder / "x.npy", np.random.default_rng(0).random((10_000, 10_000), "f4"))
    return compare("10,000 × 10,000 .npy", "numpy.load", partial(np.load, path), upload_of(path))


def stack(folder: Path) -> Comparison:
    scipy.io.savemat(path := folder / "x.mat", {"fc": symmetric(300, 300).transpose(1, 2, 0)})

    def script() -> np.ndarray:
        return scipy.io.loadmat(path)["fc"][np.tril_indices(300, -1)].T

    return compare("300 connectomes of 300 regions, .mat", "loadmat", script, upload_of(path))


def matrices(folder: Path) -> Comparison:
    path = zipped(folder / "x.zip", "relmat.tsv", [*map(as_text, symmetric(10, 200))] * 30)
    lower = np.tril_indices(200, -1)
    script = partial(each_member, path, lambda text: np.loadtxt(io.BytesIO(text))[lower])
    return compare("300 text matrices of 200 regions", "numpy.loadtxt", script, upload_of(path))


def time_series(folder: Path) -> Comparison:
    random = np.random.default_rng(0)
    series = random.normal(size=(10, 400, 200)) + random.normal(size=(10, 400, 1))
    path = zipped(folder / "x.zip", "timeseries.tsv", [*map(as_text, series)] * 10)

    def edges(text: bytes) -> np.ndarray:
        values = np.loadtxt(io.BytesIO(text))
        covariance = LedoitWolf(store_precision=False).fit(values / values.std(axis=0)).covariance_
        return covariance[np.tril_indices(200, -1)]

    return compare(
        "100 series of 400 × 200 to Ledoit-Wolf",
        "numpy.loadtxt, scikit-learn",
        partial(each_member, path, edges),
        upload_of(path, ReadOptions(connectivity="ledoit_wolf")),
    )


def masked(folder: Path) -> Comparison:
    inside, random = brain(), np.random.default_rng(0)
    (mask := folder / "mask.nii.gz").write_bytes(image_bytes(inside.astype("u1")))
    images = [image_bytes(random.random(GRID, "f4") * inside) for _ in range(10)] * 10
    path = zipped(folder / "x.zip", "map.nii.gz", images)
    script = partial(each_member, path, lambda content: image_values(content)[inside])
    return compare("100 images at 2 mm with a mask", "nibabel", script, upload_of(path, mask=mask))


def parcellated(folder: Path) -> Comparison:
    inside, random = brain(), np.random.default_rng(0)
    labels = np.zeros(GRID, "i2")
    labels[inside] = 1 + np.arange(inside.sum()) * 200 // inside.sum()
    (atlas := folder / "atlas.nii.gz").write_bytes(image_bytes(labels))
    run = image_bytes(random.integers(999, size=(*GRID, 40), dtype="i2") * inside[..., None])
    path = zipped(folder / "x.zip", "bold.nii.gz", [run] * 4)

    def edges(content: bytes) -> np.ndarray:
        values = image_values(content)
        means = [values[labels == label].mean(axis=0) for label in range(1, 201)]
        return np.corrcoef(means)[np.tril_indices(200, -1)]

    work, script = "4 runs of 40 volumes with an atlas", partial(each_member, path, edges)
    return compare(work, "nibabel", script, upload_of(path, atlas=atlas))


def in_a_folder(row: Callable[[Path], Comparison]) -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        return row(Path(folder))


ROWS = {
    f"read-{row.__name__.replace('_', '-')}": partial(in_a_folder, row)
    for row in (array, stack, matrices, time_series, masked, parcellated)
}

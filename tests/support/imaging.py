"""Write small array, archive and image files, and read them as uploads."""

import io
import tarfile
import zipfile

import nibabel as nib
import numpy as np
import scipy.io
from nibabel import cifti2, gifti

from crossmode.data.companions import COMPANION_ROLES
from crossmode.data.readers import read_dataset
from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.upload import File, Upload
from crossmode.limits import Limits

AFFINE = np.array([[-2.0, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2.5, -72], [0, 0, 0, 1]])


def read(path, limits=None, **given):
    """`given` holds options, and the paths of companions."""
    companions = {role: given.pop(role) for role in COMPANION_ROLES if role in given}
    files = {role: File(each, each.name) for role, each in companions.items()}
    return read_dataset(
        Upload(File(path, path.name), ReadOptions(**given), files, limits or Limits())
    )


def keys(dataset):
    return {role: key.values for role, key in dataset.labels.keys.items()}


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def archive(path, members):
    """A zip or a tar, by the path's suffix, from names and their text or bytes."""
    members = {n: c.encode() if isinstance(c, str) else c for n, c in members.items()}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, content in members.items():
                zipped.writestr(name, content)
        return path
    with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return path


def connectomes(count, size, seed=0):
    random = np.random.default_rng(seed)
    return np.array([np.corrcoef(random.normal(size=(size, 30))) for _ in range(count)])


def lower(matrices):
    rows, columns = np.tril_indices(np.shape(matrices)[-1], -1)
    return np.asarray(matrices)[..., rows, columns]


def text(values, header=None, labels=None, delimiter="\t"):
    rows = [["n/a" if cell != cell else repr(cell) for cell in row] for row in values.tolist()]
    if labels:
        rows = [[label, *row] for label, row in zip(labels, rows, strict=True)]
    if header:
        rows.insert(0, ["Node"] * bool(labels) + list(header))
    return "".join(delimiter.join(row) + "\n" for row in rows)


def npy(values):
    np.save(buffer := io.BytesIO(), values)
    return buffer.getvalue()


def mat(compressed=False, **variables):
    scipy.io.savemat(buffer := io.BytesIO(), variables, do_compression=compressed)
    return buffer.getvalue()


def cells(items):
    """A MATLAB cell array."""
    array = np.empty(len(items), dtype=object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def nifti(values, affine=AFFINE):
    return nib.Nifti1Image(values, affine, dtype=values.dtype).to_bytes()


def brain_axis():
    cortex = cifti2.BrainModelAxis.from_surface([0, 2, 3, 5], 7, "CortexLeft")
    mask = np.zeros((2, 3, 2), dtype=bool)
    mask[1, 2, 0] = mask[0, 1, 1] = True
    return cortex + cifti2.BrainModelAxis.from_mask(mask, "ThalamusLeft", AFFINE)


def parcel_axis():
    brain = brain_axis()
    return cifti2.ParcelsAxis.from_brain_models(
        [("V1", brain[:2]), ("M1", brain[2:4]), ("Th", brain[4:])]
    )


def cifti(values, across, brain):
    return cifti2.Cifti2Image(values, (across, brain)).to_bytes()


def surface(*maps, **settings):
    arrays = [gifti.GiftiDataArray(np.float32(each), **settings) for each in maps]
    return gifti.GiftiImage(darrays=arrays).to_bytes()

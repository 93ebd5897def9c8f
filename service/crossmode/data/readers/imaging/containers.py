"""Which module lists the arrays of a file. Each is imported only when a file needs it."""

from crossmode.data.readers.imaging.variables import Variable
from crossmode.data.readers.upload import File
from crossmode.limits import Limits


def list_variables(file: File, limits: Limits) -> list[Variable]:
    with file.path.open("rb") as opened:
        start = opened.read(8)
    name = file.name.lower()
    if start.startswith(b"PK"):
        from crossmode.data.readers.imaging.numpy_files import npz_variables

        return npz_variables(file.path, limits)
    if start.startswith(b"\x93NUMPY") or name.endswith((".npy", ".npz")):
        from crossmode.data.readers.imaging.numpy_files import npy_variables

        return npy_variables(file.path, limits)
    if start.startswith(b"MATLAB") or (name.endswith(".mat") and not start.startswith(b"\x89HDF")):
        from crossmode.data.readers.imaging.matlab import matlab_variables

        return matlab_variables(file.path, limits)
    from crossmode.data.readers.imaging.hdf5 import hdf5_variables

    return hdf5_variables(file.path, limits)

"""Square matrices, one for each row of a dataset, turned into columns of edges."""

from collections.abc import Iterable

import numpy as np

from crossmode.data.connectivity import ROUNDING, largest
from crossmode.data.geometry import EDGE_SEPARATOR, Edges
from crossmode.data.readers.imaging.companions import Regions
from crossmode.data.readers.imaging.measurements import Measurements
from crossmode.data.readers.imaging.variables import Array, float_type
from crossmode.data.readers.sizes import check_shape
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits


def check_edges(n_rows: int, n_regions: int, limits: Limits) -> None:
    if n_regions < 2:
        raise InvalidInputError("A connectome needs at least two regions; this has one.")
    check_shape(n_rows, n_regions * (n_regions - 1) // 2, limits)


def edges_of(
    matrices: Iterable[tuple[int, Array]], n_rows: int, regions: Regions, limits: Limits
) -> Measurements:
    """From each (row, matrix), the lower triangle, and the upper too if any matrix's differs."""
    size = len(regions.names)
    check_edges(n_rows, size, limits)
    rows, columns = np.tril_indices(size, -1)
    below, above = rows * size + columns, columns * size + rows
    lower: Array | None = None
    upper: Array | None = None
    for row, matrix in matrices:
        # MATLAB's matrices are stored by column, and are read as they lie.
        by_column = matrix.flags.f_contiguous
        flat = matrix.ravel("F" if by_column else "C").astype(float_type(matrix.dtype), copy=False)
        if lower is None:
            lower = np.zeros((n_rows, len(below)), flat.dtype)
        lower = lower.astype(np.result_type(lower, flat), copy=False)
        lower[row], mirror = map(flat.take, (above, below) if by_column else (below, above))
        if upper is None and not _agree(lower[row], mirror):
            upper = lower.copy()
        if upper is not None:
            upper[row] = mirror
    assert lower is not None
    labels = [name.replace(EDGE_SEPARATOR, "-") for name in regions.names]
    notice = f"Each {size} × {size} matrix gives its {len(below):,} edges below the diagonal."
    symmetric = True
    if upper is not None and (_is_blank(upper) or _is_blank(lower)):
        lower = upper if _is_blank(lower) else lower
        notice = f"Each {size} × {size} matrix has only one triangle filled, which gives the edges."
    elif upper is not None:
        check_shape(n_rows, 2 * len(below), limits)
        lower, symmetric = np.hstack([lower, upper]), False
        rows, columns = np.concatenate([rows, columns]), np.concatenate([columns, rows])
        notice = (
            "The matrices are not symmetric, so both triangles are kept: a~b is row a, column b."
        )
    ends = np.array(labels, dtype=object)
    names = ((ends + EDGE_SEPARATOR)[rows] + ends[columns]).tolist()
    geometry = Edges(regions=labels, symmetric=symmetric, networks=regions.networks)
    return Measurements(lower, names, geometry, [notice])


def is_symmetric(matrix: Array) -> bool:
    if matrix.shape[0] != matrix.shape[1]:
        return False
    rows, columns = np.tril_indices(len(matrix), -1)
    return _agree(matrix[rows, columns].astype(float), matrix[columns, rows].astype(float))


def _agree(lower: Array, upper: Array) -> bool:
    if np.array_equal(lower, upper):
        return True
    tolerance = ROUNDING * largest(lower[np.isfinite(lower)])
    return bool(np.allclose(lower, upper, rtol=0, atol=tolerance, equal_nan=True))


def _is_blank(triangle: Array) -> bool:
    return all(largest(row) == 0 for row in triangle)

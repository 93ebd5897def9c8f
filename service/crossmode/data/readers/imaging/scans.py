"""One subject's matrix, series or image, and the stacking of many into a dataset's rows."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import numpy as np

from crossmode.data.connectivity import ROUNDING, Connectivity, Measure, largest, to_fisher_z
from crossmode.data.geometry import Edges, Geometry, Signals, infer_geometry, with_times
from crossmode.data.readers.imaging.companions import Regions, name_regions
from crossmode.data.readers.imaging.connectomes import edges_of
from crossmode.data.readers.imaging.measurements import Measurements, distinct_names, numbered
from crossmode.data.readers.imaging.variables import Array, dimensions, float_type
from crossmode.data.readers.missing import blank_codes, describe_codes, for_columns
from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.sizes import check_shape
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, listing

Form = Literal["matrix", "series", "map"]


@dataclass(frozen=True, eq=False)
class Space:
    """Where an image's values lie. Files are stacked only if their signatures are equal."""

    signature: Hashable
    names: Callable[[], list[str]]
    geometry: Callable[[int | None], Geometry]
    # Its places are regions, which may be renamed and correlated.
    parcellated: bool = False


@dataclass(frozen=True, eq=False)
class Scan:
    source: str
    form: Form
    # (places, places) for a matrix, (times, places) for a series and (1, places) for a map.
    values: Array
    # The places: an image's space, or else the names in the file, if any.
    space: Space | None = None
    names: list[str] | None = None
    notices: tuple[str, ...] = ()
    # How a matrix was made of a series.
    measure: Measure | None = None


def stacked(scans: Iterable[tuple[int, Scan]], n_rows: int, upload: Upload) -> Measurements:
    """Each (row, scan) as that row of a table, with the places of the first as its columns."""
    remaining = iter(scans)
    start = next(remaining)
    first = start[1]
    sources: dict[str, list[str]] = {}

    def aligned() -> Iterator[tuple[int, Array]]:
        for row, scan in chain([start], remaining):
            for notice in scan.notices:
                sources.setdefault(notice, []).append(scan.source)
            yield row, _aligned(scan, first)

    stack = _stack_matrices if first.form == "matrix" else _stack_maps
    measurements = stack(aligned(), first, n_rows, upload)
    notices = [
        notice if len(names) == n_rows else f"In {listing(names, 3)}: {notice}"
        for notice, names in sources.items()
    ]
    known = Connectivity(measure=first.measure, scale="r" if _is_correlations(first) else None)
    measurements = replace(measurements, notices=notices + measurements.notices, connectivity=known)
    return recoded(measurements, upload.options)


def _is_correlations(scan: Scan) -> bool:
    if scan.form != "matrix" or scan.measure:
        return scan.form == "matrix"
    return bool(largest(scan.values) <= 1 + ROUNDING and (scan.values.diagonal() == 1).any())


def recoded(measurements: Measurements, options: ReadOptions) -> Measurements:
    """With missing-value codes blanked, then as Fisher's z if asked. Both change it in place."""
    codes: dict[str, list[float]] = {}
    ranges = None
    # In an image or a signal, −999 is a value like any other.
    if options.missing_values is not None or isinstance(measurements.geometry, Edges | None):
        markers = for_columns(options.missing_values, measurements.columns)
        codes, ranges = blank_codes(measurements.values, measurements.columns, markers)
    if options.fisher_z:
        to_fisher_z(measurements.values)
        ranges = None
    notices = measurements.notices + describe_codes(codes)
    return replace(measurements, notices=notices, missing_codes=codes, ranges=ranges)


def _stack_matrices(
    matrices: Iterator[tuple[int, Array]], first: Scan, n_rows: int, upload: Upload
) -> Measurements:
    if first.space is None:
        regions = name_regions(first.names, len(first.values), upload)
        return edges_of(matrices, n_rows, regions, upload.limits)
    measurements = edges_of(matrices, n_rows, Regions.of([*first.space.names()]), upload.limits)
    assert isinstance(measurements.geometry, Edges)
    cifti = getattr(first.space.geometry(None), "packed_cifti", None)
    geometry = measurements.geometry.model_copy(update={"packed_cifti": cifti})
    return replace(measurements, geometry=geometry)


def _stack_maps(
    maps: Iterator[tuple[int, Array]], first: Scan, n_rows: int, upload: Upload
) -> Measurements:
    check_shape(n_rows, first.values.size, upload.limits)
    n_times, n_places = first.values.shape
    values = np.empty((n_rows, first.values.size), float_type(first.values.dtype))
    for row, each in maps:
        if not np.can_cast(each.dtype, values.dtype):
            values = values.astype(np.float64, copy=False)
        values[row].reshape(n_places, n_times)[:] = each.T
    times = n_times if first.form == "series" else None
    geometry: Geometry | None = None
    if first.space is not None:
        names, geometry = first.space.names(), first.space.geometry(times)
    elif times is not None:
        names = name_regions(first.names, n_places, upload, "channel").names
        geometry = Signals(channels=names, times=times)
    else:
        names = distinct_names(
            [*(first.names or numbered("column", n_places))], "column", "The file"
        )
        geometry = infer_geometry(names)
    notices = [f"Each row holds {n_places:,} places at {times:,} time points."] if times else []
    return Measurements(values, with_times(names, times), geometry, notices)


def _aligned(scan: Scan, first: Scan) -> Array:
    """Its values with the places in the first scan's order."""
    pair = f"{listing([scan.source])} and {listing([first.source])}"
    advice = "Use options.files to pick files of one kind."
    if scan.form != first.form or scan.values.shape != first.values.shape:
        sizes = " and ".join(f"a {s.form} of {dimensions(s.values.shape)}" for s in (scan, first))
        raise InvalidInputError(
            f"{pair} differ in size: they give {sizes}. {advice} "
            "If time series have their regions in rows, set options.transpose."
        )
    if (scan.space and scan.space.signature) != (first.space and first.space.signature):
        raise InvalidInputError(f"{pair} do not cover the same places in the brain. {advice}")
    if scan.names == first.names:
        return scan.values
    if differing := set(scan.names or ()) ^ set(first.names or ()):
        raise InvalidInputError(f"Only one of {pair} names {listing(sorted(differing))}. {advice}")
    place = {name: index for index, name in enumerate(scan.names or ())}
    order = [place[name] for name in first.names or ()]
    return scan.values[np.ix_(order, order)] if scan.form == "matrix" else scan.values[:, order]

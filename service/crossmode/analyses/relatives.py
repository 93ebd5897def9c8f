"""Find subjects that are plainly not independent, who would otherwise be tested on each other."""

from dataclasses import replace

import numpy as np

from crossmode.analyses.splitting import independent_units, least_in, linked
from crossmode.core.arrays import Indices
from crossmode.core.parallel import generator
from crossmode.core.tiles import TiledMatrix
from crossmode.data.ids import shared_stems
from crossmode.data.subjects import Factor, Subjects
from crossmode.errors import listing

FIRST_COLUMNS, TILE_CELLS = 16, 2**20
# Two subjects do not agree by chance in this many different values.
TELLING_VALUES = 8


def with_relatives_clustered(subjects: Subjects) -> Subjects:
    """Copies of one X, and ids such as S100a and S100b, are clusters unless the spec decides."""
    ids, units = subjects.keys["id"], independent_units(subjects)
    links = {"have exactly the same X": _same_x(subjects.x, units)}
    if not subjects.clusters:
        links["differ only in their endings"] = shared_stems(ids)
    notices, overruled = [], bool(subjects.clusters) or "cv.folds" in subjects.factors
    for reason, sets in links.items():
        if sets is None or not len(apart := np.flatnonzero(least_in(units, sets) != units)):
            continue
        found = f"The ids {listing(ids.filter(sets == sets[apart[0]]).unique(), 4)} {reason}"
        if overruled:
            notices.append(
                f"{found}, and your clusters or folds may part them. If they are one person or "
                "family, results will be too good."
            )
            continue
        units = linked(units, sets)
        notices.append(
            f"{found}. All such rows were kept together, as a family is, in splits and resamples. "
            "To say otherwise who belongs together, give `clusters`."
        )
    subjects = replace(subjects, notices=[*subjects.notices, *notices])
    if overruled or not notices:
        return subjects
    names = ids.take(np.unique(units, return_index=True)[1]).to_pylist()
    factors = subjects.factors | {"clusters.0": Factor("relatives", names, units)}
    return replace(subjects, factors=factors)


def _same_x(x: TiledMatrix, units: Indices) -> Indices | None:
    """One number for the rows that have the same X, or None if no two units do.

    Rows drop out as soon as they differ from all others, so most jobs read only a few columns.
    """
    n_rows, n_columns = x.shape
    rows, sums, telling = np.arange(n_rows), np.zeros(n_rows), np.zeros(n_rows, dtype=bool)
    columns, random = slice(0, FIRST_COLUMNS), generator(0, "copies")
    while len(rows) and columns.start < n_columns:
        tile = np.nan_to_num(x.read(rows, columns), copy=False)
        # Unlike a matrix product, this gives equal rows exactly equal sums.
        sums[rows] += (tile * random.normal(size=tile.shape[1])).sum(axis=1)
        kinds = np.unique(sums[rows], return_inverse=True)[1]
        shared = (np.bincount(kinds, least_in(units[rows], kinds) != units[rows]) > 0)[kinds]
        rows, steps = rows[shared], np.diff(np.sort(tile[shared]))
        telling[rows] |= np.count_nonzero(steps, axis=1) + 1 >= TELLING_VALUES
        width = max(FIRST_COLUMNS, TILE_CELLS // (len(rows) + 1))
        columns = slice(columns.stop, columns.stop + width)
    if not len(rows := rows[telling[rows]]):
        return None
    sets = np.arange(n_rows)
    sets[rows] = least_in(rows, np.unique(sums[rows], return_inverse=True)[1])
    return sets

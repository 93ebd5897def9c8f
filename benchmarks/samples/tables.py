"""Tables. The small ones are the size of a study's scores."""

import gzip
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import xlwt

from benchmarks.harness import planted
from benchmarks.samples import Sample

SMALL = 150, 30


def scores(n: int, p: int) -> pd.DataFrame:
    frame = pd.DataFrame(planted(n, p, 1)[0].round(6)).add_prefix("v")
    frame.insert(0, "id", [f"s{row}" for row in range(n)])
    return frame


def phenotypes(n: int, p: int) -> pd.DataFrame:
    """Three of the columns are text."""
    frame, random = scores(n, p - 4).round(3), np.random.default_rng(0)
    return frame.assign(
        id=[f"sub-{row:06d}" for row in range(n)],
        site=random.choice(["NYU", "UCLA_1", "Pitt", "Yale"], n),
        sex=random.choice(["M", "F"], n),
        iq=random.integers(70, 140, n),
    )


def thicknesses(n: int, p: int) -> pd.DataFrame:
    frame = (scores(n, p).set_index("id") / 10 + 2.5).round(3)
    frame.columns = [f"lh_region{column}_thickness" for column in range(p)]
    return frame.reset_index(names="lh.aparc.thickness")


def redcap_export(n: int, p: int) -> pd.DataFrame:
    """Whole numbers, of which a third are missing, at four events."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(30, size=(n, p)), dtype="Int64").add_prefix("item")
    frame = frame.mask(random.random((n, p)) < 1 / 3)
    frame.insert(0, "record_id", [f"r{row // 4}" for row in range(n)])
    frame.insert(1, "redcap_event_name", [f"visit_{row % 4}_arm_1" for row in range(n)])
    return frame


def write_xls(frame: pd.DataFrame, path: Path) -> None:
    sheet = (workbook := xlwt.Workbook()).add_sheet("data")
    for row, cells in enumerate([frame.columns, *frame.itertuples(index=False)]):
        for column, value in enumerate(cells):
            sheet.write(row, column, value)
    workbook.save(path)


def write_gzip(frame: pd.DataFrame, path: Path) -> None:
    path.write_bytes(gzip.compress(frame.to_csv(index=False).encode(), 1))


def method(name: str, **options: object) -> Callable[..., object]:
    return partial(getattr(pd.DataFrame, name), index=False, **options)


EXCEL = partial(pd.read_excel, engine="calamine")
# For each suffix, its writer and its peer.
FORMATS = {
    "csv": (method("to_csv"), pd.read_csv),
    "tsv": (method("to_csv", sep="\t"), pd.read_table),
    "csv.gz": (write_gzip, pd.read_csv),
    "xlsx": (method("to_excel"), EXCEL),
    "ods": (method("to_excel"), EXCEL),
    "xls": (write_xls, EXCEL),
    "parquet": (method("to_parquet"), pd.read_parquet),
    "sav": (pyreadstat.write_sav, pd.read_spss),
    "json": (method("to_json", orient="records"), pd.read_json),
    "jsonl": (method("to_json", orient="records", lines=True), partial(pd.read_json, lines=True)),
}


def table(
    suffix: str, make: Callable[..., pd.DataFrame], large: tuple[int, int], folder: Path, big: bool
) -> Sample:
    (write, read), (n, p) = FORMATS[suffix], large if big else SMALL
    write(make(n, p), path := folder / f"x.{suffix}")
    work = f"{n:,} × {p:,} {make.__name__.replace('_', ' ')}, .{suffix}"
    peer = f"pandas.{getattr(read, 'func', read).__name__}"
    return Sample(work, path, peer, partial(read, path))


SAMPLES = {
    "csv": partial(table, "csv", scores, (2_000, 2_000)),
    "gzip": partial(table, "csv.gz", scores, (2_000, 2_000)),
    "long": partial(table, "csv", phenotypes, (300_000, 10)),
    "freesurfer": partial(table, "tsv", thicknesses, (40_000, 75)),
    "redcap": partial(table, "csv", redcap_export, (8_000, 500)),
    "xlsx": partial(table, "xlsx", scores, (1_000, 500)),
    "xls": partial(table, "xls", scores, (2_000, 250)),
    "ods": partial(table, "ods", scores, (500, 100)),
    "parquet": partial(table, "parquet", scores, (10_000, 2_000)),
    "long-parquet": partial(table, "parquet", phenotypes, (300_000, 10)),
    "spss": partial(table, "sav", scores, (5_000, 1_000)),
    "json": partial(table, "json", scores, (5_000, 1_000)),
    "jsonl": partial(table, "jsonl", scores, (5_000, 300)),
}

"""DataFrames and arrays as files to upload, and tables as DataFrames."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossmode.errors import InvalidInputError

if TYPE_CHECKING:
    import pandas as pd


def write_upload(data: Any, folder: Path) -> tuple[Path, dict[str, Any]]:
    """The file, and the options to read it with.

    A DataFrame's index gives the ids if it has a name or holds text. Unnamed whole numbers are
    only what is left of row numbers.
    """
    import numpy as np

    if not hasattr(data, "iloc"):
        values = np.asarray(data)
        if values.dtype.kind not in "biuf":
            raise InvalidInputError(
                f"An array to upload must hold numbers, not {values.dtype}. Use a DataFrame."
            )
        np.save(folder / "array.npy", values[:, None] if values.ndim == 1 else values)
        return folder / "array.npy", {}
    frame = (data.to_frame() if data.ndim == 1 else data).rename(columns=str)
    index = frame.index
    has_ids = any(name is not None for name in index.names) or index.dtype.kind not in "iu"
    all_measurements = all(dtype in (np.float32, np.float64) for dtype in set(frame.dtypes))
    # Parquet is slow on very wide tables.
    if all_measurements and has_ids and index.nlevels == 1 and not index.hasnans:
        labels = {"ids": index.to_numpy(str), "columns": frame.columns.to_numpy(str)}
        np.savez(folder / "frame.npz", allow_pickle=False, values=frame.to_numpy(), **labels)
        return folder / "frame.npz", {}
    if has_ids:
        names = [str(name or f"id{level or ''}") for level, name in enumerate(index.names)]
        # set_index(drop=False) leaves the ids in both places.
        frame = frame.drop(columns=names, errors="ignore").reset_index(names=names)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InvalidInputError(f"The DataFrame has two columns named '{twice}'. Rename one.")
    mixed = [name for name, dtype in frame.dtypes.items() if dtype == np.object_]
    frame.astype(dict.fromkeys(mixed, "string")).to_parquet(folder / "frame.parquet", index=False)
    return folder / "frame.parquet", {"id_column": frame.columns[0]} if has_ids else {}


def read_frame(parquet: bytes) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    frame: pd.DataFrame = pq.read_table(pa.BufferReader(parquet)).to_pandas()
    return frame

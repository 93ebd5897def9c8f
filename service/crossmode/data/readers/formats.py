"""The registry of file formats. A new format is one reader and one line here."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from errno import EINVAL
from pkgutil import resolve_name

from crossmode.data.dataset import Dataset
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import CrossmodeError, InvalidInputError

_TABLES = "crossmode.data.readers.tables"
_IMAGING = "crossmode.data.readers.imaging"
_COPY_NUMBER = re.compile(r" \(\d+\)(?=\.|$)")


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    # "module:function", imported when first needed.
    reader: str
    # How its files begin, for those whose name says nothing.
    signatures: tuple[bytes, ...] = ()

    def read(self, upload: Upload) -> Dataset:
        reader: Callable[[Upload], Dataset] = resolve_name(self.reader)
        return reader(upload)


def _or_gzipped(*suffixes: str) -> tuple[str, ...]:
    return (*suffixes, *(f"{suffix}.gz" for suffix in suffixes))


TEXT = Format(
    "text tables",
    _or_gzipped(".csv", ".tsv", ".txt", ".tab", ".dat", ".1d"),
    f"{_TABLES}.delimited:read_delimited",
    (b"\x1f\x8b", b"\xff\xfe", b"\xfe\xff"),
)
WORKBOOK = Format(
    "workbooks",
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    f"{_TABLES}.workbooks:read_workbook",
    (b"\xd0\xcf\x11\xe0",),
)
FORMATS = (
    TEXT,
    WORKBOOK,
    Format("Parquet", (".parquet", ".pq"), f"{_TABLES}.parquet:read_parquet", (b"PAR1",)),
    Format("SPSS", (".sav", ".zsav"), f"{_TABLES}.spss:read_spss", (b"$FL2", b"$FL3")),
    Format(
        "JSON records",
        _or_gzipped(".json", ".jsonl", ".ndjson"),
        f"{_TABLES}.records:read_records",
        (b"[{", b"[\n", b"[\r", b"{"),
    ),
    Format(
        "arrays",
        (".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf"),
        f"{_IMAGING}.arrays:read_arrays",
        (b"\x93NUMPY", b"MATLAB ", b"\x89HDF"),
    ),
    Format(
        "archives",
        (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst"),
        f"{_IMAGING}.archives:read_archive",
    ),
    Format("images", (".nii", ".nii.gz", ".gii"), f"{_IMAGING}.images:read_image"),
    Format(
        "one subject's connectome",
        ("_relmat.tsv", "_conmat.tsv"),
        f"{_IMAGING}.archives:read_one_subject",
    ),
)
_BY_SUFFIX = {suffix: format_ for format_ in FORMATS for suffix in format_.suffixes}


def format_named(name: str) -> Format | None:
    """The format with the longest suffix that a file's name ends in."""
    plain = _COPY_NUMBER.sub("", name.strip().lower())
    suffixes = [suffix for suffix in _BY_SUFFIX if plain.endswith(suffix)]
    return _BY_SUFFIX[max(suffixes, key=len)] if suffixes else None


def is_table(name: str) -> bool:
    format_ = format_named(name)
    return format_ is not None and format_.reader.startswith(_TABLES)


def format_of(file: File) -> Format:
    """By the file's name, else by its first bytes. Anything without a NUL is taken as text."""
    if named := format_named(file.name):
        return named
    with file.path.open("rb") as stream:
        start = stream.read(4096)
    if start.startswith(b"PK") and re.search(rb"\[Content_Types]|docProps/|opendocument", start):
        return WORKBOOK
    for format_ in FORMATS:
        if start.startswith(format_.signatures):
            return format_
    if b"\0" not in start:
        return TEXT
    known = "; ".join(f"{each.name} ({', '.join(each.suffixes)})" for each in FORMATS)
    raise InvalidInputError(
        f"'{file.name}' is in no known format. Save it as one of these, under a name with that "
        f"ending: {known}.",
        "file",
    )


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Whatever a format's library raises on a damaged file becomes an error for the user."""
    try:
        yield
    except CrossmodeError, MemoryError, ImportError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # Rust libraries panic with a BaseException.
        if isinstance(error, OSError) and error.errno not in (None, EINVAL):
            raise  # The machine is at fault, as with a full disk.
        cause = re.sub(r"(?<![^\s'\"])/[^\s'\"]+", "…", str(error))[:200] or type(error).__name__
        raise InvalidInputError(
            f"'{name}' could not be read ({cause}). It may be damaged, cut short, or in another "
            "format than its name says. Export it again and upload the new file.",
            "file",
        ) from error

"""The lists that come beside a file: its subjects in order, and its regions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from crossmode.data.dataset import Cells, Dataset, Key
from crossmode.data.readers import read_dataset
from crossmode.data.readers.formats import readable
from crossmode.data.readers.imaging.measurements import Keys, distinct_names, numbered
from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.tables.decoding import text_chunks
from crossmode.data.readers.tables.names import heads_ids
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

NAME_COLUMNS = ("name", "region", "roi", "label", "region_name", "roi_name", "channel")
NUMBER_COLUMNS = ("index", "id", "label", "number", "value")
NETWORK_COLUMNS = ("network", "network_label", "network_name")
SCHAEFER_NETWORK = re.compile(r"\d+Networks_[LR]H_([^_]+)_")
LOOKUP_LINE = re.compile(r"(\d+)[\s,;]+([^\s,;][^\t,;]*?)(?:(?:\s+\d+)*|[\t,;].*)")
MAX_LIST_BYTES = 2**26


@dataclass(frozen=True)
class Regions:
    names: list[str]
    networks: Cells | None = None
    # Each region's value in the atlas.
    numbers: list[str] | None = None

    @classmethod
    def of(cls, cells: Cells, networks: Cells | None = None, numbers: Cells | None = None) -> Self:
        names = distinct_names(cells, "region", "The list of regions")
        networks = networks or [
            found[1] if (found := SCHAEFER_NETWORK.match(name)) else None for name in names
        ]
        return cls(names, networks if any(networks) else None, [*map(str, numbers or ())] or None)

    def take(self, places: Sequence[int]) -> Regions:
        networks = self.networks and [self.networks[place] for place in places]
        return Regions([self.names[place] for place in places], networks)


def name_regions(
    own: list[str] | None, count: int, upload: Upload, stem: str = "region"
) -> Regions:
    """The file's own names, unless the `regions` companion gives better."""
    if "regions" not in upload.companions:
        return Regions.of(list(own or numbered(stem, count)))
    listed = _read_regions(upload.companions["regions"], upload.limits)
    # Headers 0, 1, … are positions, whatever numbers the atlas uses.
    if own and own != [str(place) for place in range(count)]:
        for known in (listed.names, listed.numbers or []):
            place = {name: index for index, name in enumerate(known)}
            if all(name in place for name in own):
                return listed.take([place[name] for name in own])
        if set(own) & set(listed.names):
            absent = [name for name in own if name not in listed.names]
            raise InvalidInputError(f"The list of regions lacks {listing(absent)}.", "regions")
    background = listed.names[0].lower() == "background" or (listed.numbers or [""])[0] == "0"
    first = int(background and len(listed.names) == count + 1)
    if len(listed.names) - first != count:
        raise InvalidInputError(
            f"The list of regions has {len(listed.names):,} names, but the data has {count:,} "
            f"{stem}s. Send one name for each, in order.",
            "regions",
        )
    return listed.take(range(first, first + count))


def ordered_subjects(upload: Upload) -> Keys:
    """The keys in the `subjects` companion, which is a plain list of ids or a table."""
    if "subjects" not in upload.companions:
        return {}
    file = upload.companions["subjects"]
    lines = _lines(file, upload.limits)
    if lines and not any(re.search(r"[\s,;]", line) for line in lines):
        header = lines[0].strip('"')
        headed = header == upload.options.id_column or heads_ids(header)
        ids: Cells = [line.strip('"') for line in lines[bool(headed) :]]
        return {"id": Key(column=header if headed else "id", values=ids)}
    keys = subjects_table(upload).labels.keys
    if "id" not in keys:
        raise InvalidInputError(
            f"{listing([file.name])} has no column of ids. Name it in options.id_column.",
            "subjects",
        )
    return keys


def subjects_table(upload: Upload) -> Dataset:
    return _table(upload.companions["subjects"], upload.limits, upload.options.id_column)


def check_rows(keys: Keys, n_rows: int) -> Keys:
    for key in keys.values():
        if len(key.values) != n_rows:
            raise InvalidInputError(
                f"{listing([key.column])} has {len(key.values):,} entries, starting "
                f"{listing(key.values[:3])}, but the data has {n_rows:,} subjects. "
                "Give one for each, in the data's order."
            )
    return keys


def refuse_volumes(upload: Upload) -> None:
    """For data that a mask or an atlas cannot be laid on."""
    if unused := {"mask", "atlas"} & set(upload.companions):
        raise InvalidInputError(
            f"The {min(unused)} applies to NIfTI volumes only, which this file does not hold. "
            "Leave it out; names of regions go in `regions`.",
            min(unused),
        )


def _read_regions(file: File, limits: Limits) -> Regions:
    lines = _lines(file, limits)
    entries = [found for line in lines if (found := LOOKUP_LINE.fullmatch(line[:300]))]
    if lines and len(entries) == len(lines):
        return Regions.of([entry[2] for entry in entries], None, [entry[1] for entry in entries])
    first = re.split(r"[\s,;]+", lines[0].lower().replace('"', "")) if lines else []
    if lines and not set(first) & set(NAME_COLUMNS):
        return Regions.of([line.strip('"') for line in lines])
    if len(first) == 1:
        return Regions.of([line.strip('"') for line in lines[1:]])
    return _tabled_regions(_table(file, limits), file.name)


def _tabled_regions(table: Dataset, source: str) -> Regions:
    columns = {header.lower(): table.cells(header) for header in table.names}
    numeric = {name for name, cells in columns.items() if all((c or "").isdigit() for c in cells)}
    names = next((columns[name] for name in NAME_COLUMNS if name in columns.keys() - numeric), None)
    if names is None:
        raise InvalidInputError(
            f"{listing([source])} has no column of region names: it has {listing(table.names)}. "
            "Call that column 'name'.",
            "regions",
        )
    networks = next((columns[name] for name in NETWORK_COLUMNS if name in columns), None)
    numbers = next((columns[name] for name in NUMBER_COLUMNS if name in numeric), None)
    return Regions.of(names, networks, numbers)


def _lines(file: File, limits: Limits) -> list[str]:
    """The lines of a text file, without blanks and comments. A workbook has none."""
    is_text = file.name.lower().endswith((".txt", ".csv", ".tsv", ".lut")) or "." not in file.name
    if not is_text or file.path.stat().st_size > MAX_LIST_BYTES:
        return []
    with readable(file.name), file.path.open("rb") as opened:
        lines = map(str.strip, b"".join(text_chunks(opened, None, limits)).decode().splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _table(file: File, limits: Limits, id_column: str | None = None) -> Dataset:
    return read_dataset(Upload(file, ReadOptions(id_column=id_column), limits=limits))

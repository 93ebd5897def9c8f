"""Sort X's variables into network blocks, from an atlas table."""

import re
from dataclasses import dataclass

import numpy as np

from crossmode.analyses.associate.spec import NetworkTable
from crossmode.core.arrays import Indices
from crossmode.data.blocks import Catalogue
from crossmode.data.dataset import Cells, Dataset
from crossmode.data.geometry import EDGE_SEPARATOR
from crossmode.data.selection import require_column
from crossmode.data.subjects import Factor
from crossmode.errors import InvalidInputError, listing

NETWORK_COLUMNS = ("network", "network_label", "network_name", "networks", "system", "community")
# Where an atlas gives subcortical regions no network, this column says what they are.
OTHER_STRUCTURES = "atlas_name"
SCHAEFER_NAME = re.compile(r"(?:\d+Networks_)?[LR]H_([^_]+)_")
# What a reader calls a region that has no name: 7, r007, region_7.
NUMBERED_REGION = re.compile(r"(?:r|roi|region|parcel|label)?[ _-]?0*(\d+)", re.IGNORECASE)
MOST_BLOCKS = 20_000


@dataclass(frozen=True, eq=False)
class NetworkBlocks:
    block_of: Indices  # (p,); −1 for a variable that has no network
    # The two networks of each block of edges. The second is None for other variables.
    pairs: list[tuple[str, str | None]]
    # The network of each region, or variable, that has one.
    regions: dict[str, str]
    notices: list[str]


def network_blocks(table: NetworkTable, names: list[str], catalogue: Catalogue) -> NetworkBlocks:
    atlas = catalogue(table.dataset)
    columns = [*(key.column for key in atlas.labels.keys.values()), *atlas.columns]
    networks = Factor.of("network", _networks(atlas, table, columns))
    if table.region_column:
        columns = [require_column(atlas, table.region_column, "networks.region_column")]
    listed = {cell for column in columns for cell in atlas.cells(column)}
    ends = [(name,) if name in listed else name.split(EDGE_SEPARATOR, 1) for name in names]
    regions = list(dict.fromkeys(region for each in ends for region in each))
    rows, notices = _rows_of(regions, atlas, columns)
    network = {region: int(networks.codes[row]) for region, row in rows.items()}
    first, last = np.array([[network.get(each[end], -1) for each in ends] for end in (0, -1)])
    placed = (first >= 0) & (last >= 0)
    if not placed.any():
        raise InvalidInputError(
            f"The network table places none of X's regions. X has {listing(regions, 4)}, and the "
            f"table's '{columns[0]}' has {listing(atlas.cells(columns[0]), 4)}. Name the regions "
            "alike, or set `region_column`.",
            "networks",
        )
    if unplaced := [region for region in regions if network.get(region, -1) < 0]:
        notices.append(f"Left out of the averages, for want of a network: {listing(unplaced)}.")
    is_edge = np.array([len(each) == 2 for each in ends])
    width = len(networks.levels) + 1
    codes = np.minimum(first, last) * width + np.where(is_edge, np.maximum(first, last) + 1, 0)
    block_of = np.full(len(names), -1)
    blocks, block_of[placed] = np.unique(codes[placed], return_inverse=True)
    if len(blocks) > MOST_BLOCKS:
        raise InvalidInputError(
            f"{width - 1:,} networks make {len(blocks):,} blocks, and the limit is "
            f"{MOST_BLOCKS:,}. Check `network_column`.",
            "networks.network_column",
        )
    partners = [None, *networks.levels]
    pairs = [(networks.levels[code // width], partners[code % width]) for code in blocks.tolist()]
    named = {region: networks.levels[code] for region, code in network.items() if code >= 0}
    return NetworkBlocks(block_of, pairs, named, notices)


def _networks(atlas: Dataset, table: NetworkTable, columns: list[str]) -> Cells:
    if table.network_column:
        return atlas.cells(require_column(atlas, table.network_column, "networks.network_column"))
    folded = {column.casefold(): column for column in columns}
    if name := next((folded[name] for name in NETWORK_COLUMNS if name in folded), None):
        others = atlas.cells(folded.get(OTHER_STRUCTURES, name))
        return [own or other for own, other in zip(atlas.cells(name), others, strict=True)]
    for column in columns:
        found = [SCHAEFER_NAME.match(cell or "") for cell in atlas.cells(column)]
        if any(found):
            return [match[1] if match else None for match in found]
    # Regions have a row each, so a lone column of text that repeats itself names their networks.
    texts = [cells for cells in atlas.labels.text.values() if len(set(cells)) < len(cells)]
    if len(texts) == 1:
        return texts[0]
    raise InvalidInputError(
        f"It is unclear which of the network table's columns, {listing(columns)}, holds the "
        "networks. Set `network_column`.",
        "networks.network_column",
    )


def _rows_of(
    regions: list[str], atlas: Dataset, columns: list[str]
) -> tuple[dict[str, int], list[str]]:
    """Each region's row of the atlas: by its name or, if all are only numbered, by its number."""
    numbers = [NUMBERED_REGION.fullmatch(region) for region in regions]
    by_number = {match[0]: match[1] for match in numbers if match} if all(numbers) else {}
    best: dict[str, int] = {}
    notices = []
    for spelling in ({}, by_number):
        for column in columns:
            cells = atlas.cells(column)
            row = {cell: place for place, cell in enumerate(cells) if cell is not None}
            found = {r: row[name] for r in regions if (name := spelling.get(r, r)) in row}
            # Numbers match by accident, unless they pair X's regions with the table's one to one.
            complete = len(found) == len(regions) == len(cells)
            distinct = len(row) == len(cells) - cells.count(None)
            by_name = not spelling and not all(region.isdigit() for region in regions)
            if len(found) > len(best) and distinct and (complete or by_name or len(columns) == 1):
                best = found
                notices = [] if by_name else [f"X's regions were matched by number to '{column}'."]
    return best, notices

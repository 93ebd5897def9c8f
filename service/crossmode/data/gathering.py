"""Open a request's blocks and labels, and line up their rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Indices, Mask
from crossmode.data.blocks import Block, Blocks, Catalogue, JoinOptions, KeyedReference, Label
from crossmode.data.columns import Columns, cells_at
from crossmode.data.dataset import Cells, KeyRole
from crossmode.data.join import Joined, join
from crossmode.data.mismatches import refuse_other_orders, refuse_rival_ids
from crossmode.data.selection import find_column, require_column, select
from crossmode.data.sources import Source, open_sources, with_borrowed_ids
from crossmode.data.spellings import describe_slips, unified
from crossmode.data.subjects import Factor
from crossmode.errors import listing

# These labels may well be scores too, so a default selection still takes their columns.
DESCRIPTIVE_LABELS = ("colour_by", "cv.stratify")
REPEAT_LABELS: dict[str, KeyRole] = {"sessions": "session", "conditions": "condition"}


@dataclass(frozen=True, eq=False)
class Gathered:
    joined: Joined
    blocks: dict[str, list[Columns]]
    # By field: the column's name, and its cell in each joined row.
    labels: dict[str, tuple[str, Cells]]
    notices: list[str]

    @classmethod
    def of(
        cls,
        sides: Mapping[str, Blocks | None],
        labels: Mapping[str, Label],
        options: JoinOptions,
        catalogue: Catalogue,
        optional: str,
        take_text: tuple[str, ...],
    ) -> Self:
        """The side or label called `optional` may lack subjects, and they are still kept."""
        blocks = {side: _by_field(side, given) for side, given in sides.items()}
        labels = _checked({**labels, "sessions": options.sessions}, catalogue)
        repeats = _repeats(labels, catalogue)
        references: dict[str, KeyedReference] = {
            field: block for side in blocks.values() for field, block in side.items()
        }
        sources = open_sources(references | labels, repeats, catalogue)
        joined, rows, notices = _line_up(sources, optional, repeats, options.join == "position")
        ids = joined.keys(joined.codes)["id"]
        columns: dict[str, list[Columns]] = {side: [] for side in blocks}
        for side, own in blocks.items():
            for field, block in own.items():
                dataset = sources[field].dataset
                reserved = _reserved(sources[field], block, labels, repeats)
                selection = select(dataset, block, field, reserved, side in take_text)
                columns[side].append(Columns(field, dataset, selection, rows[field], ids))
                notices += selection.notices
                for name in sorted(selection.categorical & dataset.labels.text.keys()):
                    notices += describe_slips(name, columns[side][-1].cells(name))
        labelled = {}
        for field, label in labels.items():
            cells = cells_at(sources[field].dataset, label.column, rows[field])
            labelled[field] = label.column, unified(cells)
            notices += describe_slips(label.column, cells)
        return cls(joined, columns, labelled, list(dict.fromkeys(notices)))

    @property
    def n_rows(self) -> int:
        return len(self.joined.codes["id"])

    def gaps(self, needed: Iterable[tuple[str, Mask]], but: str = "") -> dict[str, Mask]:
        """The rows that lack each needed column or label. Two files may use one name."""
        labels = (
            (name, np.array([cell is None for cell in cells], dtype=bool))
            for field, (name, cells) in self.labels.items()
            if field != but
        )
        gaps: dict[str, Mask] = {}
        for name, lacking in (*needed, *labels):
            gaps[name] = gaps.get(name, lacking) | lacking
        return gaps

    def factors(self, used: Mask) -> dict[str, Factor]:
        rows = np.flatnonzero(used).tolist()
        return {
            field: Factor.of(name, [cells[row] or "n/a" for row in rows])
            for field, (name, cells) in self.labels.items()
            if field != "sessions"
        }

    def keys(self, used: Mask) -> tuple[pa.Table, Indices]:
        """The used rows' keys, and a number for each one's subject."""
        codes = {role: column[used] for role, column in self.joined.codes.items()}
        return self.joined.keys(codes), np.unique(codes["id"], return_inverse=True)[1]

    def account(self, gaps: Mapping[str, Mask]) -> tuple[pa.Table, list[str]]:
        """The `rows` table and its summary, given the joined rows that lack each needed column."""
        joined, names = self.joined, np.array(list(gaps), dtype=object)
        lacking = np.stack(list(gaps.values()), axis=1)
        reasons: Cells = [None] * self.n_rows
        for row in np.flatnonzero(lacking.any(axis=1)):
            reasons[row] = f"missing {listing(names[lacking[row]], 4)}"
        codes = {r: np.concatenate([c, joined.leftover[r]]) for r, c in joined.codes.items()}
        reason = pa.array(reasons + joined.leftover_reasons, pa.string())
        table = joined.keys(codes).append_column("used", reason.is_null())
        table = table.append_column("reason", reason).take(np.argsort(codes["id"], kind="stable"))
        notices = [
            f"{count:,} row(s) were left out: {why}."
            for why, count in Counter(joined.leftover_reasons).most_common()
        ]
        if dropped := int(lacking.any(axis=1).sum()):
            notices.append(
                f"{dropped:,} row(s) were left out for missing values: {by_column(gaps)}."
            )
        return table, notices


def by_column(gaps: Mapping[str, Mask]) -> str:
    counts = Counter({name: int(lacking.sum()) for name, lacking in gaps.items() if lacking.any()})
    shown = ", ".join(f"{count:,} lack '{name}'" for name, count in counts.most_common(12))
    return shown + (
        f", and {len(counts) - 12:,} more columns have gaps" if len(counts) > 12 else ""
    )


def _checked(labels: Mapping[str, Label | None], catalogue: Catalogue) -> dict[str, Label]:
    """The given labels, with their columns spelt as their datasets have them."""
    checked = {}
    for field, label in labels.items():
        if label:
            column = require_column(catalogue(label.dataset), label.column, f"{field}.column")
            checked[field] = label.model_copy(update={"column": column})
    return checked


def _repeats(labels: Mapping[str, Label], catalogue: Catalogue) -> dict[KeyRole, str]:
    """The columns that the spec says tell repeats apart. One that is a key keeps its role."""
    repeats: dict[KeyRole, str] = {}
    for field, role in REPEAT_LABELS.items():
        if label := labels.get(field):
            repeats[catalogue(label.dataset).role_of(label.column) or role] = label.column
    repeats.pop("id", None)
    return repeats


def _line_up(
    sources: Mapping[str, Source], optional: str, repeats: Mapping[KeyRole, str], by_position: bool
) -> tuple[Joined, dict[str, Indices], list[str]]:
    """The join, each field's row for every joined row, and notices."""
    sides = [(field.split(".")[0], source) for field, source in sources.items()]
    leading = {source for side, source in sides if side == "x"}
    required = dict.fromkeys(source for side, source in sides if side != optional)
    distinct = list(required | dict.fromkeys(sources.values()))
    paired, notices = with_borrowed_ids(distinct, by_position)
    refuse_rival_ids(distinct)
    if not by_position:
        refuse_other_orders(distinct)
    joined = join(paired, len(leading), len(required), repeats)
    rows = {field: joined.rows[distinct.index(source)] for field, source in sources.items()}
    return joined, rows, [*joined.notices, *notices]


def _reserved(
    source: Source, block: Block, labels: Mapping[str, Label], repeats: Mapping[KeyRole, str]
) -> list[str]:
    """The columns of a block's dataset that the job uses as keys or labels."""
    names = [
        label.column
        for field, label in labels.items()
        if field not in DESCRIPTIVE_LABELS and label.dataset == block.dataset
    ]
    keys = (find_column(source.dataset, name) for name in repeats.values())
    own_id = (
        source.columns.get("id") if source.columns.get("id") != source.dataset.id_column else None
    )
    return [*names, *filter(None, [own_id, *keys])]


def _by_field(side: str, blocks: Blocks | None) -> dict[str, Block]:
    if isinstance(blocks, list):
        return {f"{side}.{index}": block for index, block in enumerate(blocks)}
    return {side: blocks} if blocks else {}

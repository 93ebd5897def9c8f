"""Open a request's blocks and labels, and line up their rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Indices, Mask
from crossmode.data.blocks import Block, Blocks, Catalogue, JoinOptions, KeyedReference, Label
from crossmode.data.columns import Columns, cells_at, refuse_case_variants
from crossmode.data.dataset import Cells, KeyRole
from crossmode.data.join import Joined, join
from crossmode.data.selection import require_column, select
from crossmode.data.sources import open_sources, with_borrowed_ids
from crossmode.data.subjects import Factor
from crossmode.errors import listing

# These labels may well be scores too, so a default selection still takes their columns.
DESCRIPTIVE_LABELS = ("colour_by", "cv.stratify")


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
        all_labels = {**labels, **({"sessions": options.sessions} if options.sessions else {})}
        for field, label in all_labels.items():
            require_column(catalogue(label.dataset), label.column, f"{field}.column")
        roles: dict[KeyRole, str] = {"session": "sessions", "condition": "conditions"}
        repeats = {role: all_labels[field] for role, field in roles.items() if field in all_labels}
        references: dict[str, KeyedReference] = {
            field: block for side in blocks.values() for field, block in side.items()
        }
        sources = open_sources(references | all_labels, repeats, catalogue)
        required = dict.fromkeys(
            s for field, s in sources.items() if field.split(".")[0] != optional
        )
        distinct = list(required | dict.fromkeys(sources.values()))
        paired, notices = with_borrowed_ids(distinct, options.join == "position")
        joined = join(paired, len(required), repeats)
        rows = {field: joined.rows[distinct.index(source)] for field, source in sources.items()}
        ids = joined.keys(joined.codes)["id"]

        def columns(side: str, field: str, block: Block) -> Columns:
            source = sources[field]
            reserved = [
                *filter(
                    None, [source.id_column] if source.id_column != source.dataset.id_column else []
                ),
                *(
                    label.column
                    for name, label in all_labels.items()
                    if name not in DESCRIPTIVE_LABELS
                    and (label.dataset == block.dataset or label in repeats.values())
                ),
            ]
            selection = select(source.dataset, block, field, reserved, side in take_text)
            notices.extend(selection.notices)
            return Columns(field, source.dataset, selection, rows[field], ids)

        return cls(
            joined,
            {side: [columns(side, *item) for item in own.items()] for side, own in blocks.items()},
            {
                field: (label.column, cells_at(sources[field].dataset, label.column, rows[field]))
                for field, label in labels.items()
            },
            [*joined.notices, *notices],
        )

    @property
    def n_rows(self) -> int:
        return len(self.joined.codes["id"])

    def label_gaps(self, but: str = "") -> dict[str, Mask]:
        return {
            name: np.array([cell is None for cell in cells], dtype=bool)
            for field, (name, cells) in self.labels.items()
            if field != but
        }

    def factors(self, used: Mask) -> dict[str, Factor]:
        factors = {}
        for field, (name, cells) in self.labels.items():
            factors[field] = Factor.of(name, [cells[row] or "n/a" for row in np.flatnonzero(used)])
            if field != "colour_by":
                refuse_case_variants(name, factors[field].levels, field)
        return factors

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


def _by_field(side: str, blocks: Blocks | None) -> dict[str, Block]:
    if isinstance(blocks, list):
        return {f"{side}.{index}": block for index, block in enumerate(blocks)}
    return {side: blocks} if blocks else {}

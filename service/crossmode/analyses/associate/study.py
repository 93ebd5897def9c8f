"""The joined subjects as one method sees them: its X, its Y and its cells."""

import fnmatch
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crossmode.analyses.associate.cells import CellNames, checked_cells
from crossmode.analyses.associate.spec import METHODS, AssociateSpec
from crossmode.core.arrays import Indices
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.sample import Sample
from crossmode.core.association.variant import Variant
from crossmode.core.standardise import centred, observed_mean
from crossmode.core.tiles import TiledMatrix
from crossmode.data.dataset import number_text
from crossmode.data.subjects import Factor, Subjects
from crossmode.errors import InvalidInputError, listing

MOST_CLASS_CODES = 30


@dataclass(frozen=True, eq=False)
class Study:
    subjects: Subjects
    # Seeds are zeros here, until `read` is called.
    sample: Sample
    y_names: list[str]
    cell_names: CellNames
    # For each seed, the columns of X that are averaged into it and so leave X.
    seeds: list[Indices]
    # The label that PLS-DA tells apart.
    classes: Factor | None

    @classmethod
    def of(cls, spec: AssociateSpec, subjects: Subjects) -> Self:
        y, names, seeds, classes = subjects.y, subjects.inputs.y.terms, {}, None
        cell_names = CellNames({}) if spec.method == "pls_da" else CellNames.of(subjects)
        if not METHODS[spec.method].reads_y:
            y, names = y[:, :0], []
        elif spec.method == "pls_da":
            classes = _classes(subjects)
            y, names = classes.indicators(), [f"{classes.name}={c}" for c in classes.levels]
        elif spec.seeds:
            seeds = _seed_columns(spec.seeds, subjects.inputs.x.variables)
            y, names = np.zeros((subjects.n_rows, len(seeds))), list(seeds)
        sample = Sample(y, subjects.confounds, checked_cells(cell_names, subjects))
        return cls(subjects, sample, names, cell_names, list(seeds.values()), classes)

    @property
    def x_columns(self) -> Indices:
        kept = np.ones(self.subjects.x.shape[1], dtype=bool)
        for columns in self.seeds:
            kept[columns] = False
        return np.flatnonzero(kept)

    @property
    def x(self) -> TiledMatrix:
        return self.subjects.x.select(columns=self.x_columns)

    @property
    def x_names(self) -> list[str]:
        names = self.subjects.inputs.x.variables
        return [names[column] for column in self.x_columns.tolist()] if self.seeds else names

    @cached_property
    def adjustment(self) -> Adjustment:
        return Adjustment.fit(self.sample)

    @property
    def free_rows(self) -> int:
        """The degrees of freedom that the cells and confounds leave."""
        return self.subjects.n_rows - self.sample.cells.count - self.adjustment.coding.rank

    def most_components(self, variant: Variant) -> int:
        q, p = len(self.y_names), len(self.x_columns)
        return variant.most_components(self.sample.cells, q, p, self.free_rows)

    def read(self) -> Sample:
        if not self.seeds:
            return self.sample
        means = []
        for columns in self.seeds:
            values = self.subjects.x.read(columns=columns)
            mean = observed_mean(values)
            means.append((centred(values, mean) + mean).mean(axis=1))
        return replace(self.sample, y=np.column_stack(means))


def _classes(subjects: Subjects) -> Factor:
    """`groups`, or the label in `y`."""
    schema, label = subjects.inputs.y, subjects.factors.get("groups")
    if (label is None) != (len(schema.variables) == 1) or len(schema.variables) > 1:
        raise InvalidInputError(
            "`pls_da` tells apart the classes of one label: give it either as `groups` or as the "
            f"only column of `y`. Received {len(schema.variables)} column(s) in `y`"
            f"{' and `groups`' if label else ''}.",
            "y",
        )
    if label is None and schema.levels:
        ((name, levels),) = schema.levels.items()
        label = Factor(name, levels, subjects.y.argmax(axis=1))
    if label is None:
        label = Factor.of(schema.variables[0], list(map(number_text, subjects.y[:, 0].tolist())))
        if len(label.levels) > min(MOST_CLASS_CODES, subjects.n_rows // 2):
            raise InvalidInputError(
                f"'{label.name}' has {len(label.levels):,} different numbers, so it is a score "
                "and not a label. Use the method 'pls', or declare it `categorical`.",
                "y",
            )
    if len(label.levels) < 2:
        raise InvalidInputError(
            f"`pls_da` needs two classes or more, and '{label.name}' has {listing(label.levels)}."
        )
    return label


def _seed_columns(seeds: list[str] | dict[str, list[str]], names: list[str]) -> dict[str, Indices]:
    place = {name: column for column, name in enumerate(names)}

    def matching(patterns: list[str]) -> list[str]:
        found = []
        for pattern in patterns:
            if not (matches := [pattern] if pattern in place else fnmatch.filter(names, pattern)):
                raise InvalidInputError(
                    f"The seed {listing([pattern])} matches no column of `x`, which has "
                    f"{listing(names)}.",
                    "seeds",
                )
            found += matches
        return found

    if isinstance(seeds, list):
        regions = {name: [name] for name in matching(seeds)}
    else:
        regions = {region: matching(patterns) for region, patterns in seeds.items()}
    if len({name for members in regions.values() for name in members}) == len(names):
        raise InvalidInputError("The seeds take every column of `x`. Choose fewer.", "seeds")
    return {
        region: np.unique([place[name] for name in members]) for region, members in regions.items()
    }

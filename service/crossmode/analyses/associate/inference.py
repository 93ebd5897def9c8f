"""From a spec's tests, bootstraps and splits to their draws."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from crossmode.analyses.associate.index_tables import read_indices
from crossmode.analyses.associate.spec import METHODS, AssociateSpec
from crossmode.analyses.associate.study import Study
from crossmode.analyses.splitting import design_splits, independent_units
from crossmode.core.arrays import Indices
from crossmode.core.association.nulls import NullModel
from crossmode.core.association.pipeline import Inference, null_model
from crossmode.core.association.significance import TestName
from crossmode.core.association.stability import BootstrapPlan
from crossmode.core.association.variant import Variant
from crossmode.core.resampling import (
    BootstrapDraws,
    Bootstraps,
    Dependence,
    GivenBootstraps,
    GivenDraws,
)
from crossmode.core.splits import Split, shuffle_splits
from crossmode.data.blocks import Catalogue
from crossmode.data.subjects import Subjects
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits

DEFAULT_FOLDS = 5
# Each of these refits every fold, so the test that nobody asked for gets fewer of them.
USUAL_CV_PERMUTATIONS = 200
FEWEST_HALF_ROWS = 3


@dataclass(eq=False)
class Planner:
    spec: AssociateSpec
    study: Study
    variant: Variant
    catalogue: Catalogue
    limits: Limits
    # The spec's fields that planning fills in, and what it has to tell the user.
    filled: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def inference(self, block_of: Indices | None) -> Inference:
        spec = self.spec
        self._describe_clusters()
        model, splits = self._null_model(), self._splits()
        return Inference(
            null_model=model,
            test=spec.test,
            level=spec.level,
            components=spec.components,
            bootstrap=self._bootstrap(block_of),
            splits=splits,
            held_out_model=self._held_out_model(model) if splits else None,
            halves=self._halves(),
        )

    @cached_property
    def dependence(self) -> Dependence:
        subjects = self.study.subjects
        return Dependence.of(subjects.subject, [factor.codes for factor in subjects.clusters])

    @cached_property
    def strata(self) -> Indices:
        return self.variant.strata(self.study.sample)

    def _describe_clusters(self) -> None:
        for depth, factor in enumerate(self.study.subjects.clusters):
            self.notices.append(
                f"'{factor.name}' is treated as sites: subjects are permuted only within one. To "
                "keep differences between sites out of the weights too, make it a confound."
                if depth < self.dependence.site_depth
                else f"'{factor.name}' is treated as families, which are resampled whole."
            )

    def _counted(self, name: str, count: int) -> int:
        if count > self.limits.max_resamples:
            raise InvalidInputError(
                f"{count:,} resamples in `{name}` are past the limit of "
                f"{self.limits.max_resamples:,}. Ask for fewer.",
                name,
            )
        return count

    def _indices(self, name: str, counter: str) -> Indices:
        table = getattr(self.spec, name)
        rows = read_indices(table, name, self.spec, self.study.subjects, self.catalogue)
        self.filled[counter] = self._counted(name, len(rows))
        return rows

    def _draws(self, count: int, test: TestName) -> NullModel:
        sample, seed = self.study.sample, self.spec.seed
        return null_model(self.variant, sample, self.dependence, count, seed, test)

    def _null_model(self) -> NullModel | None:
        spec = self.spec
        if spec.test != "sequential" and (spec.permutations or spec.permutation_indices):
            self.notices.append(
                f"The '{spec.test}' test declares false components far more often than its level "
                "says. Use it only to reproduce a published analysis."
            )
        if spec.permutation_indices:
            if spec.test == "sequential" and self.variant.flips and not self.study.classes:
                raise InvalidInputError(
                    f"The sequential test of `{spec.method}` flips signs and permutes nothing. To "
                    "use `permutation_indices`, set `test` to 'same_index' or 'rotated'.",
                    "permutation_indices",
                )
            draws = GivenDraws(self._indices("permutation_indices", "permutations"))
            return NullModel(draws, self.dependence, spec.seed)
        if not self._counted("permutations", spec.permutations):
            return None
        model = self._draws(spec.permutations, spec.test)
        if not len(model.draws):
            raise InvalidInputError(
                "No two subjects can trade places within these cells and clusters, so nothing can "
                "be tested. Check `clusters`, or set `permutations` to 0.",
                "permutations",
            )
        if (distinct := len(model.draws) + 1) <= spec.permutations:
            self.notices.append(
                f"This design allows only {distinct:,} rearrangements. All were used, and no "
                f"p-value can be below {1 / distinct:.2g}."
            )
        return model

    def _held_out_model(self, model: NullModel | None) -> NullModel | None:
        spec = self.spec
        if "cv_permutations" not in METHODS[spec.method].takes:
            return None
        if (count := spec.cv_permutations) is None:
            count = self.filled.get("permutations", spec.permutations)
            count = min(count, USUAL_CV_PERMUTATIONS) if spec.usual_cv else count
        self.filled["cv_permutations"] = self._counted("cv_permutations", count)
        # A classical test permutes where held-out scores need signs flipped.
        if (
            model
            and spec.permutation_indices
            and not (self.variant.flips and spec.test != "sequential")
        ):
            return replace(model, draws=GivenDraws(model.draws.take(slice(count))))
        return self._draws(count, "sequential")

    def _bootstrap(self, block_of: Indices | None) -> BootstrapPlan | None:
        spec = self.spec
        draws: BootstrapDraws
        if spec.bootstrap_indices:
            draws = GivenBootstraps(self._indices("bootstrap_indices", "bootstraps"))
        elif self._counted("bootstraps", spec.bootstraps):
            draws = Bootstraps.of(self.dependence, spec.bootstraps, spec.seed, self.strata)
        else:
            return None
        if len(draws) == 1:
            raise InvalidInputError(
                "One bootstrap sample has no spread. Ask for at least 2, or for 0.", "bootstraps"
            )
        return BootstrapPlan(
            draws,
            self.dependence.unit,
            spec.bootstrap_loadings,
            spec.variable_test,
            spec.bootstrap_includes_sample,
            block_of,
        )

    def _splits(self) -> list[Split]:
        if (cv := self.spec.cv) is None:
            return []
        subjects = self.study.subjects if cv.scheme == "leave_one_out" else self._splittable()
        if cv.scheme in (None, "kfold") and not (cv.splits or cv.test_fraction or cv.folds):
            folds = min(DEFAULT_FOLDS, int(independent_units(subjects).max()) + 1)
            cv = cv.model_copy(update={"scheme": "kfold", "splits": max(folds, 2)})
        try:
            self.filled["cv"], splits = design_splits(
                cv, subjects, self.spec.seed, self.limits, self.strata
            )
        except InvalidInputError as error:
            if not self.spec.usual_cv:
                raise
            self.notices.append(f"There is no cross-validation. {error.detail}")
            self.filled["cv"], splits = None, []
        return splits

    def _splittable(self) -> Subjects:
        """Without the clusters that cannot be held out, being also a confound or the groups."""
        subjects, cells = self.study.subjects, self.study.sample.cells
        factors = dict(subjects.factors)
        for depth, factor in enumerate(subjects.clusters):
            alone = replace(subjects, factors={"clusters.0": factor})
            lone_site = (np.ptp(factor.codes[rows]) == 0 for rows in cells.members)
            grouped = cells.count > 1 and depth < self.dependence.site_depth and all(lone_site)
            if grouped or independent_units(alone) is subjects.subject:
                del factors[f"clusters.{depth}"]
                self.notices.append(
                    f"Test sets divide each '{factor.name}', since every fit needs its effect."
                )
        return replace(subjects, factors=factors)

    def _halves(self) -> list[Split]:
        if not self._counted("split_half", self.spec.split_half):
            return []
        cells, unit = self.study.sample.cells, self.dependence.unit
        needed = 2 * FEWEST_HALF_ROWS
        if (fewest := min(len(np.unique(unit[rows])) for rows in cells.members)) < needed:
            raise InvalidInputError(
                f"Split halves need {needed} independent subjects in every cell, and one has "
                f"{fewest}. Set `split_half` to 0.",
                "split_half",
            )
        return shuffle_splits(unit, self.spec.split_half, 0.5, self.spec.seed, self.strata)

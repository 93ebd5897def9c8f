"""The data of a prediction problem, and the choice of fast form for each of its training sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.confounds import ConfoundCoding, Confounds
from crossmode.core.parallel import Work
from crossmode.core.prediction.direct import LARGEST_HELD_CELLS, dual_gram, primal_gram
from crossmode.core.prediction.downdating import Totals
from crossmode.core.prediction.features import Features
from crossmode.core.prediction.footprint import Footprint
from crossmode.core.prediction.regression import FormedGram
from crossmode.core.prediction.single_use import SingleUseGram
from crossmode.core.prediction.standardised import Standardised
from crossmode.core.prediction.targets import TargetCoding
from crossmode.core.prediction.training import Fit, Method, TrainingSet
from crossmode.core.splits import Split
from crossmode.core.standardise import Standardiser
from crossmode.core.tiles import TiledMatrix, spans

# Below this many cells, a training set's own rows are summed sooner than the others subtracted.
SMALLEST_DOWNDATED_CELLS = 2**18
# Up to here, a single fit works on a standardised copy of X.
LARGEST_SINGLE_USE_CELLS = 2**26
# A cluster with more of a training set's rows would leave tuning too few to learn from.
LARGEST_HELD_OUT_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Problem:
    x: TiledMatrix
    y: Floats  # (n, q), NaN where missing
    confounds: Confounds
    units: Indices  # (n,): rows with the same number are not independent
    scale: bool = True
    rank_normal: bool = False
    seed: int = 0
    # What the methods to be fitted will hold, if known.
    needs: Footprint | None = None
    # (n,): each row's subject, where the units are clusters of them.
    subjects: Indices | None = None
    # Set by `prepared`.
    totals: Totals | None = None
    lean: bool = False

    @classmethod
    def of(cls, x: Floats, y: Floats, scale: bool = True, seed: int = 0) -> Self:
        """Independent rows, with no confounds."""
        no_confounds = Confounds.numeric(np.empty((len(y), 0)))
        y = np.asarray(y, dtype=np.float64)
        return cls(TiledMatrix.of(x), y, no_confounds, np.arange(len(y)), scale, seed=seed)

    @property
    def footprint(self) -> Footprint:
        return self.needs or Footprint(*self.x.shape, self.y.shape[1])

    @property
    def everyone(self) -> Split:
        return Split.holding_out(np.zeros(len(self.y), dtype=bool))

    def prepared(self, splits: Sequence[Split], work: Work) -> Self:
        """The same problem, with the work done that these splits can share."""
        (n_rows, n_columns), cells = self.x.shape, math.prod(self.x.shape)
        x = TiledMatrix.of(self.x.read()) if cells <= LARGEST_HELD_CELLS else self.x
        lean = not self.footprint.at_once(work.memory_bytes)
        if n_rows <= n_columns or cells < SMALLEST_DOWNDATED_CELLS:
            return replace(self, x=x, lean=lean)
        # The sums can stand in for a training set's Y only if that is a shifted, scaled copy.
        linear = not self.rank_normal and not np.isnan(self.y).any()
        y = self.y if linear else self.y[:, :0]
        return replace(self, x=x, lean=lean, totals=Totals.of(x, y, splits, self.footprint, work))

    def prepare_split(self, split: Split, reused: bool = False) -> PreparedSplit:
        """`reused` is for a split that will be given many Ys."""
        confounds = self.confounds.take(split.train)
        coding = ConfoundCoding.fit(confounds)
        basis, test_basis = coding.basis(confounds), coding.basis(self.confounds.take(split.test))
        x, test_x = self.x.select(split.train), self.x.select(split.test)
        test_kernel = raw_cross = None
        if dual := len(split.train) <= x.shape[1]:
            z, matrix, test_kernel = dual_gram(x, basis, test_x, test_basis, self.scale)
        elif self.totals:
            z, matrix, raw_cross = self.totals.gram(split.train, basis, self.scale)
        else:
            z, matrix = primal_gram(x, basis, self.scale)
        gram = FormedGram(matrix, dual=dual, dof=len(basis) - 1 - coding.rank, lean=self.lean)
        test = Standardised(test_x, test_basis, z.standardiser)
        units = self._tuning_units(split.train)
        features = Features(z, test, gram, test_kernel, units, self.seed, reused)
        return PreparedSplit(self, split, coding, features, raw_cross)

    def prepare_single_fit(self, work: Work) -> PreparedSplit:
        """All rows, for one method and one Y."""
        (n_rows, n_columns), split = self.x.shape, self.everyone
        if n_rows * n_columns > LARGEST_SINGLE_USE_CELLS:
            return self.prepared([], work).prepare_split(split)
        coding = ConfoundCoding.fit(self.confounds)
        basis, dual = coding.basis(self.confounds), n_rows <= n_columns
        standardiser, held = Standardiser.fit_apply(self.x.read(), basis, self.scale, True)
        gram = SingleUseGram(held.T if dual else held, dual=dual, dof=n_rows - 1 - coding.rank)
        z = Standardised(self.x, basis, standardiser, held)
        test = Standardised(self.x.select(split.test), basis[:0], standardiser)
        features = Features(z, test, gram, None, self._tuning_units(split.train), self.seed)
        return PreparedSplit(self, split, coding, features, None)

    def _tuning_units(self, rows: Indices) -> Indices:
        """These rows' units, with a cluster that has most of them parted into its subjects."""
        sizes = np.bincount(units := self.units[rows])
        if sizes.max() <= LARGEST_HELD_OUT_SHARE * len(rows):
            return units
        subjects = rows if self.subjects is None else self.subjects[rows]
        return np.where(units == sizes.argmax(), len(sizes) + subjects, units)

    def batches[Batch](self, items: Sequence[Batch]) -> list[Sequence[Batch]]:
        """Group training sets so that each batch is short, but outlasts its own overhead."""
        side = min(self.x.shape)
        operations = side * math.prod(self.x.shape) + 10 * side**3
        return [items[s] for s in spans(len(items), min(max(400_000_000 // operations, 1), 8))]


@dataclass(frozen=True, eq=False)
class PreparedSplit:
    """A split whose X side is ready, for the problem's own Y or a permuted one."""

    problem: Problem
    split: Split
    confounds: ConfoundCoding
    features: Features
    raw_cross: Floats | None  # Zᵀ times the problem's Y, where the shared sums gave it

    def with_targets(self, y: Floats) -> Trial:
        """`y` has all the problem's rows, of which only the training rows are read."""
        features, problem = self.features, self.problem
        coding, coded = TargetCoding.fit_apply(
            y[self.split.train], features.train.basis, problem.scale, problem.rank_normal
        )
        if features.gram.dual:
            cross = coded
        elif y is problem.y and self.raw_cross is not None and self.raw_cross.size:
            cross = self.raw_cross * coding.standardiser.weight
        else:
            cross = features.train.transpose_times(coded)
        return Trial(TrainingSet(features.gram, coded, cross, features), coding)


@dataclass(frozen=True, eq=False)
class Trial:
    """A training set, and the way from its fits to predictions for the test rows."""

    training: TrainingSet
    coding: TargetCoding

    @property
    def baseline(self) -> Floats:
        return self.coding.baseline(self.training.features.test.basis)

    def test_scores(self, fit: Fit) -> Floats:
        return self.training.features.test_scores(fit.x_weights, fit.dual)

    def restore(self, coded: Floats) -> Floats:
        return self.coding.restore(coded, self.training.features.test.basis)

    def predict(self, method: Method) -> Floats:
        """(test rows, q), in Y's own units."""
        fit = method.fit(self.training)
        return self.restore(fit.read_out(self.test_scores(fit)))

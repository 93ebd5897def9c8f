"""How much memory a prediction problem holds. X itself is mapped, and does not count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from crossmode.core.parallel import Work
from crossmode.core.prediction.direct import LARGEST_HELD_CELLS
from crossmode.core.prediction.features import ENOUGH_HELD_OUT, INNER_FOLDS, LARGEST_FOLD
from crossmode.core.prediction.ridge_path import GRID_POINTS
from crossmode.core.tiles import spans

INTERPRETER_BYTES = 180 * 10**6
# Up to so many operations in its largest product, a fit's time goes to the interpreter.
BRIEF_OPERATIONS = 10**7
# Past this size of X, preparing a training set outlasts any such fit.
BRIEF_CELLS = 2**19
# Inner folds are as brief up to this many cells.
TINY_CELLS = 2**14


@dataclass(frozen=True)
class Footprint:
    n_rows: int
    n_features: int
    n_targets: int
    inner_folds: bool = True
    working_bytes: int = 0  # what the hungriest method takes, beyond its training set
    decomposes: bool = True  # some method needs the principal axes of X

    @property
    def fits_are_brief(self) -> bool:
        """Whether all that follows a training set's decomposition is a run of small steps."""
        side = min(self.n_rows, self.n_features)
        small = GRID_POINTS * self.n_rows * side * self.n_targets <= BRIEF_OPERATIONS
        small &= self.n_rows * self.n_features <= BRIEF_CELLS
        tiny = self.n_rows * max(side, self.n_targets) <= TINY_CELLS
        small &= tiny or not self.inner_folds
        return small and self.decomposes and not self.working_bytes

    @property
    def shared_bytes(self) -> int:
        n, p = self.n_rows, self.n_features
        cells = n * p * (n * p <= LARGEST_HELD_CELLS) + p * p * (n > p) + 2 * n * self.n_targets
        return INTERPRETER_BYTES + 8 * cells

    def training_set_bytes(self, lean: bool) -> int:
        n, p, q = self.n_rows, self.n_features, self.n_targets
        side, held_out = min(n, p), min(n, LARGEST_FOLD)
        folds = self.inner_folds * min(INNER_FOLDS, -(-ENOUGH_HELD_OUT * INNER_FOLDS // n))
        # A Gram matrix and its eigenvectors for the training set and each fold, and a workspace.
        squares = (2 + 2 * folds + 3 * (not lean)) * side**2 + (
            1 + 1.25 * bool(folds)
        ) * held_out * side
        targets = ((GRID_POINTS + 1) * held_out + (2 + folds) * n + 4 * p) * q
        tiles = 2 * min(n * p, LARGEST_HELD_CELLS) if n <= p else 0
        return int(8 * (squares + targets + tiles)) + self.working_bytes

    def at_once(self, memory_bytes: int) -> int:
        """How many training sets fit in this much memory. At 0, one must be kept lean."""
        return max(memory_bytes - self.shared_bytes, 0) // self.training_set_bytes(lean=False)

    def map[Shared, Batch, Outcome](
        self,
        work: Work,
        function: Callable[[Shared, Batch], Outcome],
        shared: Shared,
        batches: Sequence[Batch],
    ) -> Iterator[Outcome]:
        """`work.map`, with no more training sets at once than the memory allows."""
        at_once = self.at_once(work.memory_bytes)
        size = len(batches) if at_once >= work.executor.workers else at_once
        for span in spans(len(batches), max(size, 1)):
            stage = work.stage(span.start / len(batches), span.stop / len(batches))
            yield from stage.map(function, shared, batches[span])

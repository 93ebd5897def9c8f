"""How much memory a prediction problem holds. X itself is mapped, and does not count."""

from dataclasses import dataclass

from crossmode.core.prediction.direct import LARGEST_HELD_CELLS
from crossmode.core.prediction.features import ENOUGH_HELD_OUT, INNER_FOLDS, LARGEST_FOLD
from crossmode.core.prediction.ridge_path import GRID_POINTS

INTERPRETER_BYTES = 200 * 2**20


@dataclass(frozen=True)
class Footprint:
    n_rows: int
    n_features: int
    n_targets: int

    @property
    def shared_bytes(self) -> int:
        n, p = self.n_rows, self.n_features
        cells = min(n * p, LARGEST_HELD_CELLS) + (p * p if n > p else 0) + 2 * n * self.n_targets
        return INTERPRETER_BYTES + 8 * cells

    @property
    def training_set_bytes(self) -> int:
        n, p, q = self.n_rows, self.n_features, self.n_targets
        side, held_out = min(n, p), min(n, LARGEST_FOLD)
        folds = min(INNER_FOLDS, -(-ENOUGH_HELD_OUT * INNER_FOLDS // n))
        # A Gram matrix and its eigenvectors, for the training set and each inner fold.
        squares = (2 + 2 * folds) * side**2 + 2 * held_out * side
        targets = ((GRID_POINTS + 1) * held_out + (4 + folds) * n + 4 * p) * q
        return 8 * (squares + targets + 2 * min(n * p, LARGEST_HELD_CELLS))

    def at_once(self, memory_bytes: int, working_bytes: int) -> int:
        """How many training sets fit in this much memory."""
        return max(
            (memory_bytes - self.shared_bytes) // (self.training_set_bytes + working_bytes), 1
        )

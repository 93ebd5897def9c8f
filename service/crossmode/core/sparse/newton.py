"""Follow a mode that selects more variables than there are rows into a resample.

Given which variables are selected and their signs, the weights are linear in the direction a, and
cost one n × n system. So a can settle in q dimensions, where ADMM spends most of its steps on it.
"""

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.sparse.solver import Lasso, Solution
from crossmode.core.sparse.table import Weights

MOST_SELECTIONS = 30
TURNS_PER_SELECTION = 40


def follow(
    lasso: Lasso, start: Solution, near: Floats, penalty: float, tolerance: float
) -> Solution | None:
    """`Lasso.fit` for one fold at rank one, from the signs of `near`. None if that fails."""
    table, cross, direction = lasso.table, lasso.cross[0], start.directions[0, 0]
    columns, threshold = table.folds.training(table.columns)[0], penalty * start.pull.max()
    signs = np.sign(near) * np.sign(direction @ cross @ near)
    for _ in range(MOST_SELECTIONS):
        if len(selected := np.flatnonzero(signs)) <= table.n_rows:
            return None
        chosen = columns[selected]
        sides = np.column_stack([cross[:, selected].T, -threshold * signs[selected]])
        gram = chosen.T @ chosen + table.ridge * np.eye(table.n_rows)
        # By Woodbury's identity. Times (a, 1), these give the scores and the weights.
        scores = np.linalg.solve(gram, chosen.T @ sides)
        slopes = (sides - chosen @ scores) / table.ridge
        turning = sides[:, :-1].T @ slopes
        for _ in range(TURNS_PER_SELECTION):
            direction, last = turning[:, :-1] @ direction + turning[:, -1], direction
            direction /= np.linalg.norm(direction)
        extended = np.append(direction, 1)
        pull = direction @ cross - columns @ (scores @ extended)
        weights = np.sign(pull) * np.maximum(np.abs(pull) - threshold, 0) / table.ridge
        violation = table.ridge * weights + (direction - last) @ cross
        violation[selected] -= table.ridge * slopes @ extended
        signs = np.sign(weights)
        if np.abs(violation).max() <= tolerance * threshold:
            found = Weights(np.arange(len(weights))[None], weights[None, None])
            return Solution(
                found, direction[None, None], np.minimum(np.abs(pull), threshold)[None, None]
            )
    return None

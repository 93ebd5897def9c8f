"""Do the components hold in other subjects? Correlations of held-out scores."""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.fold import Fold, Outline
from crossmode.core.association.nulls import NullModel
from crossmode.core.parallel import Work
from crossmode.core.splits import Split
from crossmode.core.statistics import permutation_p, ratio
from crossmode.core.tiles import spans

# With a test set smaller than this, the held-out scores of all splits are pooled.
FEWEST_TEST_ROWS = 5
# Of more components than this, only the first few, or those described, are tested.
MOST_TESTED, FIRST_TESTED = 100, 10


@dataclass(frozen=True, eq=False)
class Validation:
    correlation: Floats  # (components,)
    p_value: Floats  # (components,)
    null: Floats  # (draws, tested components)
    # (splits, components): the held-out r, and the most similar component of the full fit.
    split_correlation: Floats
    matched: Indices
    # For each split, (2, test rows, components): X and Y scores, signed like the full fit's.
    scores: list[Floats]


def cross_validate(
    fit: Outline, splits: list[Split], model: NullModel | None, x_scores: Floats, work: Work
) -> Validation:
    """A split's component j is scored as component j. `x_scores` only label and sign it."""
    pooled = min(len(split.test) for split in splits) < FEWEST_TEST_ROWS
    count, described = fit.count, x_scores.shape[1]
    n_draws = len(model.draws) if model else 0
    tested = count if count <= MOST_TESTED else max(described, FIRST_TESTED)
    observed, null = [], np.zeros((n_draws, 3, tested))
    matched, scores = [], []
    for number, split in enumerate(splits):
        stage = work.stage(number / len(splits), (number + 1) / len(splits))
        fold = Fold.of(fit, split, model, pooled, stage.stage(0, 0.3))
        modes, own = fold.observed()
        observed.append(fold.products(own))
        alike = likeness(fold.training.x.scores(modes.x[:, :described]), x_scores[split.train])
        matched.append(np.abs(alike).argmax(axis=1))
        scores.append(own[..., :described] * np.where(np.diag(alike) < 0, -1, 1))
        if n_draws:
            fold, batches = fold.for_draws(tested), spans(n_draws, fit.batch_size)
            drawn = np.concatenate(list(stage.stage(0.3, 1).map(Fold.null, fold, batches)))
            null += _addends(drawn, pooled)
        del fold  # It may hold all of X, and so will the next.
    by_split = np.array(observed)
    (overall,) = _correlation(_addends(by_split, pooled).sum(axis=0, keepdims=True))
    null, p_values = _correlation(null), np.full(count, np.nan)
    if n_draws:
        p_values[:tested] = permutation_p(overall[:tested], null)
    split_correlation = _correlation(by_split * (not pooled))
    return Validation(overall, p_values, null, split_correlation, np.array(matched), scores)


def _addends(products: Floats, pooled: bool) -> Floats:
    """Their sum over splits has the pooled correlation, or else the mean of those defined."""
    if pooled:
        return products
    r = _correlation(products)
    return np.stack([np.nan_to_num(r), ~np.isnan(r), ~np.isnan(r)], axis=1)


def _correlation(products: Floats) -> Floats:
    return ratio(products[:, 0], np.sqrt(products[:, 1] * products[:, 2]))


def likeness(left: Floats, right: Floats) -> Floats:
    lengths = np.outer(np.linalg.norm(left, axis=0), np.linalg.norm(right, axis=0))
    return ratio(left.T @ right, lengths, 0)

"""Turn confounds into an orthonormal basis, which `Standardiser` then projects out."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.standardise import Standardiser, centred, observed_mean

COLLINEAR_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Confounds:
    """Numeric confounds as they are, and one indicator column per level of a categorical one."""

    values: Floats  # (n, terms), NaN where missing
    variable: Indices  # (terms,): the confound that each term belongs to
    indicator: Indices  # the terms that are indicators
    products: Indices  # (pairs, 2): terms to multiply, for squares and interactions

    @classmethod
    def numeric(cls, values: Floats) -> Self:
        """Plain numeric confounds. `values` may have no columns."""
        none = np.empty(0, dtype=np.intp)
        return cls(values, np.arange(values.shape[1]), none, none.reshape(0, 2))

    def expanded(self, squares: bool, interactions: bool) -> Self:
        terms = range(len(self.variable))
        pairs = [(i, i) for i in terms if squares and i not in self.indicator]
        if interactions:
            pairs += [
                (i, j) for i, j in combinations(terms, 2) if self.variable[i] != self.variable[j]
            ]
        return replace(self, products=np.array(pairs, dtype=np.intp).reshape(-1, 2))

    def take(self, rows: Indices | slice) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, eq=False)
class ConfoundCoding:
    """Learned on training rows, where `basis` is orthonormal and orthogonal to the intercept.

    A missing value, or a level that the training rows lack, is coded as the training mean. It so
    gets the subject-weighted mean effect, whichever level one would call the reference.
    """

    term_mean: Floats  # (terms,)
    design_mean: Floats  # (terms + pairs,)
    whitener: Floats  # (terms + pairs, rank)

    @classmethod
    def fit(cls, confounds: Confounds) -> Self:
        term_mean = observed_mean(confounds.values)
        if not len(term_mean):
            return cls(term_mean, term_mean, np.empty((0, 0)))
        varies = Standardiser.fit_apply(confounds.values)[0].weight > 0
        varies = np.concatenate([varies, varies[confounds.products].all(axis=1)])
        scaler, design = Standardiser.fit_apply(_design(confounds, term_mean) * varies)
        _, singular, directions = np.linalg.svd(design, full_matrices=False)
        kept = singular > COLLINEAR_TOLERANCE * singular[0]
        whitener = scaler.weight[:, None] * directions[kept].T / singular[kept]
        return cls(term_mean, scaler.mean, whitener)

    @property
    def rank(self) -> int:
        return int(self.whitener.shape[1])

    def basis(self, confounds: Confounds) -> Floats:
        """(rows, rank), for training rows or new ones."""
        return cast(Floats, (_design(confounds, self.term_mean) - self.design_mean) @ self.whitener)

    def unseen(self, confounds: Confounds) -> Indices:
        """The rows that have a level which the training rows lack."""
        absent = confounds.indicator[self.term_mean[confounds.indicator] == 0]
        return np.flatnonzero((confounds.values[:, absent] == 1).any(axis=1))


def _design(confounds: Confounds, term_mean: Floats) -> Floats:
    terms = centred(confounds.values, term_mean)
    for level in confounds.indicator[term_mean[confounds.indicator] == 0]:
        siblings = confounds.variable == confounds.variable[level]
        terms[np.ix_(confounds.values[:, level] == 1, siblings)] = 0
    left, right = confounds.products.T
    return np.hstack([terms, terms[:, left] * terms[:, right]])


def confound_basis(confounds: Confounds) -> Floats:
    """The basis of rows that are their own training set."""
    return ConfoundCoding.fit(confounds).basis(confounds)

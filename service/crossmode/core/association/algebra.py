"""Linear algebra on matrices, or on stacks of them along leading axes."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats
from crossmode.core.parallel import generator
from crossmode.core.statistics import ratio

Precision = type[np.float32] | type[np.float64]
# In the precision that has been chosen for products.
Reals = NDArray[Any]
# An eigenvalue of a Gram matrix below this share of the largest is rounding error.
RANK_TOLERANCE = 1e-13
# What a projection leaves of a unit vector is rounding error below this length.
PROJECTION_TOLERANCE = 1e-7
LANCZOS_STEPS = 32
FEWEST_FOR_ARPACK, ARPACK_TOLERANCE = 100, 1e-9
# Between this size and its inverse, the square of a product stays within single precision's range.
SINGLE_PRECISION_RANGE = 1e8


def product_precision(large: bool, *factors: Floats) -> Precision:
    """Single precision halves the time of large products, and moves them by a millionth."""
    sizes = (max(each.max(), -each.min()) for each in factors if each.size)
    moderate = (1 / SINGLE_PRECISION_RANGE < size < SINGLE_PRECISION_RANGE for size in sizes)
    return np.float32 if large and all(moderate) else np.float64


def product(stack: Reals, matrix: Reals) -> Reals:
    """stack @ matrix in the latter's precision, as one call to BLAS where numpy would make many."""
    if stack.dtype != matrix.dtype:
        stack = stack.astype(matrix.dtype, order="C")
    flat: Reals = stack.reshape(math.prod(stack.shape[:-1]), len(matrix)) @ matrix
    return flat.reshape(*stack.shape[:-1], matrix.shape[1])


def project_out(basis: Floats, values: Floats) -> Floats:
    return cast(Floats, values - basis @ (basis.T @ values))


def extended(basis: Floats, columns: Floats) -> Floats:
    """An orthonormal basis that spans `columns` too."""
    rest = project_out(basis, ratio(columns, np.linalg.norm(columns, axis=0), 0))
    vectors, singular, _ = np.linalg.svd(rest, full_matrices=False)
    return np.hstack([basis, vectors[:, singular > PROJECTION_TOLERANCE]])


def eigenpairs(gram: Floats, count: int | None = None) -> tuple[Floats, Floats]:
    """Largest first: `count` of them, padded with zeros, or else those that are not zero."""
    size = gram.shape[-1]
    if count and are_few(count, size) and gram.any(axis=(-2, -1)).all():
        pairs = [leading_pairs(each.dot, size, count) for each in gram.reshape(-1, size, size)]
        values, vectors = (
            np.reshape(each, gram.shape[:-2] + each[0].shape) for each in zip(*pairs, strict=True)
        )
    else:
        values, vectors = (each[..., ::-1][..., :count] for each in np.linalg.eigh(gram))
    kept = values > RANK_TOLERANCE * np.maximum(values[..., :1], 0)
    if count is None:
        count = int(kept.sum(axis=-1).max())

    def fitted(array: Floats) -> Floats:
        if (lacking := count - array.shape[-1]) > 0:
            return np.concatenate([array, np.zeros((*array.shape[:-1], lacking))], axis=-1)
        return array[..., :count]

    return fitted(np.where(kept, values, 0)), fitted(vectors * kept[..., None, :])


def are_few(count: int, size: int) -> bool:
    """A few eigenvectors of a large matrix come sooner from Lanczos' method."""
    return size >= max(FEWEST_FOR_ARPACK, 16 * count)


def leading_pairs(
    times: Callable[[Floats], Floats], size: int, count: int
) -> tuple[Floats, Floats]:
    """Of the symmetric matrix that `times` multiplies by. It must not be all zeros."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    matrix = LinearOperator((size, size), times, dtype=np.float64)
    values, vectors = eigsh(matrix, count, tol=ARPACK_TOLERANCE, rng=generator(0, "Lanczos"))
    return np.maximum(values[::-1], 0), vectors[:, ::-1]


def singular_triplets(matrix: Floats, count: int | None) -> tuple[Floats, Floats, Floats]:
    """Left vectors, singular values and right vectors, counted as by `eigenpairs`."""
    if matrix.shape[-2] > matrix.shape[-1]:
        right, singular, left = singular_triplets(matrix.mT, count)
        return left, singular, right
    squares, left = eigenpairs(matrix @ matrix.mT, count)
    singular = np.sqrt(squares)
    return left, singular, (ratio(left, singular[..., None, :], 0).mT @ matrix).mT


def small_gram(matrices: Reals) -> Reals:
    wide = matrices if matrices.shape[-2] <= matrices.shape[-1] else matrices.mT
    gram: Reals = wide @ wide.mT
    return gram


def largest_singular_value(matrices: Reals) -> Floats:
    """(draws, 1), for a stack of matrices."""
    # Lanczos' recurrence takes fourth powers, which could pass the range of single precision.
    size = float(max(matrices.max(), -matrices.min())) or 1
    return size * np.sqrt(np.maximum(largest_eigenvalue(small_gram(matrices / size)), 0))


def largest_eigenvalue(grams: Reals) -> Floats:
    """(draws, 1). Large matrices are first reduced, all at once, by Lanczos' recurrence."""
    count, size, _ = grams.shape
    if size > 2 * LANCZOS_STEPS:
        reduced = np.zeros((count, LANCZOS_STEPS + 1, LANCZOS_STEPS), grams.dtype)
        start = generator(0, "Lanczos").normal(size=size)
        vector = np.tile(start / np.linalg.norm(start), (count, 1)).astype(grams.dtype)
        previous = np.zeros_like(vector)
        for step in range(LANCZOS_STEPS):
            image = (grams @ vector[..., None])[..., 0] - previous
            reduced[:, step, step] = np.vecdot(image, vector)
            image -= reduced[:, step, step, None] * vector
            reduced[:, step + 1, step] = np.sqrt(np.vecdot(image, image))
            length = reduced[:, step + 1, step, None]
            vector, previous = image / np.where(length > 0, length, 1), length * vector
        grams = reduced[:, :-1]
    return np.asarray(np.linalg.eigvalsh(grams)[:, -1:], dtype=np.float64)

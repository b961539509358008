"""Small dense linear algebra, in place. Only lower triangles are read and written."""

import math

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import inline
from driftbandit.limits import MAX_CELLS

_ROUNDING = 1e-14  # a pivot below this share of its diagonal entry is rounding error


def check_room(policy: str, numbers: int, advice: str = "Use fewer features or arms.") -> None:
    if numbers > MAX_CELLS:
        raise InputError(
            f"{policy} would hold {numbers:,} numbers here; the limit is {MAX_CELLS:,}. {advice}"
        )


def diagonals(shape: tuple[int, ...], size: int, value: float) -> np.ndarray:
    """An array of this shape, whose entries are the identity matrix times `value`."""
    return np.tile(value * np.eye(size), (*shape, 1, 1))


@inline
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inline
def quadratic(matrix: np.ndarray, x: np.ndarray) -> float:
    """xᵀAx for a symmetric A."""
    total = 0.0
    for i in range(len(x)):
        if x[i] != 0.0:
            row = 0.5 * matrix[i, i] * x[i]
            for j in range(i):
                row += matrix[i, j] * x[j]
            total += row * x[i]
    return 2.0 * total


@inline(forceinline=False)
def factorise(matrix: np.ndarray, least: float, factor: np.ndarray) -> None:
    """Cholesky's C, with CCᵀ = A. No squared pivot falls below `least`, so it cannot fail."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest / factor[j, j]
            else:
                factor[i, i] = math.sqrt(max(rest, least, _ROUNDING * matrix[i, i]))


@inline(forceinline=False)
def rank_one(factor: np.ndarray, x: np.ndarray, sign: float, least: float) -> bool:
    """Make C the factor of CCᵀ + sign · xxᵀ, using up x.

    False, with C spoilt, if a squared pivot would fall below `least`.
    """
    for k in range(len(x)):
        if x[k] == 0.0:
            continue
        square = factor[k, k] * factor[k, k] + sign * x[k] * x[k]
        if square < least:
            return False
        pivot = math.sqrt(square)
        cosine, sine = factor[k, k] / pivot, x[k] / pivot
        factor[k, k] = pivot
        for i in range(k + 1, len(x)):
            old = factor[i, k]
            factor[i, k] = cosine * old + sign * sine * x[i]
            x[i] = cosine * x[i] - sine * old
    return True


@inline
def solve_lower(factor: np.ndarray, x: np.ndarray) -> None:
    """x ← C⁻¹x."""
    for i in range(len(x)):
        rest = x[i]
        for j in range(i):
            rest -= factor[i, j] * x[j]
        x[i] = rest / factor[i, i]


@inline
def solve_upper(factor: np.ndarray, x: np.ndarray) -> None:
    """x ← C⁻ᵀx."""
    for i in range(len(x) - 1, -1, -1):
        x[i] /= factor[i, i]
        for j in range(i):
            x[j] -= factor[i, j] * x[i]

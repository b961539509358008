"""What DAL needs for a contextual base: a number for each context, and a basis to probe."""

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.kernel.state import Scratch


@lean_kernel
class KnownContexts:
    seen: np.ndarray  # [context, row, feature]; without features all contexts are equal
    count: int = 0

    def number(self, context: np.ndarray) -> int:
        """The context's place in order of first appearance, or −1 if there is no room for it."""
        for known in range(self.count):
            if self._equals(known, context):
                return known
        if self.count == len(self.seen):
            return -1
        copy_into(self.seen[self.count], context)
        self.count += 1
        return self.count - 1

    def _equals(self, known: int, context: np.ndarray) -> bool:
        for row in range(self.seen.shape[1]):
            for column in range(self.seen.shape[2]):
                if self.seen[known, row, column] != context[row, column]:
                    return False
        return True


@lean_kernel
class Basis:
    """Gram-Schmidt with pivoting: each member is the arm farthest from the span of those before."""

    residuals: Scratch

    def member(self, features: np.ndarray, place: int) -> int:
        copy_into(self.residuals, features)
        for _ in range(place):
            self._project_out(self._longest())
        return self._longest()

    def _longest(self) -> int:
        longest = 0
        for arm in range(len(self.residuals)):
            if self._dot(arm, arm) > self._dot(longest, longest):
                longest = arm
        return longest

    def _project_out(self, pivot: int) -> None:
        square = max(self._dot(pivot, pivot), 1e-300)
        for step in range(1, len(self.residuals) + 1):  # the pivot itself comes last
            arm = (pivot + step) % len(self.residuals)
            share = self._dot(arm, pivot) / square
            for column in range(self.residuals.shape[1]):
                self.residuals[arm, column] -= share * self.residuals[pivot, column]

    def _dot(self, one: int, other: int) -> float:
        total = 0.0
        for column in range(self.residuals.shape[1]):
            total += self.residuals[one, column] * self.residuals[other, column]
        return total

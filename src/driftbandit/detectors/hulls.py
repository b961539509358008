"""Convex hulls of prefix sums: the few places in a stream where a change test can peak.

A test that cuts a stream after sample j sees only the point (j, sum of the first j samples).
If its score is convex in that point, its maximum over all j lies at a vertex of the points' hull,
and a noisy stream of n samples has about 2 ln n vertices.
"""

from typing import Protocol

import numpy as np

from driftbandit.kernel import allocates, lean_kernel
from driftbandit.kernel.numerics import copy_into

SCAN = 16  # a stretch of this many vertices is quicker to score than to bound
# A point's coordinates. They are not a record's fields, because saved learners hold columns.
COUNT, TOTAL = 0, 1


class Score(Protocol):
    def at(self, count: float, total: float) -> float:
        """A convex function of a cut's point."""


@lean_kernel
class Hulls:
    """The lower hull of each of several streams of values in [0, 1].

    A stream's upper hull is the lower hull of its mirror image, 1 − x, so callers keep that as a
    second stream and write each test for one side only.
    """

    points: np.ndarray  # [stream, vertex] holds (count, total); vertex 0 is the origin
    last: np.ndarray  # each stream's newest vertex, which holds its count and total so far

    def count(self, stream: int) -> float:
        return self.points[stream, self.last[stream], COUNT]

    def total(self, stream: int) -> float:
        return self.points[stream, self.last[stream], TOTAL]

    def count_at(self, stream: int, vertex: int) -> float:
        return self.points[stream, vertex, COUNT]

    def total_at(self, stream: int, vertex: int) -> float:
        return self.points[stream, vertex, TOTAL]

    def add(self, stream: int, value: float) -> None:
        points, top = self.points, self.last[stream]
        count, total = points[stream, top, COUNT] + 1.0, points[stream, top, TOTAL] + value
        while top > 0:
            x, y = points[stream, top - 1, COUNT], points[stream, top - 1, TOTAL]
            run, rise = points[stream, top, COUNT] - x, points[stream, top, TOTAL] - y
            if rise * (count - x) < (total - y) * run:
                break
            top -= 1
        points[stream, top + 1, COUNT], points[stream, top + 1, TOTAL] = count, total
        self.last[stream] = top + 1
        if top + 2 == points.shape[1]:
            self._grow()

    def peak(self, stream: int, score: Score) -> tuple[float, int]:
        """The highest score of any cut, and its vertex.

        A smooth, noise-free stream has every point on its hull. So a long stretch of vertices is
        skipped when the triangle around it cannot hold a better score, and halved otherwise.
        """
        points, last = self.points, self.last[stream]
        best, where = score.at(0.0, 0.0), 0
        first, width = 0, SCAN
        while width < last:
            width *= 2
        while first < last:
            end = min(first + width, last)
            short = end - first <= SCAN
            for vertex in range(first + 1 if short else end, end + 1):
                value = score.at(points[stream, vertex, COUNT], points[stream, vertex, TOTAL])
                if value > best:
                    best, where = value, vertex
            if not short:
                count, total = self._apex(stream, first, end)
                if score.at(count, total) > best:
                    width //= 2
                    continue
            first, width = end, end & -end
        return best, where

    def _apex(self, stream: int, first: int, end: int) -> tuple[float, float]:
        """Where a stretch's first and last edges meet, if extended."""
        points = self.points
        x0, y0 = points[stream, first, COUNT], points[stream, first, TOTAL]
        x1, y1 = points[stream, end, COUNT], points[stream, end, TOTAL]
        gentle = (points[stream, first + 1, TOTAL] - y0) / (points[stream, first + 1, COUNT] - x0)
        steep = (y1 - points[stream, end - 1, TOTAL]) / (x1 - points[stream, end - 1, COUNT])
        run = (steep * (x1 - x0) - (y1 - y0)) / max(steep - gentle, 1e-300)
        x = x0 + min(max(run, 1.0), x1 - x0 - 1.0)  # rounding decides between parallel edges
        return x, min(y0 + gentle * (x - x0), y1 - steep * (x1 - x))

    def clear(self, stream: int) -> None:
        self.last[stream] = 0

    @allocates
    def _grow(self) -> None:
        streams, room, _ = self.points.shape
        points = np.zeros((streams, room + room // 2, 2))
        for stream in range(streams):
            copy_into(points[stream], self.points[stream])
        self.points = points


def new_hulls(streams: int) -> Hulls:
    return Hulls(np.zeros((streams, 32, 2)), np.zeros(streams, np.int64))

"""The part of each reward that its context, segment and position in a ranking explain.

A policy that learns whom to show an arm moves that arm's mean in a steady world. Taking this part
away leaves the mean that the arm would have had on the log's average traffic.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from driftbandit.logs.arm_features import encoded_arm_features
from driftbandit.logs.bins import grouped
from driftbandit.logs.log import Log
from driftbandit.trends.bins import additive, ratio

ROWS_A_TERM = 30  # that the median arm must have, for terms beyond the linear ones
MAX_TERMS = 64
MAX_TERM_CELLS = 30_000_000  # rows times terms
MAX_POSITIONS = 20  # later ones count as one
RIDGE = 1e-3  # only settles terms that repeat each other. An arm with few rows gets 1


@dataclass(frozen=True)
class Effects:
    """Each arm's effects, which average zero over the log's traffic."""

    terms: np.ndarray  # [row, term]
    slopes: np.ndarray  # [arm, term]
    segments: np.ndarray  # [segment, arm]

    def of_terms(self, log: Log) -> np.ndarray:
        """For each row, the effect of its context and position on the arm that it played."""
        return np.einsum("ij,ij->i", self.terms, self.slopes[log.chosen])

    def of_rows(self, log: Log) -> np.ndarray:
        """The same with the effect of its segment."""
        return self.of_terms(log) + self.segments[segment_codes(log), log.chosen]


def covariates(log: Log) -> list[str]:
    """What the log can be adjusted for."""
    columns = {"context": log.contexts, "segment": log.segments, "position": log.positions}
    varies = {name: v is not None and bool((v != v[0]).any()) for name, v in columns.items()}
    varies["context"] |= log.arm_features is not None and bool(np.ptp(log.arm_features))
    return [name for name in columns if varies[name]]


def segment_codes(log: Log) -> np.ndarray:
    return np.zeros(len(log.chosen), np.int32) if log.segments is None else log.segments


def arm_terms(log: Log) -> np.ndarray:
    """[set, arm, term]: the arms' features that vary between decisions, centred for each arm."""
    if log.arm_features is None:
        return np.zeros((1, len(log.arms), 0))
    table = encoded_arm_features(log)
    table = table[..., np.ptp(table, axis=0).any(axis=0)]
    uses = np.bincount(log.arm_features, log.trials, len(table))
    return np.ascontiguousarray(table - np.tensordot(uses / uses.sum(), table, 1))


def regression_terms(log: Log) -> np.ndarray:
    """[row, term], centred: the features, with bends and products if the log can bear them.

    The last terms are the `arm_terms` of the arm that the row played.
    """
    rows = len(log.chosen)
    linear = [] if log.contexts is None else [x for x in log.contexts.T if np.ptp(x)]
    room = float(np.median(np.bincount(log.chosen))) / ROWS_A_TERM
    room = min(room, MAX_TERMS, MAX_TERM_CELLS / rows) - len(linear)
    terms = list(linear)
    numbers = [x for x in linear if ((x > x.min()) & (x < x.max())).any()]
    if (room := room - 3 * len(numbers)) >= 0:
        terms += [np.maximum(x - q, 0) for x in numbers for q in np.quantile(x, [0.25, 0.5, 0.75])]
    if room >= len(linear) * (len(linear) - 1) / 2:
        terms += [first * second for first, second in combinations(linear, 2)]
    if log.positions is not None:
        positions = np.minimum(log.positions, log.positions.min() + MAX_POSITIONS)
        terms += [positions == position for position in np.unique(positions)[1:]]
    table = np.column_stack([np.zeros((rows, 0)), *terms])
    table -= table.mean(axis=0) if log.trials is None else log.trials @ table / log.trials.sum()
    if log.arm_features is not None:
        table = np.hstack([table, arm_terms(log)[log.arm_features, log.chosen]])
    return table


def fit_effects(log: Log, terms: np.ndarray, periods: np.ndarray | None = None) -> Effects:
    """Least squares for each arm. `periods` numbers the stretches over which its level holds."""
    trials = np.ones(len(log.chosen)) if log.trials is None else log.trials
    segments, values = segment_codes(log), log.rewards / trials
    n_arms, n_segments = len(log.arms), int(segments.max()) + 1
    slopes = np.zeros((n_arms, terms.shape[1]))
    counts, means = np.zeros((2, n_segments, n_arms))
    for rows in grouped(log.chosen):
        arm = log.chosen[rows[0]]
        period = 0 if periods is None else periods[rows]
        cells = period * n_segments + segments[rows]
        shape = int(np.max(period)) + 1, n_segments
        slopes[arm] = _slopes(terms[rows], values[rows], trials[rows], cells)
        left = (values[rows] - terms[rows] @ slopes[arm]) * trials[rows]
        sizes, sums = (
            np.bincount(cells, part, shape[0] * shape[1]).reshape(shape)
            for part in (trials[rows], left)
        )
        counts[:, arm], means[:, arm] = sizes.sum(axis=0), additive(sizes, sums)[1]
    # Where an arm was never played, a segment is taken to affect it as it does the others.
    by_segment, by_arm = additive(counts, counts * means)
    means = np.where(counts > 0, means, by_segment[:, None] + by_arm)
    return Effects(terms, slopes, means - np.average(means, axis=0, weights=counts.sum(axis=1)))


def _slopes(
    terms: np.ndarray, values: np.ndarray, weights: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """The regression within cells, so that their own levels have no say in it."""
    sizes = np.bincount(cells, weights)
    for column in terms.T:
        column -= ratio(np.bincount(cells, weights * column), sizes)[cells]
    weighted = terms.T * weights
    ridge = RIDGE if len(terms) > ROWS_A_TERM * terms.shape[1] else 1.0
    return np.linalg.solve(weighted @ terms + ridge * np.eye(terms.shape[1]), weighted @ values)

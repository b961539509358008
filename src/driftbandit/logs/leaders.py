"""Which arm led when, counting only the takeovers that the rewards themselves bear out."""

from functools import partial
from itertools import pairwise

import numpy as np

from driftbandit.trends.bins import Bins, ratio

CLEAR = 2.5  # standard errors by which a challenger must lead; half of it for the earlier leader


def leaders_in_turn(bins: Bins, means: np.ndarray) -> list[tuple[int, int]]:
    """(first bin, arm) for each leader in turn."""
    best = means.argmax(axis=1)
    noise = ratio(bins.deviations(means)[1].sum(axis=0), bins.counts.sum(axis=0))
    lead = partial(_lead, bins, means, noise)
    edges = [0, *(np.flatnonzero(np.diff(best)) + 1).tolist(), len(bins)]
    found = [(0, int(best[0]))]
    for start, stop in pairwise(edges[1:]):
        (since, leader), challenger = found[-1], int(best[start])
        if challenger == leader or lead([challenger, leader], start, stop) < CLEAR:
            continue
        pair = [leader, challenger]
        earlier = max(lead(pair, since, start), _old_lead(bins, means, noise, pair, start, stop))
        if len(found) > 1 or earlier >= CLEAR / 2:
            found.append((start, challenger))
        else:  # the first leader never really led
            found[-1] = (since, challenger)
    return found


def _lead(
    bins: Bins, means: np.ndarray, noise: np.ndarray, pair: list[int], start: int, stop: int
) -> float:
    """Standard errors by which the first arm of the pair beats the second.

    They are compared within each stretch over which both means hold, so shared movement cancels.
    """
    moves = np.diff(means[start:stop, pair], axis=0).any(axis=1)
    firsts = np.r_[0, np.flatnonzero(moves) + 1]
    counts, sums = (np.add.reduceat(t[start:stop, pair], firsts) for t in (bins.counts, bins.sums))
    rates, weights = ratio(sums, counts), ratio(counts.prod(axis=1), counts.sum(axis=1))
    variance = weights**2 @ ratio(noise[pair], counts).sum(axis=1)
    return float(weights @ (rates[:, 0] - rates[:, 1]) / max(np.sqrt(variance), 1e-150))


def _old_lead(
    bins: Bins, means: np.ndarray, noise: np.ndarray, pair: list[int], start: int, stop: int
) -> float:
    """The first arm's lead before `start` over a challenger whose mean never moved, or else 0.

    An adaptive log seldom plays the challenger before it leads, but its later rewards tell as much.
    """
    leader, challenger = pair
    if np.ptp(means[:stop, challenger]):
        return 0.0
    counts, sums = (
        np.array([table[:start, leader].sum(), table[:stop, challenger].sum()])
        for table in (bins.counts, bins.sums)
    )
    rates, variance = ratio(sums, counts), ratio(noise[pair], counts).sum()
    return float((rates[0] - rates[1]) / max(np.sqrt(variance), 1e-150))

"""A scenario's means at a size that can be drawn, without hiding peaks or inventing slow waves."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d

from driftbandit.scenarios.scenario import Scenario
from driftbandit.scenarios.trace import Trace

MOST_STEPS = 400  # more would merge into a block of colour
_MOST_STRETCHES = 120
_STEPS_A_STRETCH = 8  # at least, so that each holds a whole week of days
_FINER = 8  # samples in a stretch, before smoothing


@dataclass(frozen=True)
class Means:
    """Lines through `heights[point, arm]`, and if they are smoothed, each stretch's extremes."""

    rounds: np.ndarray
    heights: np.ndarray
    edges: np.ndarray | None = None
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    limits: tuple[float, float] | None = None  # of the axis, if extreme values must lie outside


def drawn_means(scenario: Scenario, checkpoints: np.ndarray) -> Means | None:
    means = _lines(scenario, checkpoints)
    if means is None or not isinstance(scenario, Trace):
        return means
    # A few timeouts would press the lines flat.
    usual = np.r_[np.quantile(means.heights, [0.1, 0.9], axis=0), [means.heights.mean(axis=0)]]
    low, high, room = usual.min(), usual.max(), np.ptp(usual) / 2
    if not 0 < 10 * room < np.ptp(scenario.means):
        return means
    limits = max(low - room, scenario.means.min()), min(high + room, scenario.means.max())
    return Means(means.rounds, means.heights, limits=limits)


def _lines(scenario: Scenario, checkpoints: np.ndarray) -> Means | None:
    if (means := scenario.mean_rewards(checkpoints)) is None:
        return None
    if is_dense(scenario):
        return _banded(scenario)
    ends, changes = checkpoints, scenario.change_rounds()
    if scenario.mean_extremes(checkpoints[-1:]) is not None:
        ends = np.r_[changes, scenario.horizon]
        means = scenario.mean_rewards(ends)
        assert means is not None
    edges = np.r_[0, ends]
    if ends is checkpoints and len(changes) > len(checkpoints) // 4:
        return Means((edges[1:] + edges[:-1]) / 2, means)
    return Means(np.repeat(edges, 2)[1:-1], np.repeat(means, 2, axis=0))


def _banded(scenario: Scenario) -> Means:
    count = min(_MOST_STRETCHES, len(scenario.change_rounds()) // _STEPS_A_STRETCH)
    edges = np.arange(count * _FINER + 1) * scenario.horizon // (count * _FINER)
    fine, extremes = scenario.mean_rewards(edges[1:]), scenario.mean_extremes(edges[_FINER::_FINER])
    assert fine is not None
    assert extremes is not None
    # Kept within the band, so that a lasting step stays sharp.
    heights = np.clip(smoothed(fine, 3 * _FINER), *np.repeat(extremes, _FINER, axis=1))
    return Means((edges[1:] + edges[:-1]) / 2, heights, edges[::_FINER], *extremes)


def is_dense(scenario: Scenario) -> bool:
    """Whether it changes too often to draw each step, so that a band must show the extremes."""
    whole = np.array([scenario.horizon])
    return len(scenario.change_rounds()) > MOST_STEPS and scenario.mean_extremes(whole) is not None


def smoothed(values: np.ndarray, span: int) -> np.ndarray:
    """A Hann window. Plain averages of stretches would turn a weekly pattern into a slow beat."""
    window = np.hanning(span + 3)[1:-1]
    weights = convolve1d(np.ones(len(values)), window, mode="constant")
    return convolve1d(values, window, axis=0, mode="constant") / weights[:, None]


def best_shares(scenario: Scenario, checkpoints: np.ndarray) -> np.ndarray | None:
    """[stretch, arm]: the share of the stretch's rounds in which the arm is the best."""
    ends = checkpoints
    if scenario.mean_extremes(checkpoints[-1:]) is not None:
        ends = np.union1d(scenario.change_rounds(), checkpoints)
    if (means := scenario.mean_rewards(ends)) is None:
        return None
    leads = np.isclose(means, means.max(axis=1, keepdims=True), rtol=1e-9, atol=0)
    rounds = leads * (np.diff(ends, prepend=0) / leads.sum(axis=1))[:, None]
    sums = np.add.reduceat(rounds, np.r_[0, np.searchsorted(ends, checkpoints[:-1], "right")])
    return sums / np.diff(checkpoints, prepend=0)[:, None]

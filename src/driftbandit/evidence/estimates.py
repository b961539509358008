"""Each arm's mean now, and over time."""

import copy
import math
from typing import NamedTuple

import numpy as np

from driftbandit.evidence import level
from driftbandit.evidence import periods as column
from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import Evidence, read
from driftbandit.evidence.observer import Observer
from driftbandit.evidence.periods import WEEK
from driftbandit.evidence.plan import Plan, replan
from driftbandit.kernel import pack, unpack
from driftbandit.kernel.background import compiled

RECENT = 2000  # trials, or more where rewards are rare
Z = 1.96
UNSEEN = 0.3  # the part of its mean by which a neglected arm may have moved
CALM_ODDS = 20.0  # by which a steady level is preferred, so that noise does not move an estimate


class Estimates(NamedTuple):
    """By arm, with a 95% interval. NaN where nothing is known."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Window(NamedTuple):
    """Each arm's latest trials since it last changed."""

    trials: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def reading(evidence: Evidence, delays: Delays, metric: int, now: float) -> np.ndarray:
    """`read`, for objects that are not packed."""
    arguments = pack(evidence), pack(delays), metric, float(now)
    return compiled(read, *arguments, lean=False)(*arguments)


def window(observer: Observer, cells: np.ndarray, metric: int, trials: float) -> Window:
    """`cells` is that metric's reading."""
    (n, total, scatter, _), evidence = cells, observer.evidence
    spans = evidence.periods.spans[: len(n), None]
    kept = n[::-1].cumsum(axis=0)[::-1] - n < trials
    for stretch in observer.stretches[[0, metric]]:
        is_level = (spans["start"] == stretch["start"]) & (spans["first"] >= stretch["first"])
        kept &= (spans["start"] > stretch["start"]) | is_level
    kept |= ~(kept * n).any(axis=0)
    count = (kept * n).sum(axis=0)
    with np.errstate(all="ignore"):
        mean = (kept * total).sum(axis=0) / count
        between = np.nan_to_num((total - n * mean) ** 2 / n)
        variance = (kept * (scatter + between)).sum(axis=0) / count
    return Window(count, mean + np.nan_to_num(evidence.silence[metric]), variance)


def estimates(
    observer: Observer, delays: Delays, now: float, bounds: tuple[float, float] | None = None
) -> Estimates:
    """The mean of recent trials. As far as the level moves, it is the model's forecast instead."""
    evidence = observer.evidence
    cells, silent = reading(evidence, delays, 0, now), evidence.is_silent()
    is_cut = silent and evidence.periods.spans["end"][: cells.shape[1]] > delays.cut()
    if np.any(is_cut) and cells[0, ~is_cut].any():
        cells[:, is_cut] = 0.0
    least, greatest = float(evidence.least[0]), float(evidence.greatest[0])
    if silent:
        least, greatest = min(least, evidence.base()), max(greatest, evidence.base())
    if least == greatest:  # which does not show that no other reward can come
        far = least if least == 1 else 2 * least or 1.0
        least, greatest = bounds or (min(far, 0.0), max(far, 0.0))
    n, mean, variance = window(observer, cells, 0, RECENT * math.sqrt(_rarity(cells)))
    if not n.any():
        return Estimates(mean, mean, mean)
    # Two more rewards at each extreme, as in Agresti and Coull's interval for coins. The extremes
    # are of all arms, since a rare large reward may not have come to this one yet.
    centre = (n * mean + 2 * (least + greatest)) / (n + 4)
    padding = 2 * ((least - centre) ** 2 + (greatest - centre) ** 2)
    reach = Z * np.sqrt(n * (variance + (mean - centre) ** 2) + padding) / (n + 4)
    low, high = centre - reach, centre + reach

    plan = _fitted(evidence, delays, observer.plan, now)
    if plan.unit and plan.fitted_at > 100 and plan.spread > 0.5:
        moving = (1 - plan.level[level.CALM]) / (1 + (CALM_ODDS - 1) * plan.level[level.CALM])
        forecast = _forecast(plan, cells[0])
        mean = moving * forecast.mean + (1 - moving) * mean
        if moving > 0.1:
            low = np.fmin(forecast.low, low + moving * (forecast.low - low))
            high = np.fmax(forecast.high, high + moving * (forecast.high - high))
    if silent and 60 < now - evidence.periods.spans[0]["start"] < min(WEEK, evidence.window):
        surplus = np.where(mean == evidence.base(), high, mean) - evidence.base()
        later = surplus * delays.tails[:-1]
        low, high = low + np.minimum(later, 0), high + np.maximum(later, 0)
    mean = np.clip(mean, min(least, greatest), greatest) if silent else mean
    low, high = np.fmin(np.fmax(low, least), mean), np.fmax(np.fmin(high, greatest), mean)
    return Estimates(*(np.where(n > 0, part, np.nan) for part in (mean, low, high)))


def history(evidence: Evidence, cells: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    """[period, arm]: each period's mean, steadied by those before it, back to a restart."""
    n, total, _, _ = cells
    steadying, means = min(30 * _rarity(cells, 0.25), RECENT), np.full(n.shape, np.nan)
    mean, weight = np.zeros((2, n.shape[1]))
    for period in range(len(n)):
        weight = np.where(restarts[period], 1e-9, weight)
        count = weight + n[period]
        mean = (weight * mean + total[period]) / np.maximum(count, 1e-300)
        weight, means[period, count > 0] = np.minimum(count, steadying), mean[count > 0]
    return means + evidence.base()


def shown(evidence: Evidence) -> np.ndarray:
    """[period, arm]: the decisions."""
    return evidence.periods.cells[: evidence.periods.count, :, column.SHOWN]


def _rarity(cells: np.ndarray, least: float = 1.0) -> float:
    """The variance over the squared mean, which is about 1/p for a rate p."""
    n, total, scatter, _ = cells.sum(axis=(1, 2))
    return min(max(scatter * n / (total**2 or math.inf), least), 400.0)


def _fitted(evidence: Evidence, delays: Delays, plan: Plan, now: float) -> Plan:
    arguments = pack(copy.deepcopy(plan)), pack(evidence), pack(delays), float(now), True, False
    compiled(replan, *arguments, lean=False)(*arguments)
    return unpack(arguments[0])


def _forecast(plan: Plan, trials: np.ndarray) -> Estimates:
    """The level is known from the arms that have had the traffic, so each is set against those."""
    recent = trials[max(len(trials) - 12, 0) :].sum(axis=0) + 1e-9 * trials.sum(axis=0)
    shares, kept = recent / recent.sum(), plan.weights > 1e-9
    weights, means, variances = plan.weights[kept], plan.means[kept], plan.variances[kept]
    apart = means - (means @ shares)[:, None]
    variances = variances * (1 - 2 * shares) + (variances @ shares**2)[:, None]
    effect = weights @ apart
    error = weights @ (variances + (apart - effect) ** 2) + plan.level[level.VARIANCE_NOW]
    # Where arms come and go they also wear out, which goes unseen in one that is neglected.
    passed = trials.sum(axis=1, keepdims=True).cumsum(axis=0) / trials.sum()
    born = np.where(trials > 0, passed, 1.0).min(axis=0)
    centre = (passed * trials).sum(axis=0) / np.maximum(trials.sum(axis=0), 1e-9)
    stale = np.maximum(2 * (1 - centre) / np.maximum(1 - born, 1e-9) - 1, 0.0)
    error = np.sqrt(error + (born.max() > 0.1) * (UNSEEN * np.minimum(stale + 0.2, 1.0)) ** 2)
    centre = plan.level[level.MEAN_NOW] + effect + plan.way * plan.expected @ shares
    counts = np.exp(centre + np.array([[0], [-1.1 * Z], [1.1 * Z]]) * np.minimum(error, 3.0))
    is_down = plan.outages[:, 0] > 0
    _, came, exposure = plan.outages[is_down].T
    counts[:, is_down] = np.array([came, 0 * came, came + 3 * np.sqrt(came + 1)]) / exposure
    mean, *ends = plan.origin + plan.unit * counts
    return Estimates(mean, np.minimum(*ends), np.maximum(*ends))

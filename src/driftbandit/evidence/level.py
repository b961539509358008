"""The level that all arms share: a daily and a weekly cycle, slow movement, and passing swings.

Its logarithm is the state of a Kalman filter. A few filters, from calm to restless, are weighed by
how well they have predicted.
"""

import math

import numpy as np

from driftbandit.evidence.periods import DAY, HOUR, WEEK, routine
from driftbandit.kernel import inline

SEASONS = 5  # the sine and cosine of the day and of half of it, and the weekend
SLOW, SWING = SEASONS, SEASONS + 1  # the other two parts of the state
SWING_TIME = 8 * HOUR
# Standard deviations: of the slow movement over all the trials, of swings, and of the cycles.
MODELS = np.array(
    [
        (0.02, 0.0, 0.0),
        (0.3, 0.0, 0.0),
        (2.0, 0.0, 0.0),
        (0.03, 0.02, 0.2),
        (0.25, 0.04, 0.2),
        (0.3, 0.12, 0.2),
        (0.5, 0.3, 0.2),
    ]
)
JUMP = 12.0  # a squared error of so many variances is taken for a jump, as when a sale begins

# What `fit` writes, after the seasons' coefficients.
SLOW_VARIANCE, SWING_VARIANCE, MEAN_NOW, VARIANCE_NOW, CALM = range(SEASONS, SEASONS + 5)
FITTED = SEASONS + 5


@inline
def seasons(start: float, end: float, out: np.ndarray) -> None:
    """Each cycle's mean over a span of time."""
    for harmonic in range(2):
        speed = 2.0 * math.pi * (harmonic + 1) / DAY
        angle, half = speed * (0.5 * (start + end) % DAY), 0.5 * speed * (end - start)
        damping = math.sin(half) / half if half > 0.1 else 1.0
        out[2 * harmonic] = damping * math.sin(angle)
        out[2 * harmonic + 1] = damping * math.cos(angle)
    out[4] = (_weekend_time(end + 1.0) - _weekend_time(start)) / (end + 1.0 - start) - 2 / 7


@inline
def _weekend_time(time: float) -> float:
    since_monday = time + 3 * DAY  # 1970 began on a Thursday
    return 2 * DAY * (since_monday // WEEK) + max(since_monday % WEEK - 5 * DAY, 0.0)


@routine
def fit(spans: np.ndarray, rows: np.ndarray, now: float, out: np.ndarray) -> None:
    """`rows` has each period's exposure, times the effects, and its count."""
    total = shown = 0.0
    for period in range(len(rows)):
        total, shown = total + rows[period, 1], shown + spans[period].shown
    size = SEASONS + 2
    state, cover = np.zeros((len(MODELS), size)), np.zeros((len(MODELS), size, size))
    logs, jumps = np.zeros(len(MODELS)), np.zeros(len(MODELS))
    row, gain = np.ones(size), np.zeros(size)
    for model in range(len(MODELS)):
        for i in range(SEASONS):
            cover[model, i, i] = (MODELS[model, 2] * (1.0 if i < 2 else 0.5)) ** 2
        cover[model, SLOW, SLOW], cover[model, SWING, SWING] = 4.0, MODELS[model, 1] ** 2
    first, last, exposure, count, passed, is_new = 0, spans[0].start, 0.0, 0.0, 0.0, True
    for period in range(len(rows) + 1):
        start = end = now
        if period < len(rows):  # periods are taken an hour at a time
            start, end = spans[first].start, spans[period].end
            exposure, count = exposure + rows[period, 0], count + rows[period, 1]
            passed += spans[period].shown / shown
            is_short = period + 1 < len(rows) and spans[period + 1].end - start < HOUR
            if is_short and count < total / 32:
                continue
        seasons(start, end, row)
        kept = math.exp(-max(0.5 * (start + end) - last, 0.0) / SWING_TIME)
        for model in range(len(MODELS)):
            x, p = state[model], cover[model]
            if is_new and exposure > 0.0:
                x[SLOW] = math.log((count + 0.5) / exposure)
            x[SWING] *= kept
            for i in range(size):
                p[i, SWING] *= kept
                p[SWING, i] *= kept
            p[SWING, SWING] += (1.0 - kept * kept) * MODELS[model, 1] ** 2
            p[SLOW, SLOW] += passed * MODELS[model, 0] ** 2
            if exposure > 0.0:
                evidence, penalty = _observe(x, p, row, gain, exposure, count)
                logs[model], jumps[model] = logs[model] + evidence - penalty, jumps[model] + penalty
        is_new &= exposure == 0.0
        first, last, exposure, count, passed = period + 1, 0.5 * (start + end), 0.0, 0.0, 0.0
    top, weights, has_jumped = -math.inf, 0.0, jumps[0] > 0.0
    for model in range(len(MODELS)):
        top = max(top, logs[model])
    for model in range(len(MODELS)):
        logs[model] = math.exp(logs[model] - top)
        weights += logs[model]
    for i in range(FITTED):
        out[i] = 0.0
    for model in range(len(MODELS)):
        weight = logs[model] / weights
        mean, variance = _predict(state[model], cover[model], row, gain)
        for i in range(SEASONS):
            out[i] += weight * state[model, i]
        out[SLOW_VARIANCE] += weight * MODELS[model, 0] ** 2
        out[SWING_VARIANCE] += weight * (MODELS[model, 1] ** 2 + cover[model, 0, 0])
        out[MEAN_NOW] += weight * mean
        out[VARIANCE_NOW] += weight * (variance + mean * mean)
    out[CALM] = 0.0 if has_jumped else logs[0] / weights
    out[VARIANCE_NOW] = max(out[VARIANCE_NOW] - out[MEAN_NOW] ** 2, 0.0)


@inline
def _predict(
    x: np.ndarray, p: np.ndarray, row: np.ndarray, gain: np.ndarray
) -> tuple[float, float]:
    mean = variance = 0.0
    for i in range(len(x)):
        gain[i] = 0.0
        for j in range(len(x)):
            gain[i] += p[i, j] * row[j]
        mean, variance = mean + row[i] * x[i], variance + row[i] * gain[i]
    return mean, variance


@inline
def _observe(
    x: np.ndarray, p: np.ndarray, row: np.ndarray, gain: np.ndarray, exposure: float, count: float
) -> tuple[float, float]:
    """Gives the log evidence, by Laplace's method, and the cost of any jump."""
    mean, variance = _predict(x, p, row, gain)
    expected, penalty = exposure * math.exp(mean), 0.0
    error = math.log((count + 1.0) / (expected + 1.0))
    if error * error > JUMP * (variance + 2.0 / (count + expected + 2.0)):
        p[SLOW, SLOW] += error * error
        gain[SLOW] += error * error
        variance, penalty = variance + error * error, 0.4 * JUMP
    step = math.log((1.0 + variance * count) / (1.0 + variance * expected))
    fitted = expected * math.exp(step)
    for i in range(len(x)):
        x[i] += gain[i] * step / variance
        for j in range(len(x)):
            p[i, j] -= gain[i] * gain[j] * fitted / (1.0 + variance * fitted)
    evidence = count * (mean + step) - fitted - 0.5 * step * step / variance
    return evidence - 0.5 * math.log1p(variance * fitted), penalty
